"""Locking, changing and removing entries. The caller holds the collection's lock; triggers keep the indexes right."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from memdb.connections.connection import Connection
from memdb.engine.filters import Filter
from memdb.engine.kind import LIVE, Kind
from memdb.engine.reads import records_by_id
from memdb.engine.values import to_json
from memdb.engine.writing.changes import Changes, changed_entry
from memdb.records import R

T = TypeVar("T")

# Few enough to hold in memory, and enough to make a round trip's cost small.
_UPDATE_BATCH, _UPDATE_BYTES = 200, 4 * 2**20
_DELETE_BATCH = 4096
_PASSING = "memdb.passing(:collection::bigint, :query::text, :arguments::jsonb, :ids::bigint[])"
_WANTED_ENTRY = "memdb.entries where (collection_id, id) = (:collection::bigint, wanted.id)"


class _ChangedRow(NamedTuple):
    id: int
    json: str
    # The columns of the kind's table that must be written.
    typed: set[str]


def lock_entries(connection: Connection, collection: int, keys: list[str] | None, where: Filter | None) -> list[int]:
    """Lock the entries that have one of the keys and pass the filter, and return their ids.

    One statement takes the locks, in key order, so the collection's lock may be shared however many there are.
    """
    ids: list[int] = []
    if keys is not None:
        [(ids,)] = connection.rows(
            f"""select array(select id from memdb.entries e where collection_id = :collection::bigint
                             and key = any (:keys::text[]) and {LIVE} order by key for update)""",
            collection=collection,
            keys=keys,
        )
    elif where is not None:
        # With a plain ORDER BY key, the planner may walk the keys of the whole collection.
        [(ids,)] = connection.rows(
            f"""select array(select locked.id from (
                    select id from unnest({_PASSING}) wanted(id), lateral (select key from {_WANTED_ENTRY} offset 0) e
                    order by key offset 0
                  ) wanted, lateral (select id from {_WANTED_ENTRY} for update) locked)""",
            collection=collection,
            query=where.every,
            arguments=where.arguments,
            ids=None,
        )
    # A statement of its own sees what other writers committed while this one waited for their rows.
    return passing_among(connection, collection, ids, where) if where and ids else ids


def passing_among(connection: Connection, collection: int, ids: list[int], where: Filter) -> list[int]:
    sql = f"select {_PASSING}"
    return list(
        connection.rows(sql, collection=collection, query=where.among, arguments=where.arguments, ids=ids)[0][0]
    )


def delete_entries(connection: Connection, collection: int, ids: list[int]) -> int:
    deleted = 0
    for start in range(0, len(ids), _DELETE_BATCH):
        deleted += connection.rows(
            """with gone as (
                 delete from memdb.entries where collection_id = :collection::bigint and id = any (:ids::bigint[])
                 returning 1)
               select count(*) from gone""",
            collection=collection,
            ids=ids[start : start + _DELETE_BATCH],
        )[0][0]
    return deleted


def update_entries(connection: Connection, kind: Kind[R], collection: int, ids: list[int], changes: Changes) -> int:
    """Apply `update`'s changes. Only columns that change are written, so nothing is indexed or embedded again."""
    shared = changes.fields & {"metadata", "created_at", "expires_at"} | {"updated_at"}
    changed = (_changed_row(kind, id_, record, changes) for id_, record in _records(connection, kind, collection, ids))
    updated = 0
    for rows in _batches(changed, lambda row: len(row.json)):
        typed = {name for row in rows for name in row.typed}
        for table, id_column, columns in (("memdb.entries", "id", shared), (kind.table, "entry_id", typed)):
            if columns:
                connection.rows(
                    f"""update {table} stored set {", ".join(f'"{name}" = given."{name}"' for name in sorted(columns))}
                        from (select *, statement_timestamp() updated_at from json_to_recordset(:rows::json) as t(
                          id bigint, metadata jsonb, created_at timestamptz, expires_at timestamptz
                          {kind.declared_columns})) given
                        where stored.collection_id = :collection::bigint and stored.{id_column} = any (:ids::bigint[])
                          and stored.{id_column} = given.id""",
                    collection=collection,
                    rows=f"[{','.join(row.json for row in rows)}]",
                    ids=[row.id for row in rows],
                )
        updated += len(rows)
    return updated


def _changed_row(kind: Kind[R], id_: int, record: R, changes: Changes) -> _ChangedRow:
    before, after, named = kind.columns_of(record), changed_entry(kind, record, changes), changes.fields
    times = {"created_at": after.created_at or kind.time_of(record), "expires_at": after.expires_at}
    row: dict[str, Any] = {"id": id_, "metadata": after.metadata} | {n: t.isoformat() for n, t in times.items() if t}
    typed = {name for name, value in after.columns.items() if name in named or value != before[name]}
    return _ChangedRow(id_, to_json(row | after.columns), typed)


def _records(connection: Connection, kind: Kind[R], collection: int, ids: list[int]) -> Iterator[tuple[int, R]]:
    """The records, read a bounded number of bytes at a time."""
    for start in range(0, len(ids), _UPDATE_BATCH):
        sizes = dict.fromkeys(ids[start : start + _UPDATE_BATCH], 0)
        if len(sizes) > 1:
            measured = connection.rows(
                f"""select wanted.id, octet_length(whole::text) from unnest(:ids::bigint[]) wanted(id), lateral (
                      select {kind.selection} from (select * from {_WANTED_ENTRY} offset 0) e {kind.join}) whole""",
                collection=collection,
                ids=list(sizes),
            )
            sizes = {row[0]: row[1] for row in measured}
        for batch in _batches(sizes, sizes.__getitem__):
            yield from records_by_id(connection, kind, collection, batch).items()


def _batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) == _UPDATE_BATCH or size >= _UPDATE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
