"""Late statements of a current fact overrule nothing, and a turn that has failed scores below 1."""

from pathlib import Path

from alembic import op

revision = "0020"
down_revision = "0019"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("upgrade.sql")


def downgrade() -> None:
    run("downgrade.sql")
