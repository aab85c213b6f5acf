"""Reading a collection in order, a page at a time. Each page starts after the last row of the one before."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from memdb.connections.connection import Connection, Row
from memdb.connections.provider import Operation
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.filters import Filter
from memdb.engine.kind import Kind
from memdb.errors import InvalidInputError
from memdb.records import R

# Pages start small, and grow toward these.
_FIRST_ROWS = 4
PAGE_ROWS = 1000
_PAGE_CHARACTERS = 4 * 2**20


class Ordering(NamedTuple):
    # The columns to sort by, and the type of each as a parameter. Together they tell any two rows apart.
    columns: dict[str, str]
    descending: bool = False


_BY_TIME = {"e.created_at": "timestamptz", "e.id + 0": "bigint"}
_ORDERINGS = {
    "key": Ordering({"e.key": "text"}),
    "created_at": Ordering(_BY_TIME),
    "-created_at": Ordering(_BY_TIME, descending=True),
}


def ordering(order_by: object) -> Ordering:
    if not isinstance(order_by, str) or order_by not in _ORDERINGS:
        raise InvalidInputError(f"Unknown order_by {order_by!r}. The orders are: {', '.join(_ORDERINGS)}.")
    return _ORDERINGS[order_by]


def pages(
    run: Callable[[Operation[list[Row]]], list[Row]],
    kind: Kind[R],
    address: Address,
    order: Ordering,
    where: Filter | None = None,
    limit: int | None = None,
    page_rows: int = PAGE_ROWS,
) -> Iterator[list[R]]:
    """Pages that are not empty. `run` runs each read, on a provider or on one connection."""
    left, after, size = limit, None, _FIRST_ROWS
    while size := size if left is None else min(size, left):
        rows = run(partial(_read_page, kind, address, where, order, after, size))
        if rows:
            yield [kind.to_record(row) for row in rows]
        if len(rows) < size:
            return
        left, after = None if left is None else left - size, rows[-1][-1]
        characters = sum(len(value) for row in rows for value in row if isinstance(value, str))
        size = max(1, min(4 * size, page_rows, size * _PAGE_CHARACTERS // (characters + 1)))


def _read_page(
    kind: Kind[Any],
    address: Address,
    where: Filter | None,
    order: Ordering,
    after: str | None,
    size: int,
    connection: Connection,
) -> list[Row]:
    """Each row ends with its position, as JSON, which spells a time the same under any session's settings."""
    columns = ", ".join(order.columns)
    position = ", ".join(f"(:after::text::json ->> {n})::{type_}" for n, type_ in enumerate(order.columns.values()))
    beyond = f"and ({columns}) {'<' if order.descending else '>'} ({position})" if after else ""
    sort = ", ".join(f"{column} desc" if order.descending else column for column in order.columns)
    # With a limit that it cannot see, the planner walks the index instead of sorting the whole collection.
    return connection.rows(
        f"""select {kind.selection}, json_build_array({columns})::text from memdb.entries e {kind.join}
            where e.collection_id = {COLLECTION_ID} {beyond} and {where.condition if where else "true"}
            order by {sort} limit (select :size::int)""",
        **address.lookup,
        size=size,
        arguments=where and where.arguments,
        after=after,
    )
