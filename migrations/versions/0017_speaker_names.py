"""A search of messages gets speakers' names as they are spelt, and favours a named speaker more."""

from pathlib import Path

from alembic import op

revision = "0017"
down_revision = "0016"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("upgrade.sql")


def downgrade() -> None:
    run("downgrade.sql")
