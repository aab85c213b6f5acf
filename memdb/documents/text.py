"""Plain text and Markdown."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from memdb.documents.model import Block, Document, storable, under_headings

_LINE_END = re.compile("\r\n?|[\n\x0b\x0c\x85\u2028\u2029]")
_FRONT_MATTER_ENDS = {"---": ("---", "..."), "+++": ("+++",)}
_FRONT_MATTER_KEY = re.compile(r"[\w\"'-][\w\"' .-]*[:=]")
# Inline markup is slow to parse, and a passage carries only the start of a long heading.
_LONGEST_PARSED_HEADING = 1_000


def read_text(text: str, *, markdown: bool) -> Document:
    """The paragraphs of `text`, under their headings if it is Markdown."""
    # Joined files have a byte order mark in the middle, and DOS editors end a file with Ctrl-Z.
    text = storable(text).replace("\ufeff", "").removesuffix("\x1a")
    lines = [line.rstrip() for line in _LINE_END.split(text)]
    return Document(tuple(under_headings(_markdown(lines) if markdown else _paragraphs(lines))))


def _paragraphs(lines: Iterable[str]) -> Iterator[Block]:
    return (Block("\n".join(group)) for filled, group in groupby(lines, key=bool) if filled)


def _markdown(lines: list[str]) -> Iterator[Block]:
    from markdown_it import MarkdownIt

    body = _front_matter_end(lines)
    yield from _paragraphs(lines[:body])
    lines = lines[body:]
    inline = MarkdownIt()
    tokens = MarkdownIt().enable("table").disable(["inline", "reference"]).parse("\n".join(lines))
    done = 0
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            yield from _paragraphs(lines[done : token.map[0]])
            written = tokens[index + 1].content
            parts = inline.parseInline(written[:_LONGEST_PARSED_HEADING])[0].children or []
            shown = "".join(
                " " if part.type.endswith("break") else part.content for part in parts if part.type != "html_inline"
            )
            yield Block(written, heading=shown, is_heading=True)
            done = token.map[1]
    yield from _paragraphs(lines[done:])


def _front_matter_end(lines: list[str]) -> int:
    """The line after the front matter, whose closing dashes would otherwise make a heading of it."""
    start = next((number for number, line in enumerate(lines) if line), 0)
    ends = _FRONT_MATTER_ENDS.get(lines[start])
    if ends is None:
        return 0
    end = next((number for number in range(start + 1, len(lines)) if lines[number] in ends), start)
    return end + 1 if any(_FRONT_MATTER_KEY.match(line) for line in lines[start:end]) else 0
