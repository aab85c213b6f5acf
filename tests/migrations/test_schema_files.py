import psycopg
import pytest

from memdb.engine.schema_files import schema_files
from memdb.kinds import KINDS
from tests.migrations.tools import schema_of, sort_columns
from tests.support.databases import run_sql
from tools.revision.sources import load


@pytest.mark.plain(reason="distribute changes the functions and views")
def test_todays_files_give_the_schema_that_the_migrations_give(create_database, url, sql):
    from_files = create_database()
    with psycopg.connect(from_files) as connection:
        load(connection, schema_files())
    sql("drop table memdb.alembic_version")
    assert sort_columns(schema_of(from_files)) == sort_columns(schema_of(url)), "Run: make revision NAME=..."
    for rows in ("select * from memdb.kinds order by 1", "select * from memdb.compatibility order by 1"):
        assert run_sql(from_files, rows) == sql(rows)


def test_every_kind_has_its_row(shared_url):
    assert {name for (name,) in run_sql(shared_url, "select name from memdb.kinds")} == set(KINDS)
