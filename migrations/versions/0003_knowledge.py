"""Knowledge bases: documents and passages."""

from pathlib import Path

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for script in sorted(Path(__file__).with_suffix("").glob("*.sql")):
        op.execute(script.read_text(encoding="utf-8").replace(":", r"\:"))


def downgrade() -> None:
    op.execute("delete from memdb.collections where kind = 'knowledge'")
    op.execute("drop table memdb.passages, memdb.documents")
    op.execute("""
    drop function memdb.source_entries, memdb.passages_hash, memdb.forget_documents, memdb.passages_left,
      memdb.vectors_of_texts
    """)
