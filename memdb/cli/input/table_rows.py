"""The rows that `memdb add` reads: JSON as an export has it, or CSV and TSV."""

from __future__ import annotations

import csv
import itertools
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import IO, TYPE_CHECKING, Any

from memdb.cli.input.columns import is_nested, types_of
from memdb.cli.input.times import TIME_FIELDS
from memdb.cli.output import note
from memdb.errors import DocumentError, InvalidInputError
from memdb.formats.display import shorten
from memdb.formats.record_cells import LAST_COLUMNS, from_cell, is_listing
from memdb.formats.rows import JSON_SUFFIXES, MAX_LINE_CHARACTERS, Rows
from memdb.formats.strict_json import NotJSONError, parse_json

if TYPE_CHECKING:
    from memdb.cli.input.records import RowReading
    from memdb.documents.delimited import Row

_TABLE_SUFFIXES = (".csv", ".tsv")
# No leading zero, as a postcode has, and no more digits than a float keeps, as a card number has. An exponent has its
# sign, as programs write it: 2E10 may be a part number.
_PLAIN_NUMBER = re.compile(r"-?(?=[0-9.]{1,15}(?:$|[eE]))(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+][0-9]{1,2})?")
_ANY_NUMBER = re.compile(r"\W{0,2}\d[\d.,\s]*+(?:[eE][-+]?\d+)?\W?")
# In much of Europe, 1.234 is more than a thousand.
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
# As seconds since 1970, a shorter number is before 1974. It is more likely a spreadsheet's count of days, or 20260131.
_SHORT_NUMBER = re.compile(r"[0-9]{1,8}(?:\.[0-9]+)?")
# How many of a column's numbers are remembered, to find one that is written in two ways.
_REMEMBERED_NUMBERS = 1000
_LISTING_HEADER = re.compile(r'(?:"?\w+"?,)+' + ",".join(f'"?{name}"?' for name in LAST_COLUMNS) + r"\s*")


@dataclass
class _Column:
    """What the cells of a column that goes into the metadata say of its type."""

    has_numbers: bool = False
    has_decimals: bool = False
    # The first cell that is no plain number, and the first whose point may separate thousands.
    other: str = ""
    doubtful: str = ""
    # Two cells whose difference would be lost as numbers.
    confused: tuple[str, str] | None = None
    spellings: dict[float, str] = field(default_factory=dict)
    # The cell with the fewest decimals, and the one with the most among those that end in 0.
    shortest: str = ""
    padded: str = ""

    def see(self, cell: str, line: int) -> None:
        self.has_numbers = self.has_numbers or bool(_ANY_NUMBER.fullmatch(cell))
        if not _PLAIN_NUMBER.fullmatch(cell):
            self.other = self.other or f"{cell[:40]!r} on line {line}"
            return
        if _THOUSANDS.fullmatch(cell):
            self.doubtful = self.doubtful or f"{cell!r} on line {line}"
        elif "." in cell:
            self.has_decimals = True
        if (first := self.spellings.get(float(cell), cell)) != cell:
            self.confused = first, cell
        elif len(self.spellings) < _REMEMBERED_NUMBERS:
            self.spellings[float(cell)] = cell
        if _decimals(cell):
            self.shortest = min(self.shortest or cell, cell, key=_decimals)
            self.padded = max(self.padded, cell if cell.endswith("0") else "", key=_decimals)
            # Prices are all padded alike. Beside 1.9, the zero of 1.10 means something, as in a version.
            if _decimals(self.padded) > _decimals(self.shortest):
                self.confused = self.confused or (self.padded, self.shortest)

    def is_numeric(self, name: str) -> bool:
        if self.other and self.has_numbers:
            note(f"The column {name} is read as text, since {self.other} is not a plain number.")
        elif self.confused:
            cells = " and ".join(self.confused)
            note(f"The column {name} is read as text, since it has {cells}: as numbers they would lose their spelling.")
        elif self.doubtful and not self.has_decimals:
            note(f"In the column {name}, {self.doubtful} is read as a decimal. --string-field would keep it as text.")
        return not (self.other or self.confused)


def _decimals(cell: str) -> int:
    """How many digits follow the point of a number that has no exponent."""
    return len(digits) if (digits := cell.partition(".")[2]).isdigit() else 0


class JSONOrTableRows(Rows):
    """The file's suffix tells the two apart, or else its first character."""

    or_else = ", or name its encoding with --encoding"

    def __init__(self, text: IO[str], name: str, reading: RowReading) -> None:
        super().__init__(text, name)
        self._reading = reading

    def values(self, first: str, lines: Iterator[str]) -> Iterator[Any]:
        suffix = PurePath(self.name).suffix.lower()
        if suffix in JSON_SUFFIXES or (suffix not in _TABLE_SUFFIXES and first.lstrip().startswith(("{", "["))):
            yield from super().values(first, lines)
            return
        limit = csv.field_size_limit(MAX_LINE_CHARACTERS)
        try:
            yield from self._table(first, lines)
        except DocumentError as error:
            self.line = None
            raise InvalidInputError(f"{self.name}: {error} Nothing was written.") from error
        finally:
            csv.field_size_limit(limit)

    def _table(self, first: str, lines: Iterator[str]) -> Iterator[dict[str, Any]]:
        from memdb.documents.delimited import parse_delimited

        # A listing's separator is known. Left to be found, it could be taken from a table within a long text.
        separator = "," if _LISTING_HEADER.fullmatch(first) else None
        blank = ["\n"] * ((self.line or 1) - 1)
        titles, header, rows = parse_delimited(itertools.chain(blank, [first], lines), separator, keep_spaces=True)
        if header is None:
            return
        for title in titles:
            note(f"Not read in {self.name}, above the header: {shorten(' '.join(title.cells), 200)}")
        self.line = header.line
        names = self._names(header.cells)
        self._reading.listed = is_listing(names) and set(names) <= set(self._reading.record.model_fields)
        typed = {*self._reading.record.model_fields, *self._reading.text_columns(names)}
        columns = {name: _Column() for name in names if name not in typed}
        # A column's type is known only at its last cell, so the rows wait in a file.
        with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
            for line, cells in self._cells(names, rows):
                for name, column in columns.items():
                    if cells.get(name):
                        column.see(cells[name], line)
                waiting.write(json.dumps([line, cells]) + "\n")
            numeric = {name for name, column in columns.items() if column.is_numeric(name)}
            waiting.seek(0)
            for spelt in waiting:
                self.line, cells = json.loads(spelt)
                yield self._typed(cells, numeric)

    def _names(self, header: list[str]) -> list[str]:
        """A header names a field of the record whatever its case, and with spaces for underscores."""
        fields = self._reading.record.model_fields
        names = [cell.strip() or f"column {number}" for number, cell in enumerate(header, 1)]
        folded = {name: name.lower().replace(" ", "_") for name in names}
        names = [folded[name] if folded[name] in fields and folded[name] not in names else name for name in names]
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InvalidInputError(f"The header has {name[:60]!r} twice. Rename one.")
        self._reading.check_header(names)
        return names

    def _cells(self, names: list[str], rows: Iterable[Row]) -> Iterator[tuple[int, dict[str, str]]]:
        for line, given in rows:
            if any(cell.strip() for cell in given[len(names) :]):
                self.line = line
                raise InvalidInputError(
                    f"The row has {len(given)} cells, and the header {len(names)}. Quote a cell with the separator."
                )
            cells = [from_cell(cell) if self._reading.listed else re.sub("\r\n?", "\n", cell.strip()) for cell in given]
            yield line, dict(zip(names, cells, strict=False))

    def _typed(self, cells: dict[str, str], numeric: set[str]) -> dict[str, Any]:
        """An empty cell is left out, unless its field cannot do without one."""
        record, row = self._reading.record, dict[str, Any]()
        for name, cell in cells.items():
            if name not in record.model_fields:
                if cell or self._reading.is_text_field(name):
                    row[name] = json.loads(cell) if name in numeric else cell
            elif name in TIME_FIELDS and not self._reading.listed and _SHORT_NUMBER.fullmatch(cell):
                raise InvalidInputError(
                    f"{name}: {cell} is ambiguous: it may count days or seconds. Write a date, such as 2026-01-31."
                )
            elif cell and is_nested(record, name):
                row[name] = _nested(name, cell, may_be_text=Any in types_of(record, name))
            elif cell or (
                types_of(record, name) == {str} and (self._reading.listed or record.model_fields[name].is_required())
            ):
                row[name] = cell
        if not self._reading.listed:
            self._reading.check_key(cells)
        return row


def _nested(name: str, cell: str, *, may_be_text: bool) -> Any:
    try:
        return parse_json(cell)
    except NotJSONError as error:
        if may_be_text:
            return cell
        raise InvalidInputError(f"{name}: {error} This column must hold JSON, or have another name.") from None
