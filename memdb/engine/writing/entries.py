"""Adding, changing and removing entries. The caller holds the collection's lock; triggers keep the indexes right."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from memdb.connections.connection import Connection
from memdb.engine.catalog import Catalog
from memdb.engine.filters import Filter
from memdb.engine.kind import Kind
from memdb.engine.reads import records_by_id
from memdb.engine.values import to_json
from memdb.engine.writing.changes import changed_entry
from memdb.records import R

# Few enough to hold in memory, and enough to make a round trip's cost small.
_UPDATE_BATCH = 200
_DELETE_BATCH = 4096


def _declared(kind: Kind[Any]) -> str:
    return "".join(f', "{column}" {type_}' for column, type_ in kind.columns.items())


@cache
def _upsert_sql(kind: Kind[Any], replace: bool) -> str:
    shared = ["created_at", "length", "text_hash", "metadata", "lexemes", "text"]
    columns = [f'"{column}"' for column in kind.columns]

    def overwrite(names: list[str]) -> str:
        return "do update set " + ", ".join(f"{name} = excluded.{name}" for name in names)

    # A full join cannot be planned as a nested loop, which would be quadratic.
    typed = f""", typed as (
        insert into {kind.table} (collection_id, entry_id, {", ".join(columns)})
        select :collection::bigint, id, {", ".join(columns)}
        from (select * from given full join stored using (key) offset 0) paired where id is not null
        on conflict (collection_id, entry_id) {overwrite(columns)})"""
    # The microseconds keep a batch in the order in which it was given. Unchanged text keeps the lexemes that its
    # postings were made from, even if the server's stemmer has changed since.
    return f"""
        with given as materialized (
          select * from rows from (json_to_recordset(:rows::json)
            as (key text, body text, metadata jsonb, created_at timestamptz {_declared(kind)})) with ordinality
        ), stored as (
          insert into memdb.entries (collection_id, key, {", ".join(shared)})
          select :collection::bigint, key,
            coalesce(created_at, added_at, statement_timestamp() + ordinality * interval '1 microsecond'),
            memdb.token_count(lexemes), memdb.text_hash(body), metadata, lexemes, body
          from given left join lateral (
              select created_at added_at, case when text = body then lexemes end indexed from memdb.entries
              where (collection_id, key) = (:collection::bigint, given.key) offset 0) earlier on true,
            lateral (
              select coalesce(indexed, memdb.analyze((select :language::text::regconfig), body)) lexemes offset 0) known
          order by key collate "C"
          on conflict (collection_id, key) {overwrite(shared) if replace else "do nothing"}
          returning key collate "default" as key, id
        ){typed if kind.table else ""}
        select key, id from stored"""


def upsert_entries(
    connection: Connection, kind: Kind[Any], catalog: Catalog, rows: list[str], *, replace: bool
) -> dict[str, int]:
    """Store entries, each as `Entry.to_json` spells it, with distinct keys. Returns the ids of those written."""
    stored = connection.rows(
        _upsert_sql(kind, replace), collection=catalog.id, language=catalog.language, rows=f"[{','.join(rows)}]"
    )
    return {row[0]: row[1] for row in stored}


def analyze_grown_tables(connection: Connection) -> None:
    connection.rows("select 1 from memdb.analyze_grown_tables()")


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
                          as given(id bigint, metadata jsonb, created_at timestamptz {_declared(kind)})
                        where stored.collection_id = :collection::bigint and stored.{id_column} = any (:ids::bigint[])
                          and stored.{id_column} = given.id""",
                    collection=collection,
                    rows=to_json(rows),
                    ids=[row["id"] for row in rows],
                )
        updated += len(rows)
    return updated


def merge_counts(connection: Connection, collection: int) -> None:
    """Leave one row of BM25 statistics for each lexeme, and none for a lexeme that no entry has."""
    connection.rows(
        """with gone as (
             delete from memdb.counts where collection_id = :collection::bigint and lexeme = any (array(
               select lexeme from memdb.counts where collection_id = :collection::bigint
               group by lexeme having count(*) > 1 or sum(entries) = 0))
             returning *)
           insert into memdb.counts (collection_id, lexeme, entries, tokens)
           select collection_id, lexeme, sum(entries), sum(tokens) from gone
           group by collection_id, lexeme having sum(entries) <> 0""",
        collection=collection,
    )
