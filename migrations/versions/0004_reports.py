"""The reporting schema."""

from pathlib import Path

from alembic import op

revision = "0004"
down_revision = "0003"

VIEWS = ("collections", "experience_stats", "experiences", "skills", "nodes", "edges", "documents")


def upgrade() -> None:
    for script in sorted(Path(__file__).with_suffix("").glob("*.sql")):
        op.execute(script.read_text(encoding="utf-8").replace(":", r"\:"))


def downgrade() -> None:
    # Without CASCADE, so that someone's own view over these stops the downgrade instead of vanishing.
    op.execute("drop function memdb_report.search")
    op.execute(f"drop view {', '.join(f'memdb_report.{view}' for view in VIEWS)}")
    op.execute("drop schema memdb_report")
