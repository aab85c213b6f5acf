"""Writing what an LLM's reply asks for, provided that what the LLM read still stands."""

from collections.abc import Callable, Iterable

from memdb.connections.connection import Connection
from memdb.engine import values
from memdb.engine.catalog import Scope, read_catalogs
from memdb.engine.reads import records_by_id
from memdb.engine.reference import Reference
from memdb.engine.writing.changes import checked_changes
from memdb.engine.writing.entries import lock_entries, update_entries
from memdb.errors import ConflictError
from memdb.kinds.facts import history, settling
from memdb.kinds.facts.extraction import Plan
from memdb.kinds.facts.identity import lineage
from memdb.records import Fact

# For each collection's id, the hash of the text under each of some keys.
Sources = dict[int, dict[str, bytes]]


def stored_sources(connection: Connection, scope: Scope, keys: Iterable[str]) -> Sources:
    """Which of the messages are stored in the scope."""
    listed, catalogs = [key for key in keys if key], read_catalogs(connection, scope)
    return {c.id: _hashes(connection, c.id, listed) for address, c in catalogs.items() if address.kind == "messages"}


def check_sources(connection: Connection, sources: Sources) -> None:
    if any(found and _hashes(connection, id_, list(found), lock=True) != found for id_, found in sources.items()):
        raise ConflictError(
            "A message was deleted or changed while the LLM was reading it. Nothing was written. "
            "Run extract again, with the messages as they are now."
        )


def _hashes(connection: Connection, collection: int, keys: list[str], *, lock: bool = False) -> dict[str, bytes]:
    """The lock keeps a message from being deleted between this check and the commit of the facts drawn from it."""
    rows = connection.rows(
        f"""select key, text_hash from memdb.entries where collection_id = :collection::bigint
            and key = any (:keys::text[]) order by key {"for key share" if lock else ""}""",
        collection=collection,
        keys=keys,
    )
    return {key: bytes(text_hash) for key, text_hash in rows}


def apply_plan(
    connection: Connection, ref: Reference[Fact], collection: int, plan: Plan, write_stated: Callable[[], int]
) -> list[Fact]:
    """Returns the stated facts, as they are stored."""
    kind = ref.kind
    rows = [{"key": fact.key} | kind.columns_of(fact) for fact in (*plan.affected, *plan.stated)]
    locked = records_by_id(connection, kind, collection, settling.lock_facts(connection, collection, rows))
    ids = {fact.key: id_ for id_, fact in locked.items()}
    for shown in plan.affected:
        if shown.key not in ids or kind.text_of(locked[ids[shown.key]]) != kind.text_of(shown):
            raise ConflictError("A fact changed while the LLM was reading it. Nothing was written. Run extract again.")

    # A fact with a topic is replaced by the rules of its topic. One without is retired here, unless its text stays.
    texts = {row["sameness"] for row in rows[len(plan.affected) :]}
    retired = [
        (old, new) for old, new in plan.replaced if old.topic is None and kind.columns_of(old)["sameness"] not in texts
    ]
    for old, replaced_at in [
        *((old, None) for old in plan.retracted),
        *((old, new.created_at) for old, new in retired),
    ]:
        connection.rows(
            "select 1 from memdb.retire_fact(:collection::bigint, :entry::bigint, :replaced_at::timestamptz)",
            collection=collection,
            entry=ids[old.key],
            replaced_at=replaced_at,
        )
    write_stated()
    _keep_expiries(connection, collection, locked)
    for old, new in retired:
        heir = history.stored_form(connection, kind, ref.address, new).key
        connection.rows(
            "select 1 from memdb.hand_over_history(:collection::bigint, :lineage::text, :heir::text)",
            collection=collection,
            lineage=lineage(old),
            heir=heir,
        )
        if locked[ids[old.key]].pinned:
            pinning = checked_changes(kind, {"pinned": True}, None)
            update_entries(connection, kind, collection, lock_entries(connection, collection, [heir], None), pinning)
    return [history.stored_form(connection, kind, ref.address, fact) for fact in plan.stated]


def _keep_expiries(connection: Connection, collection: int, before: dict[int, Fact]) -> None:
    """A fact that the LLM states again without an expiry keeps the one that it had."""
    if expiring := [{"id": id_, "at": fact.expires_at} for id_, fact in before.items() if fact.expires_at]:
        connection.rows(
            """update memdb.entries e set expires_at = kept.at
               from json_to_recordset(:expiring::json) kept(id bigint, at timestamptz)
               where (e.collection_id, e.id) = (:collection::bigint, kept.id) and e.id = any (:ids::bigint[])
               and e.expires_at is null""",
            collection=collection,
            expiring=values.to_json(expiring),
            ids=list(before),
        )
