"""The headings and tables of Markdown, found line by line. A full parser needs hundreds of bytes for each byte."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, dropwhile, groupby, islice
from typing import TYPE_CHECKING

from memdb.documents.model import Block
from memdb.documents.tables import Tables, split_cells

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_FRONT_MATTER_ENDS = {"---": ("---", "..."), "+++": ("+++",)}
_FRONT_MATTER_KEY = re.compile(r"[\w\"'-][\w\"' .-]*[:=]")
_LONGEST_FRONT_MATTER = 10_000
# Inline markup is slow to parse, and a passage carries only the start of a long heading.
_LONGEST_PARSED_HEADING = 1_000

_MARKER = r"(?:[-*+]|\d{1,9}[.)])[ \t]"
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]+(.*))?")
_UNDERLINE = re.compile(r" {0,3}(?:(=+)|-+)")
_RULE = re.compile(r" {0,3}([-*_])(?: *+\1){2,}+")
# A list item, a quotation, indented code or HTML, which an underline makes no heading of.
_NO_PARAGRAPH = re.compile(rf" {{0,3}}(?:{_MARKER}|>|</?[a-zA-Z][\w-]*(?:\s[^<>]*)?/?>$|</?(?:div|p|table)\b)")
_FENCE = re.compile(rf"(?: {{0,3}}| *{_MARKER} *)(`{{3,}}+(?!.*`)|~{{3,}})")
_RAW_HTML = re.compile(r" {0,3}<(?:!--|(pre|script|style|textarea)\b)", re.IGNORECASE)
_TABLE_RULE = re.compile(r" *+\|?+ *+:?-++:? *+(?:\| *+:?-++:? *+)*+\|?")


def paragraphs(lines: Iterable[str]) -> Iterator[Block]:
    return (Block("\n".join(group)) for filled, group in groupby(lines, key=bool) if filled)


def markdown_blocks(lines: Iterator[str]) -> Iterator[Block]:
    """Headings, table rows, and everything else as it is written."""
    start = list(islice(dropwhile(lambda line: not line, lines), _LONGEST_FRONT_MATTER))
    body = _front_matter_end(start)
    yield from paragraphs(start[:body])
    yield from _Scanner(chain(start[body:], lines)).blocks()


def _front_matter_end(lines: list[str]) -> int:
    """The line after the front matter, whose closing dashes would otherwise make a heading of it."""
    ends = _FRONT_MATTER_ENDS.get(lines[0], ()) if lines else ()
    end = next((number for number in range(1, len(lines)) if lines[number] in ends), 0)
    return end + 1 if any(_FRONT_MATTER_KEY.match(line) for line in lines[:end]) else 0


class _Scanner:
    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._tables = Tables()
        # The line that ended a table, and is still to be read.
        self._next: str | None = None
        # The lines since the last blank one, of which the last `_plain` are an ordinary paragraph.
        self._held: list[str] = []
        self._plain = 0
        self._in_container = False

    def blocks(self) -> Iterator[Block]:
        while (line := self._next or next(self._lines, None)) is not None:
            self._next = None
            if not line:
                yield from self._release()
            elif heading := _HEADING.fullmatch(line):
                yield from self._release()
                written = heading[2] or ""
                unclosed = written.rstrip("#")
                yield _heading(unclosed.rstrip() if unclosed[-1:] in " \t" else written, len(heading[1]))
            elif self._plain and (underline := _UNDERLINE.fullmatch(line)):
                written = "\n".join(self._held[-self._plain :]).strip()
                del self._held[-self._plain :]
                yield from self._release()
                yield _heading(written, 1 if underline[1] else 2)
            elif self._is_table_rule(line):
                header = _cells(self._held.pop())
                yield from self._release()
                yield from self._tables.blocks(chain([header], self._rows()), header_rows=1)
            elif end := _verbatim_end(line):
                yield from self._verbatim(line, end)
            else:
                self._hold(line)
        yield from self._release()

    def _hold(self, line: str) -> None:
        self._held.append(line)
        if _RULE.fullmatch(line):
            self._plain, self._in_container = 0, False
        elif self._in_container or _NO_PARAGRAPH.match(line):
            self._plain, self._in_container = 0, True
        elif self._plain or not line.startswith(("    ", "\t")):
            self._plain += 1

    def _release(self) -> Iterator[Block]:
        if self._held:
            yield Block("\n".join(self._held))
        self._held, self._plain, self._in_container = [], 0, False

    def _verbatim(self, first: str, end: re.Pattern[str]) -> Iterator[Block]:
        """Code or raw HTML, in which nothing is a heading or a table."""
        self._held.append(first)
        for line in self._lines:
            if line:
                self._held.append(line)
            else:
                yield from self._release()
            if end.search(line):
                break
        self._plain, self._in_container = 0, False

    def _is_table_rule(self, line: str) -> bool:
        if "|" not in line or not self._held or not _TABLE_RULE.fullmatch(line):
            return False
        return len(_cells(line)) == len(_cells(self._held[-1]))

    def _rows(self) -> Iterator[list[str]]:
        for line in self._lines:
            if "|" not in line or _HEADING.fullmatch(line):
                self._next = line
                return
            yield _cells(line)


def _verbatim_end(line: str) -> re.Pattern[str] | None:
    """What closes the code or raw HTML that this line leaves open."""
    if fence := _FENCE.match(line):
        return re.compile(rf"^\s{{0,{fence.start(1) + 3}}}{fence[1][0]}{{{len(fence[1])},}}$")
    if raw := _RAW_HTML.match(line):
        end = re.compile(f"</{raw[1]}>" if raw[1] else "-->", re.IGNORECASE)
        return None if end.search(line) else end
    return None


def _cells(line: str) -> list[str]:
    cells = split_cells(line.strip().removeprefix("|"))
    return cells if cells[-1] else cells[:-1]


def _heading(written: str, level: int) -> Block:
    start = re.sub("</?(?:del|s|strike)>", "~~", written[:_LONGEST_PARSED_HEADING])
    parts = _inline_parser().parseInline(start)[0].children or []
    shown = "".join(
        " " if part.type.endswith("break") else part.content for part in parts if part.type != "html_inline"
    )
    return Block(written, heading=shown, is_heading=True, level=level)


@cache
def _inline_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt()
