from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from memdb.engine.tables import KindRow, belongs_to_entry


class SkillRow(KindRow):
    __tablename__ = "skills"
    __table_args__ = (belongs_to_entry(),)

    desc: Mapped[str]
    parameters: Mapped[dict[str, Any] | None] = mapped_column(JSON)
    entrypoint: Mapped[str | None]
