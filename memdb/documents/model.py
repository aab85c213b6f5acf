"""What every reader gives, whatever the format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, table row or heading. `heading` is the nearest one above it, or its own if it is one."""

    text: str
    page: int | None = None
    heading: str = ""
    is_heading: bool = False


@dataclass(frozen=True, slots=True)
class Document:
    """Blocks in reading order, and the pages (counted from 1) that show something but gave no text."""

    blocks: tuple[Block, ...]
    pages_without_text: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Chunk:
    """A passage that has no source or key yet."""

    text: str
    page: int | None = None
    heading: str = ""


CELL_SEPARATOR = " | "

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """`text` with U+FFFD in place of what neither a tokenizer nor PostgreSQL accepts."""
    return _UNSTORABLE.sub("\ufffd", text)


def under_headings(blocks: Iterable[Block]) -> Iterator[Block]:
    """Give each block the heading that it stands under, and plain spaces for no-break ones. Drop empty blocks."""
    heading = ""
    for block in blocks:
        if block.text.strip():
            if block.is_heading:
                heading = " ".join((block.heading or block.text).split())
            yield replace(block, text=block.text.replace("\xa0", " "), heading=heading)
