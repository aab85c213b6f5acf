from datetime import datetime
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, Integer, literal_column, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from memdb.engine.tables import AnchorRow, Base, ExactText, KindRow, belongs_to_entry

_NO_NAMES = text("'[]'::json")


class FactRow(KindRow):
    __tablename__ = "facts"
    __table_args__ = (
        belongs_to_entry(),
        Index("facts_lineage_idx", "collection_id", "lineage", unique=True, postgresql_where=text("settled")),
        Index(
            "facts_sameness_idx",
            "collection_id",
            "sameness",
            text("COALESCE(topic, ''::text)"),
            unique=True,
            postgresql_where=text("settled"),
        ),
        Index("facts_pinned_idx", "collection_id", postgresql_where=text("pinned")),
        Index(
            "facts_entities_idx",
            literal_column("jsonb_set('{}'::jsonb, ARRAY[collection_id::text], folded_entities::jsonb)").label("names"),
            postgresql_using="gin",
            postgresql_ops={"names": "jsonb_path_ops"},
            postgresql_with={"fastupdate": "off"},
            postgresql_where=text("folded_entities::text <> '[]'"),
        ),
    )

    topic: Mapped[str | None] = mapped_column(ExactText)
    lineage: Mapped[str] = mapped_column(ExactText)
    sources: Mapped[list[str]] = mapped_column(JSON)
    pinned: Mapped[bool] = mapped_column(server_default="false")
    sameness: Mapped[str] = mapped_column(ExactText)
    settled: Mapped[bool]
    confirmed_at: Mapped[datetime | None] = mapped_column(info={"internal": True})
    entities: Mapped[list[str]] = mapped_column(JSON, server_default=_NO_NAMES)
    folded_entities: Mapped[list[str]] = mapped_column(JSON, server_default=_NO_NAMES)


class PastFactRow(Base):
    __tablename__ = "past_facts"
    __table_args__ = (
        Index("past_facts_key_idx", "collection_id", "key"),
        Index("past_facts_expiry_idx", "collection_id", "expires_at", postgresql_where=text("expires_at is not null")),
    )

    collection_id: Mapped[int] = mapped_column(
        ForeignKey(AnchorRow.collection_id, ondelete="CASCADE"), primary_key=True
    )
    lineage: Mapped[str] = mapped_column(ExactText, primary_key=True)
    created_at: Mapped[datetime] = mapped_column(primary_key=True)
    place: Mapped[int] = mapped_column(Integer, primary_key=True)
    replaced_at: Mapped[datetime]
    key: Mapped[str]
    text: Mapped[str]
    topic: Mapped[str | None] = mapped_column(ExactText)
    sameness: Mapped[str] = mapped_column(ExactText)
    metadata_: Mapped[dict[str, Any]] = mapped_column("metadata", JSONB)
    sources: Mapped[list[str]] = mapped_column(JSON)
    expires_at: Mapped[datetime | None]
    entities: Mapped[list[str]] = mapped_column(JSON, server_default=_NO_NAMES)


class ExtractedRow(Base):
    __tablename__ = "extracted"

    collection_id: Mapped[int] = mapped_column(
        ForeignKey(AnchorRow.collection_id, ondelete="CASCADE"), primary_key=True
    )
    digest: Mapped[str] = mapped_column(ExactText, primary_key=True)
