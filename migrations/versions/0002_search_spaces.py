"""Search spaces: nodes and edges."""

from pathlib import Path

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for script in sorted(Path(__file__).with_suffix("").glob("*.sql")):
        op.execute(script.read_text(encoding="utf-8").replace(":", r"\:"))


def downgrade() -> None:
    pass
