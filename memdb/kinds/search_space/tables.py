"""The tables of search spaces."""

from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import JSON, ForeignKey, Index, Integer, text
from sqlalchemy.orm import Mapped, mapped_column

from memdb.engine.tables import AnchorRow, Base, KindRow, belongs_to_entry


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
    priority: Mapped[float | None]


class EdgeRow(Base):
    __tablename__ = "edges"
    __table_args__ = (Index("edges_child_idx", "collection_id", "child_id", "parent_id"),)

    collection_id: Mapped[int] = mapped_column(
        ForeignKey(AnchorRow.collection_id, ondelete="CASCADE"), primary_key=True
    )
    parent_id: Mapped[int] = mapped_column(primary_key=True)
    child_id: Mapped[int] = mapped_column(primary_key=True)


class GraphRow(Base):
    __tablename__ = "graphs"

    collection_id: Mapped[int] = mapped_column(
        ForeignKey(AnchorRow.collection_id, ondelete="CASCADE"), primary_key=True
    )
    changed_by: Mapped[str]


class FrontierRow(Base):
    __tablename__ = "frontier"
    __table_args__ = (
        Index(
            "frontier_best_idx",
            "collection_id",
            text("COALESCE(priority, value) DESC"),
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
    priority: Mapped[float | None]
    attempts: Mapped[int] = mapped_column(Integer, server_default="0")
