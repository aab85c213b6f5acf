"""The statement that stores a batch of entries. The caller holds the collection's lock; triggers update the indexes."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from memdb.connections.connection import Connection, Row, Statement, ahead
from memdb.engine.catalog import Catalog
from memdb.engine.kind import Kind

# On Citus a worker's own sequence would give ids that fall when the collection moves to another worker.
_NEW_IDS = ahead(
    "ids", "bigint[]", "select array(select nextval('memdb.entries_id_seq') from generate_series(1, :count::int))"
)


@cache
def _upsert_sql(kind: Kind[Any], replace: bool) -> str:
    times = ["created_at", "updated_at", "expires_at"]
    shared = [*times, "length", "text_hash", "metadata", "lexemes", "text", "analyzer_version"]
    columns = [f'"{column}"' for column in kind.columns]

    # Writing the stored time again would look like a write in plain SQL: see memdb.entry_untouched.
    special = {"updated_at": "nullif(excluded.updated_at, held.updated_at)"}

    def overwrite(names: list[str]) -> str:
        return "do update set " + ", ".join(f"{name} = {special.get(name, f'excluded.{name}')}" for name in names)

    same_owner, refused = "", "false"
    if kind.belongs_to:
        same_owner = f'where kept."{kind.belongs_to}" = excluded."{kind.belongs_to}" returning entry_id'
        refused = "id not in (select entry_id from typed)"
    # A full join cannot be planned as a nested loop, which would be quadratic.
    typed = f""", typed as (
        insert into {kind.table} as kept (collection_id, entry_id, {", ".join(columns)})
        select :collection::bigint, id, {", ".join(columns)}
        from (select * from given full join stored using (key) offset 0) paired where id is not null
        on conflict (collection_id, entry_id) {overwrite(columns)} {same_owner})"""
    # The microseconds keep a batch in the order in which it was given. Unchanged text keeps the lexemes that its
    # postings were made from, even if the server's stemmer has changed since; but not during a reindex, whose work
    # they would overwrite. The collection may be gone if this travels with the lock, and an error would log the text.
    return f"""
        with given as materialized (
          select *, statement_timestamp() + ordinality * interval '1 microsecond' moment
          from rows from (json_to_recordset(:rows::json)
            as (key text, body text, metadata jsonb, created_at timestamptz, updated_at timestamptz,
                expires_at timestamptz {kind.declared_columns})) with ordinality
        ), stored as (
          insert into memdb.entries as held (collection_id, id, key, {", ".join(shared)})
          select :collection::bigint, ({_NEW_IDS})[row_number() over (order by key collate "C")], key,
            coalesce(created_at, added_at, moment), coalesce(updated_at, moment),
            coalesce(statement_timestamp() + :ttl::float8 * interval '1 second', expires_at),
            memdb.token_count(lexemes), memdb.text_hash(body), metadata, lexemes, body, :analyzer::int
          from given left join lateral (
              select created_at added_at, case when text = body and not exists (
                select from memdb.reindexing where collection_id = :collection::bigint) then lexemes end indexed
              from memdb.entries
              where (collection_id, key) = (:collection::bigint, given.key) offset 0) earlier on true,
            lateral (
              select coalesce(indexed, memdb.entry_lexemes(
                (select row(a.*)::memdb.anchors from memdb.anchors a where collection_id = :collection::bigint),
                body)) lexemes offset 0) known
          where exists (select from memdb.anchors where collection_id = :collection::bigint)
          order by key collate "C"
          on conflict (collection_id, key) {overwrite(shared) if replace else "do nothing"}
          returning key collate "default" as key, id, length
        ){typed if kind.table else ""}
        select key, id, length, {refused} from stored"""


@dataclass
class Upserted:
    """The ids of the entries that were written, by key, and their tokens. It is empty until the server has answered."""

    ids: dict[str, int] = field(default_factory=dict)
    tokens: int = 0


def send_entries(
    connection: Connection, kind: Kind[Any], catalog: Catalog, rows: list[str], *, replace: bool, ttl: float | None
) -> Upserted:
    """Store entries with distinct keys, each as `Entry.to_json` spells it, with `Connection.send`."""
    upserted = Upserted()

    def take(stored: list[Row]) -> None:
        if taken := [row[0] for row in stored if row[3]]:
            raise kind.key_taken(taken[0])
        upserted.ids, upserted.tokens = {row[0]: row[1] for row in stored}, sum(row[2] for row in stored)

    given = {"collection": catalog.id, "analyzer": catalog.analyzer, "rows": f"[{','.join(rows)}]", "count": len(rows)}
    connection.send(Statement(_upsert_sql(kind, replace), given | {"ttl": ttl}), take)
    return upserted
