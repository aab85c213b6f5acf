"""Changing a search space's edges and rewards. The caller holds the collection's lock alone."""

import graphlib
import itertools
from collections.abc import Iterable

from memdb.connections.connection import Connection
from memdb.engine.values import clean_key
from memdb.errors import CycleError, NotFoundError

_LINK_BATCH = 5000


def unknown_node(key: str) -> NotFoundError:
    return NotFoundError(f"The search space has no node with key {key!r}. Add it first, or check the space's name.")


def _cycle(parent: str, child: str) -> CycleError:
    return CycleError(
        f"Linking {parent!r} to {child!r} would make {child!r} its own ancestor. "
        "Leave the link out, or give the repeated state a key of its own."
    )


def node_ids(connection: Connection, collection: int, keys: list[str]) -> list[int]:
    """The id of each key. An unknown one is an error."""
    [(ids,)] = connection.rows(
        "select memdb.node_ids(:collection::bigint, :keys::text[])", collection=collection, keys=keys
    )
    if None in ids:
        raise unknown_node(keys[ids.index(None)])
    return list(ids)


def link(connection: Connection, collection: int, parent: str, children: list[str]) -> None:
    parent_id, *child_ids = node_ids(connection, collection, [parent, *children])
    [(culprit,)] = connection.rows(
        "select memdb.link(:collection::bigint, :parent::bigint, :children::bigint[])",
        collection=collection,
        parent=parent_id,
        children=child_ids,
    )
    if culprit is not None:
        raise _cycle(parent, children[culprit - 1])


def link_many(connection: Connection, collection_id: int, pairs_of_keys: Iterable[tuple[str, str]]) -> None:
    """Link each (parent, child). The whole space is checked for cycles once, so pass all pairs in one call."""
    pairs = iter(pairs_of_keys)
    with connection.atomic():
        while keys := [clean_key(key) for pair in itertools.islice(pairs, _LINK_BATCH) for key in pair]:
            ids = node_ids(connection, collection_id, keys)
            connection.rows(
                "select 1 from memdb.add_edges(:collection::bigint, :parents::bigint[], :children::bigint[])",
                collection=collection_id,
                parents=ids[::2],
                children=ids[1::2],
            )
        _refuse_cycles(connection, collection_id)


def _refuse_cycles(connection: Connection, collection: int) -> None:
    sql = "select child_id, array_agg(parent_id) from memdb.edges where collection_id = :collection::bigint group by 1"
    try:
        graphlib.TopologicalSorter({row[0]: row[1] for row in connection.rows(sql, collection=collection)}).prepare()
    except graphlib.CycleError as error:
        sql = "select key from memdb.entries where (collection_id, id) = (:collection::bigint, :id::bigint)"
        parent, child = (connection.rows(sql, collection=collection, id=id_)[0][0] for id_ in error.args[1][:2])
        raise _cycle(parent, child) from None


def unlink(connection: Connection, collection: int, parent: str, child: str) -> None:
    parent_id, child_id = node_ids(connection, collection, [parent, child])
    connection.rows(
        "select 1 from memdb.unlink(:collection::bigint, :parent::bigint, :child::bigint)",
        collection=collection,
        parent=parent_id,
        child=child_id,
    )


def backpropagate(connection: Connection, collection: int, node: int, reward: float) -> None:
    connection.rows(
        "select 1 from memdb.backpropagate(:collection::bigint, :node::bigint, :reward::float8)",
        collection=collection,
        node=node,
        reward=reward,
    )


def prune(connection: Connection, collection: int, key: str) -> int:
    [node] = node_ids(connection, collection, [key])
    sql = "select memdb.prune(:collection::bigint, :node::bigint)"
    return int(connection.rows(sql, collection=collection, node=node)[0][0])
