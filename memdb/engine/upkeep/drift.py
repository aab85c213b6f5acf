"""Each way in which what is stored beside a collection's entries can disagree with them.

`doctor` reports these and `optimize` repairs them, from this one list.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from memdb.connections.connection import Connection
from memdb.engine.kind import Kind
from memdb.engine.learning import repair as feedback
from memdb.engine.upkeep import keyword_index
from memdb.engine.upkeep.vector_index import lift_time_limits
from memdb.engine.vectors import sets

_EXPIRING = """select collection_id, id, expires_at from memdb.entries
               where collection_id = :collection::bigint and expires_at is not null"""


@dataclass(frozen=True)
class Drift:
    # Given a collection's id, a noun for what disagrees with its rows, or None. It only reads.
    find: Callable[[Connection, int], str | None]
    # The collection's lock is held exclusively.
    repair: Callable[[Connection, int], None]


def drifts(kind: Kind[Any] | None) -> Iterator[Drift]:
    """In the order of repair. A kind that this release does not know has only the shared ones."""
    if kind is not None and kind.table is not None:
        yield Drift(partial(_find_halves, kind.table), partial(_remove_halves, kind.table))
        if len(kind.searched) > 1:
            stale = _stale_texts(kind)
            yield Drift(partial(_find_stale_texts, stale), partial(_rewrite_texts, stale))
    yield Drift(lambda c, id_: None if keyword_index.agrees_with_rows(c, id_) else "BM25 index", keyword_index.rebuild)
    yield Drift(lambda c, id_: "set of vectors" if sets.has_strays(c, id_) else None, sets.remove_strays)
    yield Drift(_find_expiries, _list_expiries)
    yield Drift(feedback.find_drift, feedback.repair)
    if kind is not None:
        yield Drift(kind.hooks.drift, kind.hooks.repair)


def prepare_to_read_whole(connection: Connection) -> None:
    """Settings for a transaction that reads a whole collection, however long that takes, in bounded memory."""
    lift_time_limits(connection)
    # Hash aggregation would build the arrays of all slices of metadata at once.
    connection.rows("select 1 from memdb.set_local('enable_hashagg', 'off') a, memdb.set_local('jit', 'off') b")


def _halves(table: str) -> list[tuple[str, str, str]]:
    """For entries and for the kind's table: its name, its id column, and a query for ids that the other lacks."""
    entries = "select id from memdb.entries where collection_id = :collection::bigint"
    rows = f"select entry_id from {table} where collection_id = :collection::bigint"
    return [("memdb.entries", "id", f"{entries} except {rows}"), (table, "entry_id", f"{rows} except {entries}")]


def _find_halves(table: str, connection: Connection, collection: int) -> str | None:
    either = " or ".join(f"exists ({ids})" for _, _, ids in _halves(table))
    return f"table {table}" if connection.rows(f"select {either}", collection=collection)[0][0] else None


def _remove_halves(table: str, connection: Connection, collection: int) -> None:
    """Deleting either half of a record deletes the record, so this finishes what a trigger would have done."""
    for name, column, ids in _halves(table):
        sql = f"delete from {name} where collection_id = :collection::bigint and {column} = any (array({ids}))"
        connection.rows(sql, collection=collection)


def _stale_texts(kind: Kind[Any]) -> str:
    """A query for the entries whose text is not their searched fields, a line each, with the text that is due."""
    lines = ", ".join(f"nullif({kind.fields[name].sql}, '')" for name in kind.searched)
    return f"""select e.id, due from memdb.entries e
               join {kind.table} k on (k.collection_id, k.entry_id) = (:collection::bigint, e.id),
               concat_ws(chr(10), {lines}) due
               where e.collection_id = :collection::bigint and e.text <> due collate "default" """


def _find_stale_texts(stale: str, connection: Connection, collection: int) -> str | None:
    [(count,)] = connection.rows(f"select count(*) from ({stale}) stale", collection=collection)
    return "searched text" if count else None


def _rewrite_texts(stale: str, connection: Connection, collection: int) -> None:
    connection.rows(
        f"""update memdb.entries edited set text = due from ({stale}) stale
            where (collection_id, edited.id) = (:collection::bigint, stale.id)""",
        collection=collection,
    )


def _find_expiries(connection: Connection, collection: int) -> str | None:
    listed = "select collection_id, entry_id, expires_at from memdb.expiries where collection_id = :collection::bigint"
    sql = f"select exists ({_EXPIRING} except {listed}) or exists ({listed} except {_EXPIRING})"
    return "list of expiry times" if connection.rows(sql, collection=collection)[0][0] else None


def _list_expiries(connection: Connection, collection: int) -> None:
    connection.rows("delete from memdb.expiries where collection_id = :collection::bigint", collection=collection)
    sql = f"insert into memdb.expiries (collection_id, entry_id, expires_at) {_EXPIRING}"
    connection.rows(sql, collection=collection)
