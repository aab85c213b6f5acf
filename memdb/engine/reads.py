"""Getting and counting records."""

from memdb.connections.connection import Connection
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.filters import Filter
from memdb.engine.kind import Kind
from memdb.records import R

# SQL that joins each of `:keys`, as `wanted.key`, to its entry `e` in `:collection`.
ENTRIES_BY_KEY = """unnest(:keys::text[]) wanted(key), lateral (
    select id, text_hash from memdb.entries
    where (collection_id, key) = (:collection::bigint, wanted.key) offset 0) e"""


def get_record(connection: Connection, kind: Kind[R], address: Address, key: str) -> R | None:
    rows = connection.rows(
        f"select {kind.selection} from memdb.entries e {kind.join} "
        f"where e.collection_id = {COLLECTION_ID} and e.key = :key::text",
        **address.lookup,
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


def count_entries(connection: Connection, address: Address, where: Filter | None) -> int:
    if where is None:
        sql = (
            f"select coalesce(sum(entries), 0) from memdb.counts where collection_id = {COLLECTION_ID} and lexeme = ''"
        )
        return int(connection.rows(sql, **address.lookup)[0][0])
    sql = f"select cardinality(memdb.passing({COLLECTION_ID}, :every::text, :arguments::jsonb))"
    return int(connection.rows(sql, **address.lookup, every=where.every, arguments=where.arguments)[0][0])
