"""Reading a search space's graph. Each read is one statement, and so sees the graph as it was at one moment."""

import heapq
from collections import Counter
from operator import attrgetter
from typing import Any

from memdb.connections.connection import Connection
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.errors import CycleError
from memdb.kinds.search_space.graph import unknown_node
from memdb.kinds.search_space.kind import NODES
from memdb.records import Node

_by_key = attrgetter("key")


def _nodes(connection: Connection, address: Address, keys: list[str], found: str, **parameters: Any) -> list[Node]:
    """The nodes whose ids the SQL `found` gives, in order. It may name `collection`, and `ids`, those of the keys."""
    rows = connection.rows(
        f"""select node.*, unknown from (select {COLLECTION_ID} collection offset 0) c,
              lateral (select memdb.node_ids(collection, :keys::text[]) ids offset 0) i,
              lateral (select array_position(ids, null) unknown) u
              left join memdb.node_rows(collection, case when unknown is null then {found} end) node on true
            order by place""",
        **address.lookup,
        keys=keys,
        **parameters,
    )
    if (unknown := rows[0][-1]) is not None:
        raise unknown_node(keys[unknown - 1])
    return [NODES.to_record(row) for row in rows if row[0] is not None]


def neighbours(connection: Connection, address: Address, key: str, *, down: bool) -> list[Node]:
    found = "memdb.neighbours(collection, ids[1], :down::boolean)"
    return sorted(_nodes(connection, address, [key], found, down=down), key=_by_key)


def reached(connection: Connection, address: Address, key: str, *, down: bool) -> list[Node]:
    return _nodes(connection, address, [key], "(memdb.reach(collection, ids, :down::boolean))[2:]", down=down)


def ends(connection: Connection, address: Address, *, down: bool) -> list[Node]:
    return sorted(
        _nodes(connection, address, [], "memdb.graph_ends(collection, :down::boolean)", down=down), key=_by_key
    )


def shortest_path(connection: Connection, address: Address, source: str, target: str) -> list[Node]:
    return _nodes(connection, address, [source, target], "memdb.shortest_path(collection, ids[1], ids[2])")


def best_child(connection: Connection, address: Address, key: str, exploration: float, skip: list[str]) -> Node | None:
    found = "(memdb.ranked_children(collection, ids[1], :exploration::float8, :skip::text[]))[1:1]"
    return next(iter(_nodes(connection, address, [key], found, exploration=exploration, skip=skip)), None)


def best_leaf(connection: Connection, address: Address, key: str, exploration: float, skip: list[str]) -> Node | None:
    found = "array[memdb.best_leaf(collection, ids[1], :exploration::float8, :skip::text[])]"
    return next(iter(_nodes(connection, address, [key], found, exploration=exploration, skip=skip)), None)


def whole_graph(connection: Connection, address: Address) -> list[tuple[Node, list[str]]]:
    """Each node with its children's keys. Parents come first, and then the lowest key that can."""
    rows = connection.rows(
        f"""select node.*, memdb.neighbours(collection, id, true) from (select {COLLECTION_ID} collection offset 0) c,
              memdb.node_rows(collection, array(
                select entry_id from memdb.nodes where collection_id = collection)) node""",
        **address.lookup,
    )
    by_id = {row[-3]: row for row in rows}
    parents_left = Counter(child for row in rows for child in row[-1])
    ready = sorted((row[0], id_) for id_, row in by_id.items() if not parents_left[id_])
    ordered = []
    while ready:
        row = by_id[heapq.heappop(ready)[1]]
        ordered.append((NODES.to_record(row), sorted(by_id[child][0] for child in row[-1])))
        for child in row[-1]:
            parents_left[child] -= 1
            if not parents_left[child]:
                heapq.heappush(ready, (by_id[child][0], child))
    if len(ordered) < len(rows):
        raise CycleError(f"{address} has a cycle, written to memdb.edges by plain SQL. Unlink one of its edges.")
    return ordered
