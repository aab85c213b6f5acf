"""Facts."""

from pathlib import Path

from alembic import op

revision = "0018"
down_revision = "0017"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("before_upgrade.sql")
    run("upgrade.sql")


def downgrade() -> None:
    run("downgrade.sql")
