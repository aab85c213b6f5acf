"""Locking, changing and removing entries. The caller holds the collection's lock; triggers keep the indexes right."""

from collections.abc import Mapping
from typing import Any

from memdb.connections.connection import Connection
from memdb.engine.filters import Filter
from memdb.engine.kind import Kind
from memdb.engine.reads import records_by_id
from memdb.engine.values import to_json
from memdb.engine.writing.changes import changed_entry
from memdb.records import R

# Few enough to hold in memory, and enough to make a round trip's cost small.
_UPDATE_BATCH = 200
_DELETE_BATCH = 4096


def lock_entries(connection: Connection, collection: int, keys: list[str] | None, where: Filter | None) -> list[int]:
    """The ids of the entries that have one of the keys and pass the filter.

    Entries named by key are locked; for a filter, the collection's lock must be exclusive.
    """
    ids = None
    if keys is not None:
        [(ids,)] = connection.rows(
            """select array(select id from memdb.entries where collection_id = :collection::bigint
                            and key = any (:keys::text[]) order by key for update)""",
            collection=collection,
            keys=keys,
        )
    if where is not None:
        [(ids,)] = connection.rows(
            "select memdb.passing(:collection::bigint, :query::text, :arguments::jsonb, :ids::bigint[])",
            collection=collection,
            query=where.every if ids is None else where.among,
            arguments=where.arguments,
            ids=ids,
        )
    return ids or []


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


def update_entries(
    connection: Connection, kind: Kind[R], collection: int, ids: list[int], changes: Mapping[str, Any]
) -> int:
    """Apply `update`'s changes. Only columns that change are written, so nothing is indexed or embedded again."""
    shared = {name.partition(".")[0] for name in changes} & {"metadata", "created_at"}
    updated = 0
    for start in range(0, len(ids), _UPDATE_BATCH):
        rows, typed = [], set()
        for id_, record in records_by_id(connection, kind, collection, ids[start : start + _UPDATE_BATCH]).items():
            before, after = kind.columns_of(record), changed_entry(kind, record, changes)
            typed |= {name for name, value in after.columns.items() if name in changes or value != before[name]}
            time = (after.created_at or record.created_at) if "created_at" in shared else None
            rows.append(
                {"id": id_, "metadata": after.metadata, "created_at": time and time.isoformat()} | after.columns
            )
        for table, id_column, columns in (("memdb.entries", "id", shared), (kind.table, "entry_id", typed)):
            if columns:
                connection.rows(
                    f"""update {table} stored set {", ".join(f'"{name}" = given."{name}"' for name in sorted(columns))}
                        from json_to_recordset(:rows::json)
                          as given(id bigint, metadata jsonb, created_at timestamptz {kind.declared_columns})
                        where stored.collection_id = :collection::bigint and stored.{id_column} = any (:ids::bigint[])
                          and stored.{id_column} = given.id""",
                    collection=collection,
                    rows=to_json(rows),
                    ids=[row["id"] for row in rows],
                )
        updated += len(rows)
    return updated
