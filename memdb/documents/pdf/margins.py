"""Leave out the page numbers of a PDF, and keep each distinct running head and foot once."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from memdb.documents.pdf.lines import Line
from memdb.documents.sentences import NAMED_PAGE_NUMBER, is_page_number

# Heads may alternate between left and right pages, and skip a chapter's first.
_PAGES_AROUND = 4
# As shares of the page's height. LaTeX sets its page numbers well inside the page.
_HEAD_ZONE, _NUMBER_ZONE = 0.13, 0.2
_MOST_MARGIN_LINES = 3
# In font sizes, from baseline to baseline: more than lies between the lines of a paragraph.
_LEAST_GAP = 1.7
_NUMBER = re.compile(r"\d{1,5}")
_ROMAN = re.compile(r"(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3})")
# An extract may start at a later page. A number that is further ahead of its page is more likely an invoice's.
_MOST_SKIPPED_PAGES = 100
# A number that a sign sets apart at the start or the end of a line, as in "Handbook | 7".
_SET_APART = re.compile(r"^(\d{1,5}) [|·•–—-] | [|·•–—-] (\d{1,5})$")
_SEPARATORS = " |·•–—-,"
# The end of a label such as "Invoice no.", whose value stands beside it.
_LABEL = re.compile(r"(?:[:：#№]|\b(?:no|nr|number|id)\.?)$", re.IGNORECASE)


class PageText(NamedTuple):
    """`heads` and `feet` are those that no earlier page had."""

    heads: list[str]
    body: list[Line]
    feet: list[str]


class _Page:
    def __init__(self, number: int, lines: list[Line]) -> None:
        self.number, self.lines = number, lines
        self.edges = [_outermost(lines, side) for side in (1, -1)]
        self.marks = {mark for edge in self.edges for line in edge for mark in self.marks_of(line)}

    def text_of(self, line: Line) -> str:
        """The line without a page number that is only a part of it."""
        text = NAMED_PAGE_NUMBER.sub("", line.text)
        if text == line.text and (found := _SET_APART.search(text)) and int(found[1] or found[2]) <= self.number:
            text = text[: found.start()] + text[found.end() :]
        return text if text == line.text else " ".join(text.strip(_SEPARATORS).split())

    def marks_of(self, line: Line) -> set[tuple[object, ...]]:
        """What a line shares with its repetitions: its height, and its text but for a number that rises."""
        place = round(line.y / 4)
        rising = (
            (text[: number.start()], int(number[0]) - self.number, text[number.end() :], place)
            for text in {line.text, self.text_of(line)}
            for number in _NUMBER.finditer(text)
        )
        return {(self.text_of(line), place), *rising}


def split_margins(pages: Iterable[list[Line]]) -> Iterator[PageText]:
    """Only a few pages are held at a time."""
    numbered = (_Page(number, lines) for number, lines in enumerate(pages, 1))
    nearby: deque[_Page | None] = deque([None] * 2 * _PAGES_AROUND, maxlen=2 * _PAGES_AROUND + 1)
    seen: set[str] = set()
    for latest in chain(numbered, [None] * _PAGES_AROUND):
        nearby.append(latest)
        if page := nearby[_PAGES_AROUND]:
            yield _split(page, [other for other in nearby if other and other is not page], seen)


def _outermost(lines: list[Line], side: int) -> list[Line]:
    """The lines at the top (1) or the bottom (-1) that a gap sets apart from the rest."""
    ordered = sorted(lines, key=lambda line: -side * line.y)
    count = baselines = 0
    for at, (outer, inner) in enumerate(pairwise([*ordered, None]), 1):
        assert outer is not None
        step = abs(outer.y - inner.y) / outer.size if inner else _LEAST_GAP
        baselines += step > 0.6
        if baselines > _MOST_MARGIN_LINES or side * (outer.height - 0.5) < 0.5 - _NUMBER_ZONE:
            break
        count = at if step >= _LEAST_GAP else count
    return ordered[:count]


def _split(page: _Page, others: list[_Page], seen: set[str]) -> PageText:
    sizes: Counter[float] = Counter()
    for line in page.lines:
        sizes[line.size] += len(line.text)
    taken: set[int] = set()
    heads: list[str] = []
    feet: list[str] = []
    for edge, new in zip(page.edges, (heads, feet), strict=True):
        repeated = [_repeats(page.marks_of(line), others) for line in edge]
        is_apart = _stands_apart(edge[: [*repeated, False].index(False)], page.lines)
        for line, repeats in zip(edge, repeated, strict=True):
            beside = _beside(line, page.lines)
            if not is_apart and _is_in_table(beside, page.lines):
                break
            is_constant = _repeats({(page.text_of(line), round(line.y / 4))}, others)
            is_head = repeats and _may_be_head(line, sizes.most_common(1)[0][0]) and len(edge) < len(page.lines)
            if len(beside) > 1 and any(_LABEL.search(other.text) for other in beside) and page.text_of(line):
                continue
            if line.y == edge[0].y and _is_page_number(line, page.number, len(beside) == 1, repeats, is_constant):
                taken.add(id(line))
            # A bold line that differs from page to page is the page's heading.
            elif is_head and (is_constant or not line.bold):
                taken.add(id(line))
                if (text := page.text_of(line)) not in seen:
                    seen.add(text)
                    new.append(text)
    return PageText(heads, [line for line in page.lines if id(line) not in taken], feet)


def _repeats(marks: set[tuple[object, ...]], others: list[_Page]) -> bool:
    return sum(not marks.isdisjoint(other.marks) for other in others) >= max(1, min(2, len(others) // 2))


def _beside(line: Line, lines: list[Line]) -> list[Line]:
    return [other for other in lines if abs(other.y - line.y) < 0.6 * line.size]


def _stands_apart(head: list[Line], lines: list[Line]) -> bool:
    """Whether repeated lines are whole rows that no table continues. A running head may be a small table of its own."""
    rest = [line for line in lines if not any(line is outer for outer in head)]
    return bool(head) and not _beside(head[-1], rest) and not _is_in_table(_beside(head[-1], head), rest)


def _is_page_number(line: Line, page: int, is_alone: bool, repeats: bool, is_constant: bool) -> bool:
    is_foot = line.height < 0.5
    # At the top of a page, a numeral in capitals is more likely a chapter's.
    if _ROMAN.fullmatch(line.text.lower() if is_foot else line.text):
        return is_alone
    if not is_page_number(line.text):
        return False
    numbers = [int(number) for number in _NUMBER.findall(line.text)]
    if any(map(str.isalpha, line.text)) or (is_alone and page in numbers):
        return True
    if is_constant:
        return numbers[0] <= page
    return repeats and (numbers[0] - page < _MOST_SKIPPED_PAGES or (is_alone and is_foot))


def _may_be_head(line: Line, body_size: float) -> bool:
    """A larger line is a heading that several pages share."""
    return min(line.height, 1 - line.height) < _HEAD_ZONE and line.size <= body_size


def _is_in_table(row: list[Line], lines: list[Line]) -> bool:
    """Whether the nearest other line is also a row of cells, as it is below a header that each page repeats."""
    others = [line for line in lines if abs(line.y - row[0].y) >= 0.6 * row[0].size]
    if len(row) < 2 or not others:
        return False
    nearest = min(others, key=lambda line: abs(line.y - row[0].y))
    cells = [line for line in others if abs(line.y - nearest.y) < 0.6 * nearest.size]
    under = sum(any(cell.left < line.right and line.left < cell.right for cell in cells) for line in row)
    is_close = abs(nearest.y - row[0].y) < 2.6 * row[0].size
    return is_close and len(cells) > 1 and under > 1
