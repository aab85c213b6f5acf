"""Getting and counting records."""

from memdb.connections.connection import Connection
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.filters import Filter
from memdb.engine.kind import LIVE, Kind
from memdb.records import R

# SQL that joins each of `:keys`, as `wanted.key`, to its entry `e` in `:collection`.
ENTRIES_BY_KEY = """unnest(:keys::text[]) wanted(key), lateral (
    select id, text_hash from memdb.entries
    where (collection_id, key) = (:collection::bigint, wanted.key) offset 0) e"""


def get_records(connection: Connection, kind: Kind[R], address: Address, keys: list[str]) -> list[R | None]:
    # For one key, a plain comparison saves building and unpacking an array.
    wanted = ":key::text" if len(keys) == 1 else "any (:keys::text[])"
    rows = connection.rows(
        f"select {kind.selection} from memdb.entries e {kind.join} "
        f"where e.collection_id = {COLLECTION_ID} and e.key = {wanted} and {LIVE}",
        **address.lookup,
        key=keys[0],
        keys=keys,
    )
    found = {row[0]: row for row in rows}
    return [kind.to_record(found[key]) if key in found else None for key in keys]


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
        sql = f"""select (select coalesce(sum(entries), 0) from memdb.counts where collection_id = id and lexeme = '')
                    - (select count(*) from memdb.expired where collection_id = id)
                  from (select {COLLECTION_ID} id offset 0) c"""
        return int(connection.rows(sql, **address.lookup)[0][0])
    sql = f"select cardinality(memdb.passing({COLLECTION_ID}, :every::text, :arguments::jsonb))"
    return int(connection.rows(sql, **address.lookup, every=where.every, arguments=where.arguments)[0][0])
