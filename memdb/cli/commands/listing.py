"""`memdb list`."""

from __future__ import annotations

import csv
import itertools
import json
import sys
from collections.abc import Iterator
from typing import Any, get_args

import click

import memdb
from memdb.arguments import Order, Where
from memdb.cli.input.columns import is_nested
from memdb.cli.input.options import Target, example, target_argument, url_option, where_option
from memdb.cli.output import note, print_json, print_table
from memdb.formats.display import shorten, visible
from memdb.formats.record_cells import LAST_COLUMNS, to_cell

# `page` holds all its records at once, and one may be megabytes long.
_PAGE_ROWS = 25
# A table's widths depend on all its rows, so a long listing is several tables.
_TABLE_ROWS = 1000
_CELL_CHARACTERS = 80


@click.command(
    "list",
    epilog=example(
        "list texts/notes --order-by -created_at --limit 10",
        """list texts/notes --where '{"metadata.team": "db"}' --format csv > notes.csv""",
    ),
)
@target_argument
@where_option
@click.option(
    "--order-by",
    type=click.Choice(get_args(Order)),
    default="key",
    show_default=True,
    help="A minus puts newest first.",
)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Print at most this many. Default: all.")
@click.option("--after", metavar="CURSOR", help="Go on from where a listing with --limit ended.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "jsonl", "csv"]),
    default="table",
    show_default=True,
    help="The table cuts long texts short. The others are whole, and `memdb add` reads them.",
)
@url_option
def list_records(
    target: Target, where: Where | None, order_by: Order, limit: int | None, after: str | None, form: str
) -> None:
    """Print a collection's records."""
    collection = target.open()

    def paged() -> Iterator[memdb.Record]:
        nonlocal after
        left = limit or sys.maxsize
        while left:
            page = collection.page(where, order_by=order_by, limit=min(left, _PAGE_ROWS), after=after)
            yield from page.items
            after = page.after
            left = 0 if after is None else left - len(page.items)

    records = collection.scan(where, order_by=order_by) if limit is None and after is None else paged()
    first = list(itertools.islice(records, 1))
    rows = (record.model_dump(mode="json") for record in itertools.chain(first, records))
    {"table": _print_table, "jsonl": _print_lines, "csv": _print_csv}[form](collection, rows)
    if after is not None:
        note(f"There are more. Go on with --after {after}")
    if not first:
        note(target.absence() or "No records.")


def _print_table(collection: memdb.Collection[Any], rows: Iterator[dict[str, Any]]) -> None:
    key = collection.kind.key
    fields = [field for field in collection.kind.shown.values() if field != key]

    def cells(row: dict[str, Any]) -> list[str]:
        metadata = json.dumps(row["metadata"], ensure_ascii=False) if row["metadata"] else ""
        texts = ["" if row[field] is None else str(row[field]) for field in fields]
        short = [shorten(text, _CELL_CHARACTERS) for text in (*texts, metadata)]
        return [row[key], *short, row["created_at"][:16].replace("T", " ")]

    while block := [cells(row) for row in itertools.islice(rows, _TABLE_ROWS)]:
        print_table([key, *fields, "metadata", "created (UTC)"], block, whole=[key, "created (UTC)"])


def _print_lines(collection: memdb.Collection[Any], rows: Iterator[dict[str, Any]]) -> None:
    for row in rows:
        print_json(row, indent=None)


def _print_csv(collection: memdb.Collection[Any], rows: Iterator[dict[str, Any]]) -> None:
    record, key = collection.kind.record, collection.kind.key
    shared = [name for name, field in memdb.Record.model_fields.items() if not field.exclude]
    own = [name for name in record.model_fields if name not in memdb.Record.model_fields and name != key]
    names = [key, *own, *(name for name in shared if name not in LAST_COLUMNS), *LAST_COLUMNS]
    nested = {name for name in names if is_nested(record, name)}
    # With every text in quotes, a spreadsheet that expects another separator finds no formula in the middle of one.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(names)
    on_terminal = sys.stdout.isatty()
    for row in rows:
        cells = [to_cell(row.get(name), as_json=name in nested) for name in names]
        writer.writerow([visible(cell) if on_terminal and isinstance(cell, str) else cell for cell in cells])
