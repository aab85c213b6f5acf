"""Alembic's entry point, shared by the `alembic` command, `memdb migrate` and `Database.migrate()`."""

from typing import Any

from alembic import context
from alembic.util import CommandError
from sqlalchemy import Connection, Executable, text

from memdb import kinds, settings  # noqa: F401 (the kinds declare their tables)
from memdb.admin import distribution
from memdb.connections.bounds import Bounds
from memdb.connections.engines import create_engine
from memdb.connections.migrating import migrating_database, migration_connection
from memdb.connections.requirements import check_schema, current_revision
from memdb.engine.tables import SCHEMA, Base, is_declared
from memdb.errors import MemdbError
from memdb.learning import tables  # noqa: F401 (so does learning)

# Every setting lasts for this transaction only.
PREAMBLE = """
do $$
declare
  -- Readers and writers queue behind a migration that waits for a table, so it gives up soon.
  patience constant text := coalesce(nullif(current_setting('lock_timeout'), '0'), '5s');
  pgvector text;
begin
  -- Waiting for another migration holds up nobody.
  perform set_config('lock_timeout', '10min', true);
  perform pg_advisory_xact_lock(hashtextextended('memdb migrations', 0));
  perform set_config('lock_timeout', patience, true);

  select extnamespace::regnamespace::text into pgvector from pg_extension where extname = 'vector';
  perform set_config('search_path', concat_ws(', ', 'pg_catalog', pgvector), true);
  if pgvector is not null then
    if not has_schema_privilege(pgvector::regnamespace, 'usage') then
      raise exception 'pgvector is in a schema that this role may not use. Have an administrator run: %',
        format('GRANT USAGE ON SCHEMA %s TO %I;', pgvector, current_user);
    end if;
    -- Until pgvector is loaded, only a superuser may name its settings in a function.
    perform '[1]'::vector;
  end if;
  if to_regproc('memdb.distribute_schema') is not null then
    -- Citus takes changes to functions and tables in one transaction only over one connection to each worker.
    perform set_config('citus.multi_shard_modify_mode', 'sequential', true);
    perform set_config('citus.enable_unsafe_triggers', 'on', true);
  elsif exists (select from pg_extension where extname = 'citus') then
    -- Until `memdb distribute`, the schema is the coordinator's alone.
    perform set_config('citus.enable_ddl_propagation', 'off', true);
  end if;
  -- CREATE SCHEMA IF NOT EXISTS would need the right to create one even when it is there.
  if not exists (select from pg_namespace where nspname = 'memdb') then
    create schema memdb;
  end if;
end $$"""

TODAYS_CITUS_FUNCTIONS = distribution.before_migrating().replace(":", r"\:")

# A revision is written for plain PostgreSQL. In a distributed database, this distributes what it has made or replaced.
EPILOGUE = """
do $$
begin
  if to_regproc('memdb.distribute_schema') is not null then
    perform memdb.distribute_schema();
  end if;
end $$"""

# pg_settings does not list these, so memdb.migrate would not put them back in a caller's transaction.
CITUS_AS_BEFORE = """
do $$
begin
  if exists (select from pg_extension where extname = 'citus') then
    perform set_config('citus.enable_ddl_propagation', null, true);
    perform set_config('citus.enable_unsafe_triggers', null, true);
  end if;
end $$"""

# A script cannot look where the database is, so it refuses to start anywhere else.
START_OF_SCRIPT = """
do $$
declare
  actual text := 'base';
begin
  if to_regclass('memdb.alembic_version') is not null then
    select coalesce(max(version_num), 'base') into actual from memdb.alembic_version;
  end if;
  if actual <> '{start}' then
    raise exception 'This script starts at revision {start}, but the database is at %.', actual
      using hint = 'Print another with: memdb migrate --sql --from ' || actual;
  elsif actual = 'base' and to_regclass('memdb.alembic_version') is not null then
    drop table memdb.alembic_version;  -- left empty by a downgrade
  end if;
end $$"""

# Revision 0001 casts every part of pgvector's version to a number, but hosts add words, as in 0.8.0.google-3. A
# released file is never edited, and no later revision runs before it, so `configure` replaces that as it runs.
EVERY_PART, LEADING_NUMBERS = "string_to_array(version, '.')", "regexp_match(version, '([0-9]+)[.]([0-9]+)')"


def configure(connection: Connection | None) -> None:
    context.configure(
        connection=connection,
        dialect_name="postgresql",
        dialect_opts={"paramstyle": "named"},
        target_metadata=Base.metadata,
        version_table_schema=SCHEMA,
        include_schemas=True,
        include_name=is_declared,
    )
    runner = context.get_context().impl
    execute = runner.execute

    def mended(sql: Executable | str, execution_options: dict[str, Any] | None = None) -> None:
        if isinstance(sql, str):
            sql = distribution.migration_step(sql.replace(EVERY_PART, LEADING_NUMBERS))
        execute(sql, execution_options)

    vars(runner)["execute"] = mended


def print_script() -> None:
    configure(None)
    context.static_output("\\set ON_ERROR_STOP on\n\\encoding UTF8")
    with context.begin_transaction():
        context.execute("set transaction isolation level read committed")
        context.execute(text(PREAMBLE))
        context.execute(text(START_OF_SCRIPT.format(start=context.get_starting_revision_argument() or "base")))
        context.execute(text(TODAYS_CITUS_FUNCTIONS))
        context.run_migrations()
        context.execute(text(EPILOGUE))


def run(connection: Connection) -> None:
    configure(connection)
    with context.begin_transaction():
        context.execute(text(PREAMBLE))
        database, head = migrating_database(connection, Bounds.of()), str(context.get_head_revision())
        # Alembic does not know a newer release's revision, and check_schema says what to do about one.
        before = current_revision(database)
        if before > head and context.get_context().opts.get("destination_rev") in {"head", head}:
            check_schema(database)
        else:
            context.execute(text(TODAYS_CITUS_FUNCTIONS))
            context.run_migrations()
            if current_revision(database) != before:
                context.execute(text(EPILOGUE))
        context.execute(text(CITUS_AS_BEFORE))


def run_on_configured_server() -> None:
    url = settings.configured_url()
    if url is None:
        raise CommandError("Set MEMDB_URL to the database to migrate. The embedded server migrates itself.")
    try:
        bounds = Bounds.of()
        engine = create_engine(url, bounds)
        try:
            with migration_connection(engine, bounds) as connection, migrating_database(connection, bounds).watched():
                # For a role named memdb the default is memdb's schema, which autogenerate would then not compare.
                connection.dialect.default_schema_name = "pg_catalog"
                run(connection)
        finally:
            engine.dispose()
    except MemdbError as error:
        raise CommandError(str(error)) from None


if context.is_offline_mode():
    print_script()
elif (given := context.config.attributes.get("connection")) is not None:
    run(given)
else:
    run_on_configured_server()
