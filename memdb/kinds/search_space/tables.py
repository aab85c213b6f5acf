"""The tables of search spaces, and how a node maps to them."""

from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import JSON, ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from memdb.engine.kind import Kind
from memdb.engine.tables import Base, CollectionRow, KindRow, belongs_to_entry
from memdb.records import Node


class NodeRow(KindRow):
    __tablename__ = "nodes"
    __table_args__ = (belongs_to_entry(),)

    instruction: Mapped[str]
    content: Mapped[str]
    example: Mapped[Any | None] = mapped_column(JSON)
    expected_type: Mapped[str]
    value: Mapped[float]
    visits: Mapped[int]
    status: Mapped[str]


class EdgeRow(Base):
    __tablename__ = "edges"
    __table_args__ = (Index("edges_child_idx", "collection_id", "child_id", "parent_id"),)

    collection_id: Mapped[int] = mapped_column(ForeignKey(CollectionRow.id, ondelete="CASCADE"), primary_key=True)
    parent_id: Mapped[int] = mapped_column(primary_key=True)
    child_id: Mapped[int] = mapped_column(primary_key=True)


class GraphRow(Base):
    __tablename__ = "graphs"

    collection_id: Mapped[int] = mapped_column(ForeignKey(CollectionRow.id, ondelete="CASCADE"), primary_key=True)
    changed_by: Mapped[str]


class FrontierRow(Base):
    __tablename__ = "frontier"
    __table_args__ = (
        Index(
            "frontier_best_idx",
            "collection_id",
            text("value DESC"),
            "entry_id",
            postgresql_where=text("leased_until is null"),
        ),
        Index("frontier_lease_idx", "collection_id", "leased_until", postgresql_where=text("leased_until is not null")),
    )

    collection_id: Mapped[int] = mapped_column(primary_key=True)
    entry_id: Mapped[int] = mapped_column(primary_key=True)
    value: Mapped[float]
    token: Mapped[UUID | None]
    leased_until: Mapped[datetime | None]


class _NodeKind(Kind[Node]):
    """The status "claimed" is never stored: memdb.node_fields works it out from the lease."""

    def __init__(self) -> None:
        super().__init__("search_space", record=Node, table=NodeRow, searched=["instruction", "content"])
        self.join = "cross join memdb.node_fields(e.collection_id, e.id) k"

    def columns_of(self, record: Node) -> dict[str, Any]:
        return super().columns_of(record) | {"status": "open" if record.status == "claimed" else record.status}


NODES = _NodeKind()
