"""A restore or a repair keeps a record's times, and erasing reaches the tables of vectors that are not in use."""

from pathlib import Path

from alembic import op

revision = "0019"
down_revision = "0018"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("upgrade.sql")


def downgrade() -> None:
    run("downgrade.sql")
