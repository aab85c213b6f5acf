from typing import Any

from sqlalchemy import JSON, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from memdb.engine.tables import INDEXED_PREFIX, KindRow, belongs_to_entry


class ExperienceRow(KindRow):
    __tablename__ = "experiences"
    __table_args__ = (
        belongs_to_entry(),
        Index("experiences_tag_idx", "collection_id", text(f'"left"(tag, {INDEXED_PREFIX})')),
        Index(
            "experiences_unread_idx",
            "collection_id",
            "entry_id",
            postgresql_where=text("not reflected and exp_type <> 'insight'"),
        ),
        Index("experiences_lessons_idx", "collection_id", postgresql_where=text("exp_type = 'insight'")),
    )

    resp: Mapped[str]
    tag: Mapped[str]
    exp_type: Mapped[str]
    entry_type: Mapped[str]
    has_metric: Mapped[bool]
    time_cost: Mapped[float | None]
    money_cost: Mapped[float | None]
    score: Mapped[int | None]
    score_reason: Mapped[str | None]
    traj: Mapped[dict[str, Any] | None] = mapped_column(JSON)
    timestamp: Mapped[float | None]
    reflected: Mapped[bool] = mapped_column(server_default="false", info={"internal": True})
