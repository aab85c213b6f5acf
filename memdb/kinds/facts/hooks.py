"""Applying the rules of facts to each write, and carrying histories through an export."""

import itertools
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from memdb.connections.connection import Connection, Row
from memdb.engine import values
from memdb.engine.catalog import COLLECTIONS_BELOW, Catalog, Scope
from memdb.engine.hooks import Attached, Attachment, Hooks
from memdb.engine.kind import LIVE
from memdb.engine.reads import ENTRIES_BY_KEY
from memdb.formats.rows import MAX_LINE_CHARACTERS
from memdb.kinds.facts import settling
from memdb.kinds.facts.history import ENDED, PAST, to_past
from memdb.kinds.facts.identity import folded_topic, lineage_of_key, sameness

_FACT = "lateral (select * from memdb.facts where (collection_id, entry_id) = (:collection::bigint, e.id) offset 0) k"


class _Past(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str
    text: str
    topic: str | None = None
    created_at: AwareDatetime
    # Format 2 has none: there, each fact lasted until the next began.
    replaced_at: AwareDatetime | None = None
    expires_at: AwareDatetime | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    sources: list[str] = Field(default_factory=list)
    entities: list[str] = Field(default_factory=list)


class _Ended(BaseModel):
    """A history with no current fact. If it has no topic, `led_to` is the key that its current fact had."""

    model_config = ConfigDict(extra="forbid")

    led_to: str = ""
    history: list[_Past] = Field(min_length=1)


class _History(Attachment):
    confirmed_at: AwareDatetime | None = None
    history: list[_Past] = Field(default_factory=list)
    ended: list[_Ended] = Field(default_factory=list)
    extracted: list[str] = Field(default_factory=list)


class FactHooks(Hooks):
    attachment = _History

    def before_write(self, connection: Connection, collection: int, rows: list[str], *, replace: bool) -> None:
        given = [json.loads(row) for row in rows]
        if (locked := settling.lock_facts(connection, collection, given)) and replace:
            settling.prepare_corrections(connection, collection, locked, given)

    def after_write(self, connection: Connection, collection: int, ids: list[int]) -> None:
        if grown := settling.settle(connection, collection, ids):
            settling.check_sizes(connection, collection, grown)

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
        stated = connection.rows(
            f"""select wanted.key, confirmed_at at time zone 'UTC' from {ENTRIES_BY_KEY}, {_FACT}
                where confirmed_at is not null""",
            collection=collection,
            keys=keys,
        )
        past = connection.rows(
            f"""select {PAST}, led_to from (select wanted.key led_to, lineage from {ENTRIES_BY_KEY}, {_FACT}) f,
                  lateral (select * from memdb.past_facts
                           where (collection_id, lineage) = (:collection::bigint, f.lineage) offset 0) e
                where {LIVE} order by led_to collate "C", e.created_at, e.place""",
            collection=collection,
            keys=keys,
        )
        histories = _histories(past)
        return {key: {"confirmed_at": at.replace(tzinfo=UTC), "history": histories.get(key, [])} for key, at in stated}

    def export_rest(self, connection: Connection, collection: int, last: dict[str, Any]) -> dict[str, Any]:
        past = connection.rows(
            f"""select {PAST}, lineage from (
                  select * from memdb.past_facts p where collection_id = :collection::bigint and {ENDED}) e
                where {LIVE} order by lineage, e.created_at, e.place""",
            collection=collection,
        )
        ended = [
            _Ended(history=history, led_to="" if history[0].topic else lineage.removeprefix(lineage_of_key("")))
            for lineage, history in _histories(past).items()
        ]
        sql = "select digest from memdb.extracted where collection_id = :collection::bigint order by 1"
        return last | {"ended": ended, "extracted": [row[0] for row in connection.rows(sql, collection=collection)]}

    def after_restored_batch(self, connection: Connection, collection: int, ids: list[int]) -> None:
        """Which fact is current depends on when each was last stated, which only `after_restore` is told."""

    def after_restore(self, connection: Connection, catalog: Catalog, attached: Attached) -> None:
        collection = catalog.id
        for key, carried in attached:
            _restore_fact(connection, collection, key or "", carried)
            for ended in carried.ended:
                _follow(connection, collection, _restore_history(connection, collection, ended.led_to, ended.history))
            if carried.extracted:
                mark_extracted(connection, collection, [values.clean_key(digest) for digest in carried.extracted])
        # In format 2, facts with no topic have no attachment.
        sql = "select entry_id from memdb.facts where collection_id = :collection::bigint and not settled order by 1"
        settling.settle(connection, collection, [id_ for (id_,) in connection.rows(sql, collection=collection)])


def _histories(rows: Iterable[Row]) -> dict[str, list[_Past]]:
    """The past facts, by the last column."""
    return {
        name: [_Past(**to_past(row).model_dump(include=set(_Past.model_fields))) for row in group]
        for name, group in itertools.groupby(rows, lambda row: row[-1])
    }


def _restore_fact(connection: Connection, collection: int, key: str, carried: _History) -> None:
    written = connection.rows(
        """update memdb.facts set confirmed_at = greatest(confirmed_at, :confirmed_at::timestamptz)
           where collection_id = :collection::bigint and not settled and entry_id = (
             select id from memdb.entries where (collection_id, key) = (:collection::bigint, :key::text))
           returning entry_id""",
        collection=collection,
        key=key,
        confirmed_at=carried.confirmed_at,
    )
    lineage = None
    if carried.history:
        [(began,)] = connection.rows(
            """select max(created_at) at time zone 'UTC' from memdb.entries
               where (collection_id, key) = (:collection::bigint, :key::text)""",
            collection=collection,
            key=key,
        )
        lineage = _restore_history(connection, collection, key, carried.history, began and began.replace(tzinfo=UTC))
    if written:
        settling.settle(connection, collection, [written[0][0]])
    if lineage is not None:
        _follow(connection, collection, lineage)


def _restore_history(
    connection: Connection, collection: int, led_to: str, history: list[_Past], until: datetime | None = None
) -> str:
    """`until` is when the current fact began. Returns the history's lineage."""
    topic = history[0].topic
    lineage = lineage_of_key(values.clean_key(led_to)) if topic is None else folded_topic(topic)
    rows = [
        {
            "key": values.clean_key(fact.key),
            "text": values.clean_text(fact.text, "text"),
            "topic": fact.topic and values.clean_key(fact.topic, "topic"),
            "sameness": sameness(fact.text),
            "metadata": values.clean_json(fact.metadata, "metadata", MAX_LINE_CHARACTERS),
            "sources": values.clean_json(fact.sources, "sources", MAX_LINE_CHARACTERS),
            "entities": values.clean_json(fact.entities, "entities", MAX_LINE_CHARACTERS),
            "created_at": fact.created_at,
            "replaced_at": fact.replaced_at or end,
            "expires_at": fact.expires_at,
        }
        for fact, end in zip(history, [*(fact.created_at for fact in history[1:]), until], strict=True)
    ]
    connection.rows(
        "select 1 from memdb.restore_history(:collection::bigint, :lineage::text, :history::json)",
        collection=collection,
        lineage=lineage,
        history=values.to_json(rows),
    )
    return lineage


def _follow(connection: Connection, collection: int, lineage: str) -> None:
    sql = "select 1 from memdb.follow_history(:collection::bigint, :lineage::text)"
    connection.rows(sql, collection=collection, lineage=lineage)


def mark_extracted(connection: Connection, collection: int, digests: list[str]) -> int:
    """Returns how many were not marked before."""
    marked = connection.rows(
        """insert into memdb.extracted (collection_id, digest)
           select :collection::bigint, unnest(:digests::text[]) order by 2 on conflict do nothing returning 1""",
        collection=collection,
        digests=digests,
    )
    return len(marked)
