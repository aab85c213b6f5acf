from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from memdb.engine.tables import INDEXED_PREFIX, ExactText, KindRow, belongs_to_entry


class MessageRow(KindRow):
    __tablename__ = "messages"
    __table_args__ = (
        belongs_to_entry(),
        Index("messages_order_idx", "collection_id", "session", "added_at", text("(entry_id + 0)")),
        Index("messages_session_idx", "collection_id", text(f'"left"(session, {INDEXED_PREFIX})')),
        Index(
            "messages_voice_idx",
            "collection_id",
            text("memdb.voice(role, payload)"),
            postgresql_where=text("memdb.voice(role, payload) <> 'speech'"),
        ),
        Index(
            "messages_speaker_idx",
            "collection_id",
            text("lower(speaker)"),
            postgresql_where=text("speaker is not null"),
        ),
    )

    session: Mapped[str] = mapped_column(ExactText)
    role: Mapped[str]
    speaker: Mapped[str | None]
    payload: Mapped[Any] = mapped_column(JSON, nullable=True)
    added_at: Mapped[datetime | None] = mapped_column(info={"internal": True})
