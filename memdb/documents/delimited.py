"""CSV and TSV, however a spreadsheet or a person saved them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from memdb.documents.limits import MAX_COLUMNS, check_count
from memdb.documents.model import Document, assemble
from memdb.documents.tables import MOST_TITLE_ROWS, SAMPLE_ROWS, Tables, count_title_rows
from memdb.errors import DocumentError

# Each separator, and whether cells may be quoted: databases write TSV in which a quote is only a character.
_DIALECTS = (("\t", True), (";", True), (",", True), ("|", True), ("\t", False))
# Excel's way to name the separator.
_DECLARED = re.compile(r'"?sep=([^\w"])"?[,;\t]*', re.IGNORECASE)


class Row(NamedTuple):
    """The cells of a row, by default without the white space around them, and the line on which it starts."""

    line: int
    cells: list[str]


class Delimited(NamedTuple):
    """A table whose empty rows are left out. `header` is None if it has no others."""

    titles: list[Row]
    header: Row | None
    rows: Iterator[Row]


def parse_delimited(lines: Iterable[str], separator: str | None = None, *, keep_spaces: bool = False) -> Delimited:
    """Find the separator and the header. `lines` keep their line ends, and are read as the rows are asked for."""
    lines = (line.removeprefix("\ufeff") for line in lines)
    start = list(islice(lines, 10 * SAMPLE_ROWS))
    if separator is not None:
        dialect = (separator, True)
    elif start and (declared := _DECLARED.fullmatch(start[0].strip("\r\n "))):
        dialect, start[0] = (declared[1], True), "\n"
    else:
        dialect = max(_DIALECTS, key=lambda dialect: _regularity(start, *dialect))
    rows = _rows(chain(start, lines), *dialect, keep_spaces=keep_spaces)
    sample = list(islice(rows, SAMPLE_ROWS))
    titles = count_title_rows([[cell.strip() for cell in row.cells] for row in sample])
    return Delimited(sample[:titles], sample[titles] if sample else None, chain(sample[titles + 1 :], rows))


def read_delimited(text: str) -> Document:
    titles, header, rows = parse_delimited(io.StringIO(text.removesuffix("\x1a"), newline=None))
    cells = (row.cells for row in chain(titles, [header] if header else [], rows))
    return assemble(Tables().blocks(cells, header_rows=len(titles) + 1), Counter())


def _regularity(lines: list[str], separator: str, quoted: bool) -> tuple[int, bool, int]:
    """How many rows this dialect cuts into the same number of cells. In a tie, a tab wins, and then more cells."""
    widths: Counter[int] = Counter()
    # The sample may end within a quoted cell.
    with suppress(DocumentError):
        for row in _rows(lines, separator, quoted):
            widths[len(row.cells)] += 1
    count, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
    # A separator that few rows hold is part of the text of a table with one column.
    if not count or count == 1 < widths[1] or widths[1] > count + MOST_TITLE_ROWS:
        return 0, separator == "\t", 0
    return count, separator == "\t", width


def _rows(lines: Iterable[str], separator: str, quoted: bool, *, keep_spaces: bool = False) -> Iterator[Row]:
    ended, line = False, 1

    def checked() -> Iterator[str]:
        nonlocal ended
        for text in lines:
            check_count("columns in a table", 0 if '"' in text else text.count(separator), MAX_COLUMNS)
            yield text
        ended = True

    reader = csv.reader(
        checked(), delimiter=separator, skipinitialspace=True, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    )
    try:
        for cells in reader:
            # The reader looks past the last line of a row only while a quote is open.
            if ended:
                raise DocumentError(f"The table is damaged: a quote on line {line:,} is never closed. Close it.")
            if any(stripped := [cell.strip() for cell in cells]):
                yield Row(line, cells if keep_spaces else stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        raise DocumentError(
            f"The table is damaged, or a cell is too large, on line {line:,}: {error}. "
            "Close any open quote there, or shorten the cell."
        ) from error
