"""Leave out the page numbers and running heads of a PDF."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from memdb.documents.pdf.lines import Line
from memdb.documents.sentences import is_page_number

# Heads may alternate between left and right pages, and skip a chapter's first.
_PAGES_AROUND = 4
# As shares of the page's height. LaTeX sets its page numbers well inside the page.
_HEAD_ZONE, _NUMBER_ZONE = 0.13, 0.2
_MOST_MARGIN_LINES = 3
# In font sizes, from baseline to baseline: more than lies between the lines of a paragraph.
_LEAST_GAP = 1.7
_NUMBER = re.compile(r"\d{1,5}")
_ROMAN = re.compile(r"(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3})")


class _Page:
    def __init__(self, number: int, lines: list[Line]) -> None:
        self.number, self.lines = number, lines
        self.edges = [_outermost(lines, side) for side in (1, -1)]
        self.marks = {mark for edge in self.edges for line in edge for mark in self.marks_of(line)}

    def marks_of(self, line: Line) -> set[tuple[object, ...]]:
        """What a line shares with its repetitions: its height, and its text but for a number that counts the pages."""
        text, place = line.text, round(line.y / 4)
        counting = (
            (text[: number.start()], int(number[0]) - self.number, text[number.end() :], place)
            for number in _NUMBER.finditer(text)
        )
        return {(text, place), *counting}


def without_margins(pages: Iterable[list[Line]], unread: Counter[str]) -> Iterator[list[Line]]:
    """The lines of each page's body. Only a few pages are held at a time."""
    numbered = (_Page(number, lines) for number, lines in enumerate(pages, 1))
    nearby: deque[_Page | None] = deque([None] * 2 * _PAGES_AROUND, maxlen=2 * _PAGES_AROUND + 1)
    for latest in chain(numbered, [None] * _PAGES_AROUND):
        nearby.append(latest)
        if page := nearby[_PAGES_AROUND]:
            yield _body(page, [other for other in nearby if other and other is not page], unread)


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


def _body(page: _Page, others: list[_Page], unread: Counter[str]) -> list[Line]:
    sizes: Counter[float] = Counter()
    for line in page.lines:
        sizes[line.size] += len(line.text)
    left_out: set[int] = set()
    for edge in page.edges:
        repeated = [_repeats(page.marks_of(line), others) for line in edge]
        is_apart = _stands_apart(edge[: [*repeated, False].index(False)], page.lines)
        for line, repeats in zip(edge, repeated, strict=True):
            beside = _beside(line, page.lines)
            if not is_apart and _is_in_table(beside, page.lines):
                break
            if _is_own_number(line, page.number, repeats=repeats, is_alone=len(beside) == 1) and line.y == edge[0].y:
                left_out.add(id(line))
            elif repeats and _may_be_head(line, sizes.most_common(1)[0][0]) and len(edge) < len(page.lines):
                left_out.add(id(line))
                unread["running heads and feet"] += 1
    return [line for line in page.lines if id(line) not in left_out]


def _repeats(marks: set[tuple[object, ...]], others: list[_Page]) -> bool:
    return sum(not marks.isdisjoint(other.marks) for other in others) >= max(1, min(2, len(others) // 2))


def _beside(line: Line, lines: list[Line]) -> list[Line]:
    return [other for other in lines if abs(other.y - line.y) < 0.6 * line.size]


def _stands_apart(head: list[Line], lines: list[Line]) -> bool:
    """Whether repeated lines are whole rows that no table continues. A running head may be a small table of its own."""
    rest = [line for line in lines if not any(line is outer for outer in head)]
    return bool(head) and not _beside(head[-1], rest) and not _is_in_table(_beside(head[-1], head), rest)


def _is_own_number(line: Line, page: int, *, repeats: bool, is_alone: bool) -> bool:
    # At the top of a page, a numeral in capitals is more likely a chapter's.
    if _ROMAN.fullmatch(line.text.lower() if line.height < 0.5 else line.text):
        return is_alone
    if not is_page_number(line.text):
        return False
    return repeats or any(map(str.isalpha, line.text)) or (is_alone and str(page) in _NUMBER.findall(line.text))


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
