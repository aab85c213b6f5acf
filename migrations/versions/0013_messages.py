"""Conversations: the kind messages, its order, its ranking and its view."""

from pathlib import Path

from alembic import op

revision = "0013"
down_revision = "0012"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("upgrade.sql")


def downgrade() -> None:
    run("downgrade.sql")
