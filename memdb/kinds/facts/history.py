"""Reading and deleting past facts, and finding what became of a statement."""

import json
from datetime import UTC

from memdb.connections.connection import Connection, Row
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.filters import Filter
from memdb.engine.kind import LIVE, Kind
from memdb.kinds.facts.identity import lineage, lineage_of_key, sameness
from memdb.records import Fact

_TIMES = ("created_at", "expires_at", "replaced_at")
# SQL for what `to_past` reads of past fact or entry `e`.
PAST = "e.key, e.text, e.topic, e.metadata::text, e.sources::text, e.entities::text, " + ", ".join(
    f"e.{time} at time zone 'UTC'" for time in _TIMES
)
# SQL that holds for past fact `p` if its history has no current fact.
ENDED = """not exists (
    select from memdb.facts f where (f.collection_id, f.lineage) = (p.collection_id, p.lineage) and f.settled
    and exists (select from memdb.live_entries l where (l.collection_id, l.id) = (f.collection_id, f.entry_id) offset 0)
    offset 0)"""


def to_past(row: Row) -> Fact:
    key, text, topic, metadata, sources, entities, *moments = row[: 6 + len(_TIMES)]
    return Fact.model_validate(
        {"key": key, "text": text, "topic": topic, "metadata": json.loads(metadata)}
        | {"sources": json.loads(sources), "entities": json.loads(entities)}
        | {name: moment and moment.replace(tzinfo=UTC) for name, moment in zip(_TIMES, moments, strict=True)}
    )


def read_history(connection: Connection, address: Address, of_lineage: str) -> list[Fact]:
    """One statement, so that a fact which is being replaced shows exactly once."""
    rows = connection.rows(
        f"""select {PAST}, e.pinned from (
              select key, text, topic, metadata, sources, entities, created_at, expires_at, replaced_at, place,
                false pinned
              from memdb.past_facts where (collection_id, lineage) = ({COLLECTION_ID}, :lineage::text)
              union all
              select key, memdb.fact_text(text, topic) collate "default", topic, metadata, sources, entities,
                created_at, expires_at, null, null, pinned
              from memdb.facts k, lateral (
                select * from memdb.entries where (collection_id, id) = (k.collection_id, k.entry_id) offset 0) e
              where (k.collection_id, lineage) = ({COLLECTION_ID}, :lineage::text) and settled) e
            where {LIVE} order by e.replaced_at is null, e.created_at, e.place""",
        **address.lookup,
        lineage=of_lineage,
    )
    return [to_past(row).model_copy(update={"pinned": row[-1]}) for row in rows]


def delete_past(connection: Connection, collection: int, keys: list[str] | None, where: Filter | None) -> int:
    """Delete the past facts that no current fact would take along. Returns how many there were.

    Those are the ones named by their keys, and those that pass `where` in a history with no current fact.
    """
    chosen = (
        ENDED
        if keys is None
        else f"""(p.key = any (:keys::text[]) or (p.lineage = any (:lineages::text[]) and {ENDED})) and not exists (
                   select from memdb.live_entries l
                   where (l.collection_id, l.key) = (p.collection_id, p.key collate "C") offset 0)"""
    )
    [(deleted,)] = connection.rows(
        f"""with gone as (
              delete from memdb.past_facts p where p.collection_id = :collection::bigint and {chosen} and exists (
                select from (select p.collection_id, null::bigint id, p.key collate "C" as key, p.metadata,
                               memdb.with_topic(p.text, p.topic) as text, p.created_at, p.created_at updated_at,
                               p.expires_at) e,
                  (select p.topic, p.lineage, false pinned) k
                where {where.condition if where else LIVE})
              returning 1)
            select count(*) from gone""",
        collection=collection,
        keys=keys,
        lineages=[lineage_of_key(key) for key in keys or []],
        arguments=where and where.arguments,
    )
    return int(deleted)


def stored_form(connection: Connection, kind: Kind[Fact], address: Address, given: Fact) -> Fact:
    """What a fact that was just written became: itself, an earlier one with its text, or one in its topic's history."""
    same = sameness(given.text)
    rows = connection.rows(
        f"""select {kind.selection} from memdb.entries e {kind.join} where (e.collection_id, e.id) = (
              {COLLECTION_ID}, (select memdb.fact_with_text({COLLECTION_ID}, :sameness::text, :lineage::text)))
            and (:lineage::text is null or k.topic is not null)""",
        **address.lookup,
        sameness=same,
        lineage=None if given.topic is None else lineage(given),
    )
    if rows:
        return kind.to_record(rows[0])
    past = [fact for fact in read_history(connection, address, lineage(given)) if sameness(fact.text) == same]
    begun = [fact for fact in past if fact.created_at and given.created_at and fact.created_at <= given.created_at]
    # With none, it had expired already.
    return (begun or past or [given])[-1]


def with_exact_text(
    connection: Connection, kind: Kind[Fact], address: Address, text: str, most: int, where: Filter | None
) -> list[Fact]:
    """The newest current facts that have a topic and this text. The hash of their entries covers the topic too."""
    rows = connection.rows(
        f"""select {kind.selection} from (
              select * from memdb.facts where (collection_id, sameness) = ({COLLECTION_ID}, :sameness::text)
              and settled and topic is not null offset 0) k,
            lateral (select * from memdb.entries where (collection_id, id) = (k.collection_id, k.entry_id) offset 0) e
            where memdb.fact_text(e.text, k.topic) = :text::text and {where.condition if where else LIVE}
            order by e.created_at desc, e.key limit {most:d}""",
        **address.lookup,
        sameness=sameness(text),
        text=text,
        arguments=where and where.arguments,
    )
    return [kind.to_record(row) for row in rows]
