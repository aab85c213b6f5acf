"""Excel files (.xlsx), through openpyxl: each sheet is a table, under its name."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from typing import IO, Any
from xml.etree.ElementTree import Element

from openpyxl import load_workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.utils import coordinate_to_tuple, range_boundaries

from memdb.documents.limits import MAX_CONTENT_BYTES, MAX_PARTS, check_count, check_size
from memdb.documents.model import Block, Document, assemble
from memdb.documents.office.package import Package, is_on, link_id, open_package, run_look, value
from memdb.documents.styled import Look, Piece, join_pieces
from memdb.documents.tables import Cell, Merged, Tables

# In a number format, the groups are text that it only prints. The rest are its colours, conditions and padding.
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*]|([$€£¥₹₩])|\[[^]]*]|[_*].')
_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])+')
_CURRENCY = re.compile("[$€£¥₹₩]")
# A format that shows thousands or millions, or whose sections have conditions.
_RESCALED = re.compile(r"[0#?],+(?![0#?,])|\[[<>=]")
# How a file spells a control character, most often the carriage return of pasted text.
_ESCAPED = re.compile("_x(00[01][0-9A-F])_")
_LAST_ROW = 1_048_576

# By row, then by column, both counted from 1.
Surveyed = dict[int, dict[int, Cell]]


def read_excel(file: IO[bytes]) -> Document:
    unread: Counter[str] = Counter()
    with open_package(file, "Excel", ".xlsx") as package, warnings.catch_warnings():
        # It warns of the features that it would lose if it saved the file.
        warnings.filterwarnings("ignore", module="openpyxl")
        check_size("The file's unpacked text", package.xml_size(), MAX_CONTENT_BYTES)
        try:
            with closing(load_workbook(file, read_only=True, data_only=True, keep_links=False, rich_text=True)) as book:
                return assemble(_sheets(book, package, unread), unread)
        except (TypeError, AttributeError) as error:
            # How openpyxl reports XML that is not as it expects.
            raise ValueError(error) from error


def _sheets(book: Any, package: Package, unread: Counter[str]) -> Iterator[Block]:
    main = package.main("xl/workbook.xml")
    links = {link.id: link for link in package.links(main)}
    tables = Tables()
    for entry in package.parse(main).iter("sheet"):
        link, name = links[link_id(entry) or ""], entry.get("name", "")
        if link.kind != "worksheet":
            unread["charts"] += 1
        elif entry.get("state", "visible") != "visible":
            unread["hidden sheets"] += 1
        else:
            unread.update(package.unread(link.target))
            blocks = tables.blocks(_rows(book[name], _survey(package, link.target, unread)))
            for first in blocks:
                yield from (Block(name, is_heading=True), first)
                yield from blocks


def _survey(package: Package, sheet: str, unread: Counter[str]) -> Surveyed:
    """Find what openpyxl does not show while it streams: merges, styled text within a cell, uncalculated formulas."""
    surveyed: Surveyed = defaultdict(dict)
    merged = 0
    for element in package.stream(sheet, "worksheet"):
        if element.tag == "row":
            check_count("rows in a sheet", int(element.get("r", 0)), _LAST_ROW)
            unread["formulas without a saved result"] += sum(
                cell.find("f") is not None and not cell.findtext("v") and cell.get("t") != "str" for cell in element
            )
            for cell in element:
                if (runs := cell.findall("is/r")) and (place := cell.get("r")):
                    row, column = coordinate_to_tuple(place)
                    surveyed[row][column] = join_pieces(map(_inline_piece, runs))
        elif element.tag == "mergeCell":
            left, top, right, bottom = (edge or 1 for edge in range_boundaries(element.get("ref", "")))
            merged += (right - left + 1) * (bottom - top + 1)
            check_count("merged cells in a sheet", merged, MAX_PARTS)
            for row in range(top, bottom + 1):
                surveyed[row] |= dict.fromkeys(range(left + 1, right + 1), Merged.LEFT)
                surveyed[row] |= {left: Merged.ABOVE} if row > top else {}
    return surveyed


def _rows(sheet: Any, surveyed: Surveyed) -> Iterator[list[Cell]]:
    # Some programs state a wrong size, which would cut rows off or pad them.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells: dict[int, Cell] = {at: _styled(cell) for at, cell in enumerate(row, 1) if cell.value is not None}
        cells |= surveyed.get(number, {})
        yield [cells.get(at, "") for at in range(1, max([len(row), *cells]) + 1)]


def _styled(cell: Any) -> str:
    parts = cell.value if isinstance(cell.value, CellRichText) else [_shown(cell)]
    look = Look.STRUCK if _is_struck(cell) else Look.PLAIN
    text = join_pieces((part, look) if isinstance(part, str) else _piece(part) for part in parts)
    return "\n".join(_ESCAPED.sub(lambda code: chr(int(code[1], 16)), text).splitlines())


def _is_struck(cell: Any) -> bool:
    try:
        return bool(cell.font.strike)
    except IndexError:
        # Some programs write styles that list no fonts.
        return False


def _shown(cell: Any) -> str:
    content = cell.value
    if isinstance(content, bool):
        return str(content).upper()
    if isinstance(content, datetime) and content.time() == time():
        return content.date().isoformat()
    if not isinstance(content, int | float):
        return str(content)
    return _number(content, cell.number_format)


def _number(number: float, form: str) -> str:
    """The number unrounded, with the unit or currency that its format prints."""
    sections = _SECTION.findall(form) or [""]
    section = sections[number < 0 and len(sections) > 1]
    places = _LITERAL.sub("", section)
    if "%" in places:
        return f"{number * 100:.15g}%"
    # Excel itself keeps 15 digits. A format of zeros pads a postcode or an article number.
    digits = str(number) if isinstance(number, int) else f"{number:.15g}"
    digits = digits.zfill(0 if places.strip("0- ") else places.count("0"))
    unit = "".join("".join(groups) for groups in _LITERAL.findall(section)).strip("-+()./: \xa0")
    if _RESCALED.search(form) or (number == 0 and len(sections) > 2):
        # The M of 1.5M is no unit of 1500000.
        unit = "".join(_CURRENCY.findall(unit))
    return f"{digits} {unit}".rstrip()


def _piece(run: TextBlock) -> Piece:
    return run.text, run_look(run.font.vertAlign, is_struck=bool(run.font.strike))


def _inline_piece(run: Element) -> Piece:
    return run.findtext("t", ""), run_look(value(run, "rPr/vertAlign"), is_struck=is_on(run.find("rPr/strike")))
