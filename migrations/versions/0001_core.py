"""Collections of texts, experiences and skills, with BM25 and vector search."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    for script in sorted(Path(__file__).with_suffix("").glob("*.sql")):
        op.execute(script.read_text(encoding="utf-8").replace(":", r"\:"))


def downgrade() -> None:
    # The version table is Alembic's to empty, and pgvector may have other users.
    op.execute("""
    do $$
    declare
      statement text;
    begin
      for statement in
        select format('drop table if exists memdb.%I cascade', relname) from pg_class
        where relnamespace = 'memdb'::regnamespace and relkind = 'r'
          and (relname ~ '^vectors_[0-9]+$' or relname in ('compatibility', 'collections', 'entries', 'postings',
               'counts', 'vector_sets', 'embeddings', 'experiences', 'skills'))
        union all
        select format('drop function if exists %s cascade', oid::regprocedure) from pg_proc p
        where pronamespace = 'memdb'::regnamespace
          and not exists (select from pg_depend where objid = p.oid and deptype = 'e')
      loop
        execute statement;
      end loop;
      drop type memdb.query, memdb.filter;
    end $$
    """)
