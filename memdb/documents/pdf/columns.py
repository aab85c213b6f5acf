"""Put the lines of a PDF page in reading order.

Nearly every program draws text in reading order, so that order stands unless columns of prose contradict it.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median

from memdb.documents.pdf.lines import Line
from memdb.documents.sentences import ends_sentence, is_unspaced

_FEWEST_COLUMN_LINES = 3
_MOST_COLUMNS = 6
# In font sizes. Anything narrower is a table's column.
_NARROWEST_COLUMN = 9


def in_reading_order(lines: list[Line]) -> list[Line]:
    """Columns one after the other, and the number of a heading or list item with its text."""
    edges = Counter(round(line.left) for line in lines).most_common(_MOST_COLUMNS)
    return _join_numbers(_split_at(lines, sorted(edge - 1 for edge, count in edges if count >= _FEWEST_COLUMN_LINES)))


def _split_at(lines: list[Line], gutters: list[int]) -> list[Line]:
    if not gutters:
        return lines
    gutter, *further = gutters
    ordered: list[Line] = []
    # A line across the gutter, such as a title, ends the columns above it.
    for _, group in groupby(lines, key=lambda line: line.left < gutter < line.right):
        band = list(group)
        left = [line for line in band if line.left < gutter]
        right = [line for line in band if line.left >= gutter]
        sides = [line.left < gutter for line in band]
        # A header and a footer alone account for a few changes of side.
        alternates = sum(a != b for a, b in pairwise(sides)) >= min(len(left), len(right), 6)
        is_reversed = sides == sorted(sides)
        if (alternates or is_reversed) and _is_prose(left) and _is_prose(right) and _side_by_side(left, right):
            ordered += left + _split_at(right, further)
        else:
            ordered += _split_at(band, further)
    return ordered


def _side_by_side(left: list[Line], right: list[Line]) -> bool:
    return min(max(line.y for line in side) for side in (left, right)) > max(
        min(line.y for line in side) for side in (left, right)
    )


def _is_prose(column: list[Line]) -> bool:
    """Whether sentences run on from line to line, as they do not from one table row to the next."""
    if len(column) < _FEWEST_COLUMN_LINES:
        return False
    run_on = sum(
        not ends_sentence(above.text) and (below.text[0].islower() or is_unspaced(below.text[0]))
        for above, below in pairwise(column)
    )
    return (
        median((line.right - line.left) / line.size for line in column) >= _NARROWEST_COLUMN
        and run_on >= len(column) / 4
        and any(mark in line.text for line in column for mark in ".。")
    )


def _join_numbers(lines: list[Line]) -> list[Line]:
    joined: list[Line] = []
    for _, group in groupby(_with_baselines(lines), key=lambda pair: pair[0]):
        first, *rest = (line for _, line in group)
        if len(rest) == 1 and first.right < rest[0].left and len(first.text) <= 8 and _is_number(first.text, rest[0]):
            joined.append(replace(rest[0], text=f"{first.text} {rest[0].text}", left=first.left, gaps=()))
        else:
            joined += [first, *rest]
    return joined


def _with_baselines(lines: list[Line]) -> Iterator[tuple[float, Line]]:
    baseline = math.inf
    for line in lines:
        baseline = baseline if abs(line.y - baseline) < 0.6 * line.size else line.y
        yield baseline, line


def _is_number(text: str, following: Line) -> bool:
    is_item = text[0].isalnum() and text[-1] in ".)" and (len(text) == 2 or text[0].isdigit())
    return is_item or (following.bold and text.replace(".", "").isdigit())
