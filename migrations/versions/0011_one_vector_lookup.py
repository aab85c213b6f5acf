"""A vector search reads what it needs of its set in one statement."""

from pathlib import Path

from alembic import op

revision = "0011"
down_revision = "0010"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("upgrade.sql")


def downgrade() -> None:
    run("downgrade.sql")
