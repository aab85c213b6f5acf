"""The tables of knowledge bases."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, Integer, literal_column
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Mapped, mapped_column

from memdb.engine.tables import INDEXED_PREFIX, AnchorRow, Base, KindRow, belongs_to_entry


class PassageRow(KindRow):
    __tablename__ = "passages"
    __table_args__ = (
        belongs_to_entry(),
        Index("passages_source_idx", "collection_id", literal_column(f'"left"(source, {INDEXED_PREFIX})')),
    )

    text: Mapped[str]
    source: Mapped[str]
    page: Mapped[int | None]
    heading: Mapped[str]


class DocumentRow(Base):
    __tablename__ = "documents"

    collection_id: Mapped[int] = mapped_column(
        ForeignKey(AnchorRow.collection_id, ondelete="CASCADE"), primary_key=True
    )
    source_hash: Mapped[bytes] = mapped_column(primary_key=True)
    source: Mapped[str]
    content_hash: Mapped[str]
    metadata_: Mapped[dict[str, Any]] = mapped_column("metadata", JSONB)
    is_file: Mapped[bool]
    root: Mapped[str | None]
    encoding: Mapped[str | None]
    embedder: Mapped[str | None]
    pages_without_text: Mapped[list[int]] = mapped_column(ARRAY(Integer))
    passages_hash: Mapped[str | None]
    created_at: Mapped[datetime]
    updated_at: Mapped[datetime]
    reading: Mapped[dict[str, Any] | None] = mapped_column(JSONB)
