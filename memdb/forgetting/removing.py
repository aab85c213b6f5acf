"""Deleting what was traced, and all that would still hold its words."""

from collections import defaultdict
from collections.abc import Callable

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Address, lock_collection
from memdb.engine.learning import queries
from memdb.engine.upkeep import keyword_index
from memdb.engine.values import is_blank
from memdb.engine.writing.entries import delete_entries, lock_entries
from memdb.forgetting.tracing import FACTS, MESSAGES, Ids, Traced
from memdb.importing.forgotten import note_forgotten
from memdb.kinds import KINDS
from memdb.kinds.experiences.lessons import SOURCES

Task = Callable[[Provider], None]


def remove(connection: Connection, ids: Ids, traced: Traced) -> list[Task]:
    """The caller holds these collections' locks alone. Returns the tasks for after the commit."""
    keys: defaultdict[tuple[Address, bool], list[str]] = defaultdict(list)
    for each in traced.going:
        keys[each.address, each.past].append(each.key)
    tasks: list[Task] = []
    texts: list[str] = []
    for (address, past), listed in keys.items():
        if past:
            sql = "delete from memdb.past_facts where collection_id = :collection::bigint and key = any (:keys::text[])"
            connection.rows(sql, collection=ids[address], keys=listed)
        else:
            task, said = _delete_records(connection, address, ids[address], listed)
            tasks, texts = [*tasks, *filter(None, [task])], texts + said
    for address, lost in traced.lost_sources.items():
        (_uncite_facts if address.kind == FACTS else _uncite_lessons)(connection, ids[address], list(lost))
    for address, collection in ids.items():
        _drop_queries(connection, address, collection, texts)
    emptied = list({ids[address] for address, _ in keys})
    connection.rows("select 1 from memdb.purge_idle_vectors(:emptied::bigint[])", emptied=emptied)
    return tasks


def _delete_records(
    connection: Connection, address: Address, collection: int, keys: list[str]
) -> tuple[Task | None, list[str]]:
    """Expired ones too. Returns the kind's task, and the texts as queries would keep them."""
    rows = connection.rows(
        """select id, text, tsvector_to_array(lexemes) || array(
                  select unnest(tsvector_to_array(l.lexemes)) from memdb.later_lexemes l
                  where (l.collection_id, l.entry_id) = (e.collection_id, e.id)), key, jsonb_exists(metadata, 'source')
           from memdb.entries e where collection_id = :collection::bigint and key = any (:keys::text[])
           order by key for update""",
        collection=collection,
        keys=keys,
    )
    entries = [row[0] for row in rows]
    task = KINDS[address.kind].kind.hooks.before_change(connection, collection, entries)
    if address.kind == FACTS:
        # The trigger leaves the history of a fact that has expired.
        connection.rows(
            """delete from memdb.past_facts where collection_id = :collection::bigint and lineage = any (array(
                 select lineage from memdb.facts
                 where collection_id = :collection::bigint and entry_id = any (:ids::bigint[])))""",
            collection=collection,
            ids=entries,
        )
    delete_entries(connection, collection, entries)
    if address.kind in (FACTS, MESSAGES) and (imported := [key for *_, key, has_source in rows if has_source]):
        note_forgotten(connection, collection, imported)
    # BM25's statistics would keep a word whose several rows add up to zero.
    sql = "select 1 from memdb.merge_counts(:collection::bigint, :lexemes::text[])"
    connection.rows(sql, collection=collection, lexemes=list({word for row in rows for word in row[2]}))
    if connection.rows("select 1 where memdb.has_unmerged(:collection::bigint)", collection=collection):
        keyword_index.merge_counts(connection, collection)
    return task, [queries.kept_form(row[1]) for row in rows if not is_blank(row[1])]


def _uncite_facts(connection: Connection, collection: int, keys: list[str]) -> None:
    for table in ("facts", "past_facts"):
        connection.rows(
            f"""update memdb.{table} set sources = (sources::jsonb - :keys::text[])::json
                where collection_id = :collection::bigint and jsonb_exists_any(sources::jsonb, :keys::text[])""",
            collection=collection,
            keys=keys,
        )


def _uncite_lessons(connection: Connection, collection: int, keys: list[str]) -> None:
    connection.rows(
        f"""update memdb.entries
            set metadata = jsonb_set(metadata, '{{{SOURCES}}}', (metadata -> '{SOURCES}') - :keys::text[])
            where collection_id = :collection::bigint and id = any (array(
              select entry_id from memdb.experiences
              where collection_id = :collection::bigint and exp_type = 'insight'))
            and jsonb_typeof(metadata -> '{SOURCES}') = 'array'
            and jsonb_exists_any(metadata -> '{SOURCES}', :keys::text[])""",
        collection=collection,
        keys=keys,
    )


def _drop_queries(connection: Connection, address: Address, collection: int, texts: list[str]) -> None:
    """A message or a request is often the very query that `feedback` kept for another record."""
    keeping = connection.rows(
        """select text, array_agg((select key from memdb.entries
                                   where (collection_id, id) = (q.collection_id, q.entry_id)))
           from memdb.kept_queries q where collection_id = :collection::bigint and text = any (:texts::text[])
           group by text""",
        collection=collection,
        texts=texts,
    )
    if keeping and lock_collection(connection, address, exclusive=False):
        for text, keys in keeping:
            queries.drop(connection, collection, lock_entries(connection, collection, keys, None), text)
