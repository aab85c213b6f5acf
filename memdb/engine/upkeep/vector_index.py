"""When a set of vectors gets its own table and HNSW index. engine/sql/40_vector_index.sql does the work."""

import logging
import time
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from memdb.concurrency.cancellation import pause
from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.vectors import sets
from memdb.errors import MemdbError

logger = logging.getLogger("memdb")

# How often a caller who asked for the index queues for the collection's lock. Writers go on between two tries.
_TRIES, _PAUSE_SECONDS = 4, 0.5
# After a build fails, adds leave the set alone for this long instead of each paying for another try.
_REST_SECONDS = 60

ON_SUBSCRIBERS = (
    "After optimize, create the new table memdb.vectors_* on each subscriber from `pg_dump --schema-only`, and run: "
    "ALTER SUBSCRIPTION name REFRESH PUBLICATION; Until then the subscription stops."
)


class Build(NamedTuple):
    # Whether a built index waits for an open transaction to end.
    waiting: bool
    published: bool


@dataclass
class _Memory:
    """What one pool remembers of vector sets, by id."""

    left_waiting: set[int] = field(default_factory=set)
    warned_of: set[int] = field(default_factory=set)
    rests_until: dict[int, float] = field(default_factory=dict)


_memories: WeakKeyDictionary[Provider, _Memory] = WeakKeyDictionary()


def _memory(provider: Provider) -> _Memory:
    return _memories.setdefault(provider, _Memory())


def left_waiting(provider: Provider, vector_set: int) -> bool:
    """Whether this pool last saw the set with a built index that was not in use yet."""
    return vector_set in _memory(provider).left_waiting


def read_build(connection: Connection, collection: int, vector_set: int) -> Build:
    [row] = connection.rows(
        """select exists (select from memdb.vector_tables where tried_at is not null
                          and (collection_id, set_id) = (:collection::bigint, :vector_set::bigint)),
             memdb.vectors_published()""",
        collection=collection,
        vector_set=vector_set,
    )
    return Build(*row)


def lift_time_limits(connection: Connection) -> None:
    """For the rest of this transaction. A role's limits are meant for queries, and upkeep reads whole collections."""
    connection.rows("""
        select count(memdb.set_local(name, '0')) from unnest('{statement_timeout,transaction_timeout}'::text[]) name
        where current_setting(name, true) <> '0'""")


def advance(provider: Provider, collection: int, vector_set: int, *, may_build: bool) -> bool:
    """What follows an add: one try, which waits for no other builder. Returns whether a new index came into use."""
    memory = _memory(provider)
    if time.monotonic() < memory.rests_until.get(vector_set, 0):
        return False
    state = _read(provider, collection, vector_set)
    if not state.waiting and (state.published or not may_build):
        due = partial(_is_due, collection, vector_set)
        if vector_set not in memory.warned_of and provider.read(due, primary=True):
            memory.warned_of.add(vector_set)
            reason = "logical replication publishes it" if state.published else "that would make a small add slow"
            logger.warning("A collection needs a vector index. It is not built, since %s. Run `memdb doctor`.", reason)
        return False
    try:
        switched = provider.write(partial(_index, collection, vector_set, False))
    except MemdbError:
        memory.rests_until[vector_set] = time.monotonic() + _REST_SECONDS
        raise
    _read(provider, collection, vector_set)
    return switched


def build(provider: Provider, collection: int, vector_set: int) -> None:
    """Build the index if the set needs one, and bring it into use unless an open transaction holds the collection."""
    for attempt in range(_TRIES):
        pause(_PAUSE_SECONDS if attempt else 0)
        switched = provider.write(partial(_index, collection, vector_set, True))
        state = _read(provider, collection, vector_set)
        if not state.waiting:
            break
    if state.published and (switched or state.waiting):
        logger.warning("Logical replication publishes memdb's tables, and there is a new one. %s", ON_SUBSCRIBERS)
    if state.waiting:
        logger.warning(
            "A vector index is built and kept, but an open transaction holds its collection. `memdb doctor` names it. "
            "When it has ended, optimize() brings the index into use."
        )


def build_unless_published(provider: Provider, collection: int, vector_set: int) -> None:
    if not _read(provider, collection, vector_set).published:
        build(provider, collection, vector_set)


def _read(provider: Provider, collection: int, vector_set: int) -> Build:
    state = provider.read(lambda connection: read_build(connection, collection, vector_set), primary=True)
    remembered = _memory(provider).left_waiting
    (remembered.add if state.waiting else remembered.discard)(vector_set)
    return state


def _is_due(collection: int, vector_set: int, connection: Connection) -> bool:
    sql = """select 1 from memdb.vector_sets v where (collection_id, id) = (:collection::bigint, :vector_set::bigint)
             and table_name is null and memdb.needs_index(row(v.*), :from_rows::int)"""
    return bool(connection.rows(sql, collection=collection, vector_set=vector_set, from_rows=sets.INDEX_FROM_ROWS))


def _index(collection: int, vector_set: int, wait: bool, connection: Connection) -> bool:
    lift_time_limits(connection)
    [(switched,)] = connection.rows(
        "select memdb.index_vectors(:collection::bigint, :vector_set::bigint, :from_rows::int, :wait::boolean)",
        collection=collection,
        vector_set=vector_set,
        from_rows=sets.INDEX_FROM_ROWS,
        wait=wait,
    )
    return bool(switched)
