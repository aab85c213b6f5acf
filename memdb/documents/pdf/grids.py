"""Find the tables among the lines of a PDF page, and the column of each cell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from memdb.documents.pdf.lines import Line

# In font sizes, from baseline to baseline: the most between two rows, and between the lines of one cell.
_ROW_STEP, _WRAP_STEP = 4, 1.45


@dataclass
class Grid:
    """A table: for each baseline from the top, its cells from the left."""

    rows: list[list[Line]]

    def cells(self) -> list[list[str]]:
        """The texts in their columns, with the lines of a wrapped cell joined."""
        columns = _columns(self.rows)
        steps = [(above[0].y - below[0].y) / below[0].size for above, below in pairwise(self.rows)]
        table: list[list[str]] = []
        for row, step in zip(self.rows, [_ROW_STEP, *steps], strict=True):
            texts = [""] * len(columns)
            for cell in (part for line in row for part in _parts(line, columns)):
                at = _column_of(cell, columns)
                texts[at] = f"{texts[at]} {cell.text}".lstrip()
            # Only a table whose rows stand further apart than its lines shows where a cell wraps.
            is_wrapped = 0 < step < _WRAP_STEP and not all(texts) and max(steps) > 1.2 * step
            if is_wrapped and _are_words(texts):
                table[-1] = [f"{start} {rest}".strip() for start, rest in zip(table[-1], texts, strict=True)]
            else:
                table.append(texts)
        is_right_to_left = all(cell.is_right_to_left for cell in self.rows[0])
        return [row[::-1] for row in table] if is_right_to_left else table

    def continues(self, earlier: "Grid") -> bool:
        """Whether these rows, which open a page, stand in the columns of the table that ended the page before."""
        columns = _columns(earlier.rows)
        has_own_header = all(cell.bold for cell in self.rows[0])
        in_columns = all(len(_overlapped(cell, columns)) == 1 for cell in self.rows[0])
        return in_columns and not has_own_header and len(_columns(earlier.rows + self.rows)) == len(columns)


def with_grids(lines: list[Line]) -> Iterator[Line | Grid]:
    """The lines in their order, with each table in place of its cells."""
    start = 0
    while start < len(lines):
        if start + 1 < len(lines) and _are_side_by_side(lines[start], lines[start + 1]):
            end = _table_end(lines, start)
            yield Grid(_baselines(lines[start:end]))
        else:
            end = start + 1
            yield lines[start]
        start = end


def _are_words(texts: list[str]) -> bool:
    return all(any(map(str.isalpha, text)) for text in texts if text)


def _are_side_by_side(one: Line, other: Line) -> bool:
    return abs(one.y - other.y) < 0.6 * other.size and (other.left > one.right or other.right < one.left)


def _table_end(lines: list[Line], start: int) -> int:
    """The index after the last cell of the table whose first row begins at `start`."""
    first = lines[start]
    top, lowest, end = [first], first.y, start + 1
    for index in range(start + 1, len(lines)):
        line, previous = lines[index], lines[index - 1]
        if _are_side_by_side(first, line):
            top.append(line)
        # A cell is drawn beside or above the line before it. A paragraph goes on below it.
        is_cell = line.y > previous.y - 0.6 * line.size and (line.left > previous.right or line.right < previous.left)
        has_neighbour = index + 1 < len(lines) and _are_side_by_side(line, lines[index + 1])
        crosses = sum(line.left < cell.right and cell.left < line.right for cell in top) > 1
        is_outside = line.y > first.y + line.size or lowest - line.y > _ROW_STEP * line.size
        if is_outside or (not is_cell and not has_neighbour and (crosses or line.size > 1.1 * first.size)):
            break
        is_wrap = lowest - line.y < _WRAP_STEP * line.size and line.text[0].islower()
        if is_cell or line.left > min(cell.right for cell in top) or (is_wrap and end == index):
            end = index + 1
        lowest = min(lowest, line.y)
    return end


def _baselines(lines: list[Line]) -> list[list[Line]]:
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: -line.y):
        if not rows or rows[-1][0].y - line.y >= 0.6 * line.size:
            rows.append([])
        rows[-1].append(line)
    return [sorted(row, key=lambda line: line.left) for row in rows]


def _columns(rows: list[list[Line]]) -> list[tuple[float, float]]:
    """The left and right edge of each column. The fullest rows set them, and a cell that has none adds one."""
    columns: list[tuple[float, float]] = []
    for row in sorted(rows, key=len, reverse=True):
        places = [_column_of(cell, columns) for cell in row] if columns else []
        added = [] if columns else [(cell.left, cell.right) for cell in row]
        for cell, at in zip(row, places, strict=False):
            overlapped, (left, right) = _overlapped(cell, columns), columns[at]
            if not overlapped and (places.count(at) > 1 or cell.right < columns[0][0]):
                added.append((cell.left, cell.right))
            elif len(overlapped) < 2 and places.count(at) == 1:
                columns[at] = min(left, cell.left), max(right, cell.right)
        columns = sorted(columns + added)
    return columns


def _overlapped(cell: Line, columns: list[tuple[float, float]]) -> list[int]:
    return [at for at, (left, right) in enumerate(columns) if cell.left < right and left < cell.right]


def _column_of(cell: Line, columns: list[tuple[float, float]]) -> int:
    """The first that it overlaps, or else the one before it: numbers are set to the right of a header set left."""
    before = [at for at, (left, _) in enumerate(columns) if left <= cell.left]
    return (_overlapped(cell, columns) or before[-1:] or [0])[0]


def _parts(line: Line, columns: list[tuple[float, float]]) -> Iterator[Line]:
    """Cells that stood so close that they were read as one line."""
    done, left = 0, line.left
    for offset, gap_left, gap_right in line.gaps if len(_overlapped(line, columns)) > 1 else ():
        yield replace(line, text=line.text[done:offset].strip(), left=left, right=gap_left)
        done, left = offset, gap_right
    yield replace(line, text=line.text[done:].strip(), left=left)
