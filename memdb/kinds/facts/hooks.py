"""Applying the rules of facts after each write, and carrying histories through an export."""

from typing import Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from memdb.connections.connection import Connection
from memdb.engine import values
from memdb.engine.catalog import COLLECTIONS_BELOW, Catalog, Scope
from memdb.engine.hooks import Attached, Attachment, Hooks
from memdb.engine.reads import ENTRIES_BY_KEY
from memdb.kinds.facts.history import sameness
from memdb.settings import MAX_TEXT_BYTES


class _Past(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str
    text: str
    topic: str
    created_at: AwareDatetime
    expires_at: AwareDatetime | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    sources: list[str] = Field(default_factory=list)


class _History(Attachment):
    confirmed_at: AwareDatetime | None = None
    history: list[_Past] = Field(default_factory=list)
    extracted: list[str] = Field(default_factory=list)


class FactHooks(Hooks):
    attachment = _History

    def after_write(self, connection: Connection, collection: int, ids: list[int]) -> None:
        connection.rows(
            "select 1 from memdb.settle_facts(:collection::bigint, :ids::bigint[])", collection=collection, ids=ids
        )

    def sweep(self, connection: Connection, scope: Scope) -> int:
        [(swept,)] = connection.rows(
            f"""with gone as (
                 delete from memdb.past_facts where collection_id = any ({COLLECTIONS_BELOW})
                 and expires_at <= statement_timestamp() returning 1)
               select count(*) from gone""",
            scope=list(scope),
        )
        return int(swept)

    def export(self, connection: Connection, collection: int, keys: list[str]) -> dict[str, dict[str, Any]]:
        rows = connection.rows(
            f"""select wanted.key, json_build_object('confirmed_at', {_utc("confirmed_at")}, 'history', array(
                  select json_build_object('key', key, 'text', text, 'topic', topic, 'metadata', metadata,
                    'sources', sources, 'created_at', {_utc("created_at")}, 'expires_at', {_utc("expires_at")})
                  from memdb.past_facts where (collection_id, topic) = (:collection::bigint, f.topic)
                  and (expires_at is null or expires_at > statement_timestamp()) order by created_at, place))::text
                from {ENTRIES_BY_KEY}, lateral (
                  select topic, confirmed_at from memdb.facts
                  where (collection_id, entry_id) = (:collection::bigint, e.id) and topic is not null offset 0) f""",
            collection=collection,
            keys=keys,
        )
        return {key: dict(_History.model_validate_json(spelt)) for key, spelt in rows}

    def export_rest(self, connection: Connection, collection: int, last: dict[str, Any]) -> dict[str, Any]:
        sql = "select digest from memdb.extracted where collection_id = :collection::bigint order by 1"
        return last | {"extracted": [digest for (digest,) in connection.rows(sql, collection=collection)]}

    def after_restored_batch(self, connection: Connection, collection: int, ids: list[int]) -> None:
        """Which fact is current depends on when each was last stated, which only `after_restore` is told."""

    def after_restore(self, connection: Connection, catalog: Catalog, attached: Attached) -> None:
        for key, carried in attached:
            written = connection.rows(
                """update memdb.facts set confirmed_at = greatest(confirmed_at, :confirmed_at::timestamptz)
                   where collection_id = :collection::bigint and not settled and entry_id = (
                     select id from memdb.entries where (collection_id, key) = (:collection::bigint, :key::text))
                   returning entry_id""",
                collection=catalog.id,
                key=key,
                confirmed_at=carried.confirmed_at,
            )
            if written:
                self.after_write(connection, catalog.id, [written[0][0]])
            if carried.history:
                _restore_history(connection, catalog.id, carried.history)
            if carried.extracted:
                mark_extracted(connection, catalog.id, [values.clean_key(digest) for digest in carried.extracted])
        # Facts with no topic have no attachment.
        sql = "select entry_id from memdb.facts where collection_id = :collection::bigint and not settled order by 1"
        self.after_write(connection, catalog.id, [id_ for (id_,) in connection.rows(sql, collection=catalog.id)])


def _restore_history(connection: Connection, collection: int, history: list[_Past]) -> None:
    past = [fact.model_dump(mode="json") | {"sameness": sameness(fact.text)} for fact in history]
    rows = [values.clean_json(fact, "history", MAX_TEXT_BYTES) | {"collection_id": collection} for fact in past]
    # A history is kept only under a current fact, which `skip` may have left out.
    connection.rows(
        """select count(memdb.keep_past(p)) from jsonb_populate_recordset(null::memdb.past_facts, :past::jsonb) p
           where exists (
             select from memdb.facts where (collection_id, topic) = (p.collection_id, p.topic) and settled)""",
        collection=collection,
        past=values.to_json(rows),
    )
    sql = "select 1 from memdb.follow_history(:collection::bigint, :topic::text)"
    connection.rows(sql, collection=collection, topic=rows[0]["topic"])


def mark_extracted(connection: Connection, collection: int, digests: list[str]) -> int:
    """Returns how many were not marked before."""
    marked = connection.rows(
        """insert into memdb.extracted (collection_id, digest)
           select :collection::bigint, unnest(:digests::text[]) order by 2 on conflict do nothing returning 1""",
        collection=collection,
        digests=digests,
    )
    return len(marked)


def _utc(column: str) -> str:
    """SQL for a time as JSON spells it in UTC, whatever the session's zone."""
    return f"(to_json({column} at time zone 'UTC') #>> '{{}}') || 'Z'"
