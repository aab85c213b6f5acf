"""How a node maps to its table."""

from typing import Any

from memdb.engine.kind import Kind
from memdb.kinds.search_space.hooks import GraphHooks
from memdb.kinds.search_space.tables import NodeRow
from memdb.records import Node


class _NodeKind(Kind[Node]):
    """The status "claimed" is never stored: memdb.node_columns works it out from the lease."""

    def __init__(self) -> None:
        # One writer at a time rules out cycles, lost updates and deadlocks. It costs little: every reward updates
        # the root's row anyway, embedding is done before the lock is taken, and claims do not take it.
        super().__init__(
            "search_space",
            since="0002",
            record=Node,
            table=NodeRow,
            searched=["instruction", "content"],
            single_writer=True,
            expires=False,
            hooks=GraphHooks(),
        )
        self.join = "cross join memdb.node_columns(e.collection_id, e.id) k"

    def columns_of(self, record: Node) -> dict[str, Any]:
        return super().columns_of(record) | {"status": "open" if record.status == "claimed" else record.status}


NODES = _NodeKind()
