"""Scopes, expiry, the time of the last change, and records of the caller's own models."""

from pathlib import Path

from alembic import op

revision = "0009"
down_revision = "0008"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("before_upgrade.sql")
    run("upgrade.sql")


def downgrade() -> None:
    run("before_downgrade.sql")
    run("downgrade.sql")
