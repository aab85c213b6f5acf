import re

import memdb
from tests.migrations.tools import ROOT, alembic
from tests.support.databases import run_sql

ENV = """
import os
import sqlalchemy as sa
from alembic import context

metadata = sa.MetaData()
sa.Table("entries", metadata, sa.Column("id", sa.Integer, primary_key=True))
with sa.create_engine(os.environ["MEMDB_URL"].replace("postgresql:", "postgresql+psycopg:")).connect() as connection:
    context.configure(connection=connection, target_metadata=metadata, include_schemas=True, {})
    with context.begin_transaction():
        context.run_migrations()
"""
REVISION = """
from alembic import op
revision, down_revision = "0001", None
def upgrade():
    op.execute("create table entries (id serial primary key); insert into entries default values")
"""


def test_an_applications_history_and_tables_are_its_own(create_database, tmp_path):
    url = create_database()
    [documented] = re.findall(r"include_name=.*", (ROOT / "docs" / "deployment.md").read_text("utf-8"))
    (tmp_path / "app" / "versions").mkdir(parents=True)
    (tmp_path / "alembic.ini").write_text("[alembic]\nscript_location = app\n")
    (tmp_path / "app" / "versions" / "first.py").write_text(REVISION)
    (tmp_path / "app" / "env.py").write_text(ENV.format(""))
    assert alembic(url, "upgrade", "head", folder=tmp_path)[0] == 0
    with memdb.connect(url, embedder=None) as db:
        db.migrate()
        db.texts().add([memdb.Text(key="a", text="a"), memdb.Text(key="b", text="b")])
    assert run_sql(url, "select version_num, (select count(*) from entries) from alembic_version") == [("0001", 1)]

    status, output = alembic(url, "check", folder=tmp_path)
    assert status != 0 and "postings" in output
    (tmp_path / "app" / "env.py").write_text(ENV.format(documented))
    assert alembic(url, "check", folder=tmp_path) == (0, "No new upgrade operations detected.\n")
