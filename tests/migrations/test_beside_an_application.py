import re

import pytest
import sqlalchemy
from sqlalchemy.orm import Session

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


CALLING = """
import os
import memdb
from alembic import op
revision, down_revision = "0001", None
def upgrade():
    settings = "select name, setting from pg_settings where name !~ '^(hnsw|ivfflat|plpgsql)' or setting <> reset_val"
    op.execute("set local lock_timeout = '7s'")
    before = op.get_bind().exec_driver_sql(settings).all()
    {}
    assert op.get_bind().exec_driver_sql(settings).all() == before
    op.execute("create table entries (id serial primary key)")
"""


@pytest.mark.parametrize("call", ["memdb.connect().migrate()", "memdb.migrate(op.get_bind())"])
def test_an_applications_revision_migrates_memdb_and_goes_on(create_database, tmp_path, call):
    url = create_database()
    (tmp_path / "app" / "versions").mkdir(parents=True)
    (tmp_path / "alembic.ini").write_text("[alembic]\nscript_location = app\n")
    (tmp_path / "app" / "versions" / "first.py").write_text(CALLING.format(call))
    (tmp_path / "app" / "env.py").write_text(ENV.format("") + "        assert not context.is_offline_mode()\n")
    assert alembic(url, "upgrade", "head", folder=tmp_path) == (0, "")
    assert run_sql(url, "select version_num, (select count(*) from public.entries) from alembic_version") == [
        ("0001", 0)
    ]
    with memdb.connect(url) as db:
        assert "up to date" in db.check_schema()


def test_a_joined_migration_is_the_callers_to_commit(create_database):
    url = create_database()
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with Session(engine) as session:
        assert memdb.migrate(session, to="0001") == ("base", "0001")
        session.execute(sqlalchemy.text("create schema memdb_report"))
        with pytest.raises(memdb.SchemaError, match="changed nothing"):
            memdb.migrate(session)
        assert memdb.migrate(session, to="0001") == ("0001", "0001")
    assert run_sql(url, "select nspname from pg_namespace where nspname ~ '^memdb'") == []
    with pytest.raises(memdb.InvalidInputError, match="not this Engine"):
        memdb.migrate(engine)
