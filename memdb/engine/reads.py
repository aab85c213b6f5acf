"""Getting, counting and listing records."""

from typing import Any

from memdb.connections.connection import COLLECTION_ID, Connection
from memdb.engine.filters import Filter
from memdb.engine.kind import Kind
from memdb.records import R

# For each order: the columns to sort by, their parameters for the row to go on after, and the direction.
ORDERS = {
    "key": (["e.key"], ":first::text", "asc"),
    "created_at": (["e.created_at", "e.id + 0"], ":first::timestamptz, :second::bigint", "asc"),
    "-created_at": (["e.created_at", "e.id + 0"], ":first::timestamptz, :second::bigint", "desc"),
}


def get_record(connection: Connection, kind: Kind[R], name: str, key: str) -> R | None:
    rows = connection.rows(
        f"select {kind.selection} from memdb.entries e {kind.join} "
        f"where e.collection_id = {COLLECTION_ID} and e.key = :key::text",
        kind=kind.name,
        name=name,
        key=key,
    )
    return kind.to_record(rows[0]) if rows else None


def records_by_id(connection: Connection, kind: Kind[R], collection: int, ids: list[int]) -> dict[int, R]:
    rows = connection.rows(
        f"select {kind.selection}, e.id from unnest(:ids::bigint[]) wanted(id), lateral (select * from memdb.entries "
        f"where (collection_id, id) = (:collection::bigint, wanted.id) offset 0) e {kind.join}",
        collection=collection,
        ids=ids,
    )
    return {row[-1]: kind.to_record(row) for row in rows}


def count_entries(connection: Connection, kind: Kind[Any], name: str, where: Filter | None) -> int:
    if where is None:
        sql = (
            f"select coalesce(sum(entries), 0) from memdb.counts where collection_id = {COLLECTION_ID} and lexeme = ''"
        )
        return int(connection.rows(sql, kind=kind.name, name=name)[0][0])
    sql = f"select cardinality(memdb.passing({COLLECTION_ID}, :every::text, :arguments::jsonb))"
    return int(connection.rows(sql, kind=kind.name, name=name, every=where.every, arguments=where.arguments)[0][0])


def read_page(
    connection: Connection,
    kind: Kind[R],
    name: str,
    where: Filter | None,
    order: str,
    after: tuple[Any, ...] | None,
    size: int,
) -> tuple[list[R], tuple[Any, ...] | None, int]:
    """The next records in an order, the position of the last, and about how many characters they hold."""
    columns, position, direction = ORDERS[order]
    beyond = f"and ({', '.join(columns)}) {'>' if direction == 'asc' else '<'} ({position})" if after else ""
    # A limit that the planner cannot see makes it walk the index, and not sort the whole collection for each page.
    rows = connection.rows(
        f"""select {kind.selection}, e.id from memdb.entries e {kind.join}
            where e.collection_id = {COLLECTION_ID} {beyond} and {where.condition if where else "true"}
            order by {", ".join(f"{column} {direction}" for column in columns)} limit (select :size::int)""",
        kind=kind.name,
        name=name,
        size=size,
        arguments=where and where.arguments,
        first=after and after[0],
        second=after and after[1],
    )
    characters = sum(len(value) for row in rows for value in row if isinstance(value, str))
    records = [kind.to_record(row) for row in rows]
    last = (rows[-1][0] if order == "key" else records[-1].created_at, rows[-1][-1]) if rows else None
    return records, last, characters
