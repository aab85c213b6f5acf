"""A search plans for a reindex only while one runs."""

from pathlib import Path

from alembic import op

revision = "0016"
down_revision = "0015"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("upgrade.sql")


def downgrade() -> None:
    run("downgrade.sql")
