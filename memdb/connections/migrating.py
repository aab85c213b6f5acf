"""Migrating a live database: the checks before and after, and what a failure says."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import sqlalchemy

from memdb.connections import failures, requirements, revisions
from memdb.connections.bounds import Bounds, LockTimeoutError
from memdb.connections.connection import Connection
from memdb.connections.drivers import AlchemyConnection
from memdb.connections.revisions import HEAD
from memdb.errors import SchemaError

# Called before a downgrade, with the revisions that it goes from and to. It raises to stop that.
Consent = Callable[[Connection, str, str], None]


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except LockTimeoutError as error:
        raise SchemaError(f"The migration failed, and changed nothing. {error}") from error.__cause__
    except failures.DRIVER_ERRORS as error:
        raise failures.translate_migrating(error)  # noqa: B904 (the cause is set)


@contextmanager
def migration_connection(engine: sqlalchemy.Engine, bounds: Bounds) -> Iterator[sqlalchemy.Connection]:
    """A connection to a server that memdb can use, whatever its schema."""
    try:
        connection = engine.connect()
    except failures.DRIVER_ERRORS as error:
        raise failures.translate_connecting(error, engine.url)  # noqa: B904 (the cause is set)
    with _reported(), connection:
        # Whoever waited for another migration must see what that one committed.
        connection.execution_options(isolation_level="READ COMMITTED")
        with connection.begin():
            requirements.check_server(AlchemyConnection(connection, bounds))
        yield connection


@contextmanager
def joined_migration(connection: sqlalchemy.Connection, bounds: Bounds) -> Iterator[None]:
    """A savepoint in the caller's transaction. The settings that a migration changes are put back at its end."""
    database = AlchemyConnection(connection, bounds, borrowed=True)
    with _reported(), database.atomic():
        requirements.check_server(database)
        [(names, values)] = database.rows(
            "select array_agg(name), array_agg(current_setting(name)) from pg_catalog.pg_settings"
        )
        yield
        database.rows(
            """select set_config(name, value, true) from unnest(:names::text[], :before::text[]) s (name, value)
               join pg_catalog.pg_settings using (name) where source = 'session' and current_setting(name) <> value""",
            names=names,
            before=values,
        )


def migrating_database(connection: sqlalchemy.Connection, bounds: Bounds) -> AlchemyConnection:
    """Only a silent server is given up on: a migration sets its own bounds for locks, and may rewrite large tables."""
    return AlchemyConnection(connection, replace(bounds, lock_timeout=math.inf, statement_timeout=math.inf))


def migrate(connection: sqlalchemy.Connection, bounds: Bounds, target: str, consent: Consent | None) -> tuple[str, str]:
    """Move the schema to the revision `target`. Returns the revisions before and after."""
    database = migrating_database(connection, bounds)
    with database.atomic():
        before = requirements.current_revision(database)
        if before > HEAD:
            requirements.check_schema(database)  # raises: only the newer release knows that revision
    if target < before and consent is not None:
        consent(database, before, target)
    if target != before:
        with database.watched():
            revisions.move(connection, before, target)
    return before or "base", target or "base"


def run_script(connection: sqlalchemy.Connection, bounds: Bounds, statements: list[str]) -> None:
    database = migrating_database(connection, bounds)
    with database.atomic(), database.watched():
        for statement in statements:
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
