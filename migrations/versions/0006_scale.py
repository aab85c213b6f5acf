"""What a collection holds refers to memdb.anchors, so that Citus can distribute it."""

from pathlib import Path

from alembic import op

revision = "0006"
down_revision = "0005"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("before_upgrade.sql")
    run("upgrade.sql")


def downgrade() -> None:
    run("before_downgrade.sql")
    run("downgrade.sql")
