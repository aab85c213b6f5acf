"""Scopes, expiry, feedback, messages, facts, records of your own models, and the second analyzer."""

from pathlib import Path

from alembic import op

revision = "0005"
down_revision = "0004"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("before_upgrade.sql")
    run("upgrade.sql")


def downgrade() -> None:
    run("before_downgrade.sql")
    run("downgrade.sql")
