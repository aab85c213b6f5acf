"""Collections of texts, experiences and skills, with BM25 and vector search."""

import re
from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    for script in sorted(Path(__file__).with_suffix("").glob("*.sql")):
        op.execute(script.read_text(encoding="utf-8").replace(":", r"\:"))


def downgrade() -> None:
    # Only what the upgrade made: the version table is Alembic's to empty, and pgvector may have other users.
    sql = "".join(script.read_text(encoding="utf-8") for script in sorted(Path(__file__).with_suffix("").glob("*.sql")))
    op.execute("""
    do $$
    declare
      own name;
    begin
      for own in
        select tablename from pg_tables where schemaname = 'memdb' and tablename ~ '^vectors_[0-9]+$'
      loop
        execute format('drop table memdb.%I', own);
      end loop;
    end $$""")
    # Tables go without CASCADE, so that a view or foreign key of the application's stops the downgrade.
    for what, behaviour in (("function", "cascade"), ("view", "restrict"), ("table", "restrict"), ("type", "restrict")):
        names = dict.fromkeys(re.findall(rf"^create {what} (memdb\.\w+)", sql, re.MULTILINE))
        op.execute(f"drop {what} {', '.join(names)} {behaviour}")
