"""Reading a collection in order, a page at a time. Each page starts after the last row of the one before."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic

from memdb.connections.connection import Connection, Row
from memdb.connections.provider import Operation
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.filters import Filter
from memdb.engine.hooks import Ordering
from memdb.engine.kind import LIVE, UPDATED_AT, Kind
from memdb.errors import InvalidInputError
from memdb.records import R

# A page ends at this many rows, or with the row that takes it past this many bytes.
PAGE_ROWS = 1000
_PAGE_BYTES = 4 * 2**20
# The first page is small, for a caller who stops early.
_FIRST_ROWS = 128


_BY_CREATION = {"e.created_at": "timestamptz", "e.id + 0": "bigint"}
_BY_CHANGE = {UPDATED_AT: "timestamptz", "e.id + 0": "bigint"}
_ORDERINGS = {
    "key": Ordering({"e.key": "text"}),
    "created_at": Ordering(_BY_CREATION),
    "-created_at": Ordering(_BY_CREATION, descending=True),
    "updated_at": Ordering(_BY_CHANGE),
    "-updated_at": Ordering(_BY_CHANGE, descending=True),
}


def ordering(order_by: object) -> Ordering:
    if not isinstance(order_by, str) or order_by not in _ORDERINGS:
        raise InvalidInputError(f"Unknown order_by {order_by!r}. The orders are: {', '.join(_ORDERINGS)}.")
    return _ORDERINGS[order_by]


@dataclass(frozen=True)
class Listing(Generic[R]):
    """The records of a collection that pass a filter, in an order."""

    kind: Kind[R]
    address: Address
    order: Ordering
    where: Filter | None = None

    def pages(
        self,
        run: Callable[[Operation[list[Row]]], list[Row]],
        limit: int | None = None,
        after: str | None = None,
        page_rows: int = PAGE_ROWS,
    ) -> Iterator[list[Row]]:
        """Pages that are not empty. `run` runs each read. A row starts with the kind's selection, and ends with its
        position, which `after` takes."""
        left, size = limit, min(page_rows, limit or _FIRST_ROWS)
        while size := size if left is None else min(size, left):
            if not (rows := run(partial(self._read, after, size))):
                return
            yield rows
            *_, bytes_read, after = rows[-1]
            if len(rows) < size and bytes_read < _PAGE_BYTES:
                return
            left = None if left is None else left - len(rows)
            size = min(page_rows, 4 * len(rows))

    def _read(self, after: str | None, size: int, connection: Connection) -> list[Row]:
        kind, order, where = self.kind, self.order, self.where
        # A position is JSON, which spells a time the same under any session's settings.
        columns = ", ".join(order.columns)
        position = ", ".join(f"(:after::text::json ->> {n})::{type_}" for n, type_ in enumerate(order.columns.values()))
        beyond = f"({columns}) {'<' if order.descending else '>'} ({position})" if after else "true"
        sort = ", ".join(f"{column} desc" if order.descending else column for column in order.columns)

        def first_rows(source: str, condition: str) -> str:
            # With a limit that it cannot see, the planner walks an index instead of sorting the whole collection.
            return f"""(select {kind.selection}, {kind.size} as own_bytes, json_build_array({columns})::text as place
                        from {source} {kind.join} where {condition} and {beyond} order by {sort}
                        limit (select :size::int))"""

        in_order = f"e.collection_id = (select id from collection) and {where.condition if where else LIVE}"
        rows, few = first_rows(order.source, in_order), "null::bigint[]"
        if where is not None and where.indexed:
            # Where few records pass, an index finds them far sooner than reading all in order would.
            few = "(memdb.size_up_filter(id, :every::text, :among::text, :arguments::jsonb, null)).ids"
            found = """collection, unnest(collection.few) passed(id), lateral (
                select * from memdb.entries where (collection_id, id) = (collection.id, passed.id) offset 0) e"""
            rows = first_rows("memdb.entries e", f"(select few is null from collection) and {in_order}")
            rows += f" union all {first_rows(found, 'true')}"
        return connection.rows(
            f"""with collection as materialized (select id, {few} few from (select {COLLECTION_ID} id offset 0) c)
                select * from (
                  select *, sum(own_bytes) over (rows unbounded preceding) as all_bytes, place as last
                  from ({rows}) page) sized
                where all_bytes - own_bytes < {_PAGE_BYTES}""",
            **self.address.lookup,
            size=size,
            every=where and where.every,
            among=where and where.among,
            arguments=where and where.arguments,
            after=after,
        )
