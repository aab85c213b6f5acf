"""Tables of every format become rows of text whose cells stay under their headers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import chain, islice, zip_longest

from memdb.documents.limits import MAX_CELLS, MAX_COLUMNS, MAX_CONTENT_BYTES, check_count, check_size
from memdb.documents.model import Block

CELL_SEPARATOR = " | "
# The rows from which a table's shape is judged.
SAMPLE_ROWS = 100
MOST_TITLE_ROWS = 10
_SEPARATOR = re.compile(r"(?<!\\)\|")


class Merged(Enum):
    """A place in the grid that the cell to its left, or the one above it, covers."""

    LEFT = auto()
    ABOVE = auto()


Cell = str | Merged


def join_cells(cells: Iterable[str]) -> str:
    escaped = (_SEPARATOR.sub(r"\\|", cell) if "|" in cell else cell for cell in cells)
    return CELL_SEPARATOR.join(escaped).replace("\xa0", " ").strip()


def split_cells(row: str) -> list[str]:
    return [cell.strip() for cell in _SEPARATOR.split(row, MAX_COLUMNS)]


def count_title_rows(rows: Sequence[Sequence[Cell]]) -> int:
    """How many of a table's first rows, none of them empty, stand above its header.

    The header is the first row that reaches as far to the right as most rows do, and is not mostly empty.
    """
    if not rows or _usual(len(row) for row in rows) == 1:
        return 0
    first = min(_filled(row)[0] for row in rows)
    reach = _usual(last for row in rows if (last := _filled(row)[-1]) > first)
    for number, row in enumerate(rows[:MOST_TITLE_ROWS]):
        filled = _filled(row)
        covered = [at for at, cell in enumerate(row) if cell]
        is_banner = filled == [first]
        if not is_banner and covered[-1] >= reach and 2 * len(covered) >= reach - first + 1:
            return number
    return 0


def _filled(row: Sequence[Cell]) -> list[int]:
    return [at for at, cell in enumerate(row) if cell and cell is not Merged.LEFT]


def _usual(numbers: Iterable[int]) -> int:
    return max(((count, number) for number, count in Counter(numbers).items()), default=(0, 0))[1]


class Tables:
    """The tables of one file, which share its limits: a few bytes can stand for a great many cells."""

    def __init__(self) -> None:
        self._cells = self._characters = 0

    def _count(self, cells: int) -> None:
        check_count("columns in a table", cells, MAX_COLUMNS)
        self._cells += cells
        check_count("table cells", self._cells, MAX_CELLS)

    def blocks(self, rows: Iterable[Sequence[Cell]], *, header_rows: int = 0) -> Iterator[Block]:
        """Any title rows, then the header and the rows. `header_rows` is how many the file marks so."""
        remaining = self._with_text(rows)
        sample = list(islice(remaining, SAMPLE_ROWS))
        if not sample:
            return
        titles = count_title_rows(sample)
        titles = min(titles, header_rows - 1) if header_rows else titles
        for title in sample[:titles]:
            yield Block(self._text([cell for cell in title if isinstance(cell, str) and cell]), is_table_title=True)
        sample = sample[titles:]
        depth = max(header_rows - titles if header_rows < len(sample) else 1, 1 + _has_grouped_header(sample))
        names = _names(sample[:depth])
        # The empty columns to the left of a table that does not start in the first.
        margin = min(_filled(row)[0] for row in sample)
        names = names[margin:]
        header = self._text(names)
        yield Block(header, header=header)
        above: list[str] = []
        for row in chain(sample[depth:], remaining):
            above = [
                cell if isinstance(cell, str) else above[at] if cell is Merged.ABOVE and at < len(above) else ""
                for at, cell in enumerate(row)
            ]
            cells = _trimmed(above[margin:])
            padding = [""] * (len(names) - len(cells))
            yield Block(self._text([*cells, *padding, *filter(None, above[:margin])]), header=header)

    def _with_text(self, rows: Iterable[Sequence[Cell]]) -> Iterator[list[Cell]]:
        for row in rows:
            self._count(len(row))
            cells = [cell.strip() if isinstance(cell, str) else cell for cell in row]
            if any(cell and isinstance(cell, str) for cell in cells):
                yield cells

    def _text(self, cells: list[str]) -> str:
        self._characters += sum(map(len, cells))
        check_size("The text of the file's tables", self._characters, MAX_CONTENT_BYTES)
        return join_cells(cells)


def _has_grouped_header(rows: list[list[Cell]]) -> bool:
    """Whether the first row groups columns that the second names: cells reach into it, or figures start after it."""
    if len(rows) < 3 or Merged.LEFT not in rows[0]:
        return False
    second, third = (any(isinstance(cell, str) and cell[:1].isdigit() for cell in row) for row in rows[1:3])
    return Merged.ABOVE in rows[1] or (third and not second)


def _names(rows: list[list[Cell]]) -> list[str]:
    """The name of each column. A cell over several columns names each of them."""
    spread = []
    for row in rows:
        names = [""]
        for cell in row:
            names.append(cell if isinstance(cell, str) else names[-1] if cell is Merged.LEFT else "")
        spread.append(names[1:])
    check_size("The text of a table's header", sum(len(name) for row in spread for name in row), MAX_CONTENT_BYTES)
    return _trimmed([" ".join(filter(None, column)) for column in zip_longest(*spread, fillvalue="")])


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]
