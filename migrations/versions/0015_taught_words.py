"""An index of the words of kept queries."""

from pathlib import Path

from alembic import op

revision = "0015"
down_revision = "0014"


def run(name: str) -> None:
    op.execute((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig").replace(":", r"\:"))


def upgrade() -> None:
    run("upgrade.sql")


def downgrade() -> None:
    run("downgrade.sql")
