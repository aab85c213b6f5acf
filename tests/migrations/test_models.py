import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from memdb.engine.tables import SCHEMA, Base, is_declared
from tests.support.audit import hnsw_indexes
from tests.support.samples import numbered


def test_the_migrated_schema_equals_the_models(db, url, thresholds):
    thresholds(index_from_rows=5)
    db.texts().add(numbered(5))
    assert len(hnsw_indexes(url)) == 1

    options = {
        "include_schemas": True,
        "include_name": is_declared,
        "version_table_schema": SCHEMA,
        "compare_server_default": True,
    }
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=options), Base.metadata) == []
        # Alembic does not compare primary keys.
        inspector = sqlalchemy.inspect(connection)
        for table in Base.metadata.tables.values():
            migrated = inspector.get_pk_constraint(table.name, SCHEMA)["constrained_columns"]
            assert migrated == table.primary_key.columns.keys(), table.name


def test_no_column_blocks_pg_upgrade_or_is_recomputed_by_a_restore(sql):
    assert not sql("""select table_name, column_name from information_schema.columns where table_schema = 'memdb'
                      and (udt_name like 'reg%' or is_generated <> 'NEVER' or is_identity = 'YES')""")
