"""The tables of feedback."""

from datetime import datetime
from typing import Any

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import ARRAY, BigInteger, ForeignKeyConstraint, Index, Integer, text
from sqlalchemy.orm import Mapped, mapped_column

from memdb.engine.tables import Base, belongs_to_entry


class FeedbackRow(Base):
    __tablename__ = "feedback"
    __table_args__ = (
        belongs_to_entry(),
        Index(
            "feedback_taught_idx", "collection_id", "set_id", "taught_at", postgresql_where=text("set_id is not null")
        ),
    )

    collection_id: Mapped[int] = mapped_column(primary_key=True)
    entry_id: Mapped[int] = mapped_column(primary_key=True)
    helped: Mapped[int]
    failed: Mapped[int]
    used_at: Mapped[datetime]
    taught_at: Mapped[datetime | None]
    set_id: Mapped[int | None]
    queries: Mapped[int] = mapped_column(Integer, server_default="0")
    mean: Mapped[Any | None] = mapped_column(HALFVEC())


def _belongs_to_feedback() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["collection_id", "entry_id"], [FeedbackRow.collection_id, FeedbackRow.entry_id], ondelete="CASCADE"
    )


class KeptQueryRow(Base):
    __tablename__ = "kept_queries"
    __table_args__ = (_belongs_to_feedback(),)

    collection_id: Mapped[int] = mapped_column(primary_key=True)
    entry_id: Mapped[int] = mapped_column(primary_key=True)
    kept_at: Mapped[datetime]
    set_id: Mapped[int | None]
    text_hash: Mapped[bytes] = mapped_column(primary_key=True)
    words: Mapped[list[int]] = mapped_column(ARRAY(BigInteger))
    embedding: Mapped[Any | None] = mapped_column(HALFVEC())
    text: Mapped[str]


class TaughtWordRow(Base):
    __tablename__ = "taught_words"
    __table_args__ = (
        _belongs_to_feedback(),
        Index("taught_words_word_idx", "word", postgresql_include=["collection_id", "entry_id", "queries"]),
    )

    collection_id: Mapped[int] = mapped_column(primary_key=True)
    entry_id: Mapped[int] = mapped_column(primary_key=True)
    word: Mapped[int] = mapped_column(primary_key=True)
    queries: Mapped[int] = mapped_column(Integer)
