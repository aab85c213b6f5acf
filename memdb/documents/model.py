"""What every reader gives, whatever the format."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from memdb.documents.limits import MAX_CONTENT_BYTES, MAX_PARTS, check_count, check_size


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, table row or heading. `heading` is the nearest one above it, or its own if it is one.

    A heading stands under the last one with a lower `level`. `header` is the text of a table row's header row.
    """

    text: str
    page: int | None = None
    heading: str = ""
    is_heading: bool = False
    level: int = field(default=1, compare=False)
    header: str = field(default="", compare=False)
    is_table_title: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Document:
    """Blocks in reading order, and the pages (counted from 1) that show something but gave no text.

    `unread` names what else the file holds, such as "pictures: 2".
    """

    blocks: tuple[Block, ...]
    pages_without_text: tuple[int, ...] = ()
    unread: tuple[str, ...] = field(default=(), compare=False)
    guessed_encoding: str | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Chunk:
    """A passage that has no source or key yet. `trail` goes before `text`, with outer headings and a table's title."""

    text: str
    page: int | None = None
    heading: str = ""
    trail: str = field(default="", compare=False)


_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """`text` with U+FFFD in place of what neither a tokenizer nor PostgreSQL accepts."""
    return _UNSTORABLE.sub("\ufffd", text)


def assemble(blocks: Iterable[Block], unread: Counter[str]) -> Document:
    """The document that a reader's blocks make. The reader counts in `unread` what it leaves out, as it goes."""
    kept = tuple(_under_headings(blocks))
    return Document(kept, unread=tuple(f"{what}: {count:,}" for what, count in sorted(unread.items()) if count))


def _under_headings(blocks: Iterable[Block]) -> Iterator[Block]:
    """Give each block the heading that it stands under, and plain spaces for no-break ones. Drop empty blocks."""
    heading, size = "", 0
    for count, block in enumerate((block for block in blocks if block.text.strip()), 1):
        size += len(block.text)
        check_size("The file's unpacked text", size, MAX_CONTENT_BYTES)
        check_count("paragraphs and rows", count, MAX_PARTS)
        if block.is_heading:
            heading = " ".join(storable(block.heading or block.text).split())
        yield replace(block, text=storable(block.text).replace("\xa0", " "), heading=heading)
