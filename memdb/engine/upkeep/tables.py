"""The tables that record upkeep which is still to do. Their SQL is in engine/sql."""

from datetime import datetime

from sqlalchemy import ARRAY, ForeignKey, Integer, LargeBinary, Text
from sqlalchemy.orm import Mapped, mapped_column

from memdb.engine.tables import AnchorRow, Base


class UnmergedRow(Base):
    __tablename__ = "unmerged"

    collection_id: Mapped[int] = mapped_column(
        ForeignKey(AnchorRow.collection_id, ondelete="CASCADE"), primary_key=True
    )
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=True)
    lexemes: Mapped[list[str]] = mapped_column(ARRAY(Text))
    not_before: Mapped[datetime | None]


class LoadRow(Base):
    __tablename__ = "loads"

    collection_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    after_id: Mapped[int]


class VectorTableRow(Base):
    __tablename__ = "vector_tables"

    collection_id: Mapped[int] = mapped_column(primary_key=True)
    table_name: Mapped[str] = mapped_column(primary_key=True)
    set_id: Mapped[int]
    crowds: Mapped[list[bytes] | None] = mapped_column(ARRAY(LargeBinary))
    tried_at: Mapped[datetime | None]
    effort: Mapped[int | None] = mapped_column(Integer)
    measured_rows: Mapped[int | None]
