"""Alembic's entry point, shared by the `alembic` command, `memdb migrate` and `Database.migrate()`."""

from alembic import context
from alembic.util import CommandError
from sqlalchemy import Connection, text

from memdb import settings
from memdb.connections.engines import create_engine
from memdb.connections.failures import translated
from memdb.errors import MemdbError
from memdb.schema import document_models  # noqa: F401 (declares its tables)
from memdb.schema.models import SCHEMA, Base, is_declared

# CREATE SCHEMA IF NOT EXISTS would need the right to create one even when it is there.
PREAMBLE = """
do $$ begin
  perform pg_advisory_xact_lock(hashtextextended('memdb migrations', 0));
  if not exists (select from pg_namespace where nspname = 'memdb') then
    create schema memdb;
  end if;
end $$
"""


def run(connection: Connection | None) -> None:
    context.configure(
        connection=connection,
        dialect_name="postgresql",
        dialect_opts={"paramstyle": "named"},
        target_metadata=Base.metadata,
        version_table_schema=SCHEMA,
        include_schemas=True,
        include_name=is_declared,
    )
    with context.begin_transaction():
        context.execute(text(PREAMBLE))
        context.run_migrations()


def run_on_configured_server() -> None:
    url = settings.configured_url()
    if url is None:
        raise CommandError("Set MEMDB_URL to the database to migrate. The embedded server migrates itself.")
    try:
        engine = create_engine(url)
        try:
            with translated(), engine.connect().execution_options(isolation_level="READ COMMITTED") as connection:
                run(connection)
        finally:
            engine.dispose()
    except MemdbError as error:
        raise CommandError(str(error)) from None


if context.is_offline_mode():
    run(None)
elif (given := context.config.attributes.get("connection")) is not None:
    run(given)
else:
    run_on_configured_server()
