"""A record's fields as the cells of a CSV file, and back."""

import json
import re
from collections.abc import Sequence

# A spreadsheet runs a cell that starts with one of these signs, so it gets an apostrophe. So does a cell that would be
# taken for such a one when it is read back.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")
# The last columns of what `memdb list` writes, by which `memdb add` knows it.
LAST_COLUMNS = ("created_at", "metadata")


def to_cell(value: object, *, as_json: bool) -> object:
    """`value` is JSON. Numbers are left as they are, for a spreadsheet to add up."""
    if value is None:
        return ""
    if as_json:
        value = json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def from_cell(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def is_listing(header: Sequence[str]) -> bool:
    return tuple(header[-len(LAST_COLUMNS) :]) == LAST_COLUMNS
