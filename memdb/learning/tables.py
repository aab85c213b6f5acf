from datetime import datetime

from sqlalchemy import Index, Integer
from sqlalchemy.orm import Mapped, mapped_column

from memdb.engine.tables import Base, ExactText


class UnlearnedRow(Base):
    __tablename__ = "unlearned"

    collection_id: Mapped[int] = mapped_column(primary_key=True)
    session: Mapped[str] = mapped_column(ExactText, primary_key=True)
    entry_id: Mapped[int] = mapped_column(primary_key=True)
    text_hash: Mapped[bytes]
    dated_at: Mapped[datetime]
    marked_at: Mapped[datetime]


class LeaseRow(Base):
    __tablename__ = "learning_leases"

    collection_id: Mapped[int] = mapped_column(primary_key=True)
    session: Mapped[str] = mapped_column(ExactText, primary_key=True)
    holder: Mapped[str | None]
    leased_until: Mapped[datetime | None]
    failures: Mapped[int] = mapped_column(Integer, server_default="0")
    strikes: Mapped[int] = mapped_column(Integer, server_default="0")
    failed_at: Mapped[datetime | None]
    error: Mapped[str | None]


class VisitRow(Base):
    __tablename__ = "learning_visits"
    __table_args__ = (Index("learning_visits_time_idx", "visited_at"),)

    collection_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    visited_at: Mapped[datetime]
