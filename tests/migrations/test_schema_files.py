import psycopg

from memdb.engine.schema_files import schema_files
from tests.migrations.tools import schema_of, sort_columns
from tools.revision.sources import load


def test_todays_files_give_the_schema_that_the_migrations_give(create_database, url, sql):
    from_files = create_database()
    with psycopg.connect(from_files) as connection:
        load(connection, schema_files())
    sql("drop table memdb.alembic_version")
    assert sort_columns(schema_of(from_files)) == sort_columns(schema_of(url)), "Run: make revision NAME=..."
