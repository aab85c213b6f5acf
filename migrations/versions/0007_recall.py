"""Recall."""

from pathlib import Path

from alembic import op

from memdb.engine.schema_files import statements

revision = "0007"
down_revision = "0006"


def run(name: str) -> None:
    # One at a time, because Citus cannot pass on a change that comes among other statements.
    for statement in statements((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig")):
        op.execute(statement.replace(":", r"\:"))


def upgrade() -> None:
    run("before_upgrade.sql")
    run("upgrade.sql")
    run("after_upgrade.sql")


def downgrade() -> None:
    run("before_downgrade.sql")
    run("downgrade.sql")
