"""Migrating a live database: the checks before and after, and what a failure says."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import sqlalchemy

from memdb.connections import failures, requirements, revisions
from memdb.connections.drivers import AlchemyConnection
from memdb.connections.revisions import HEAD
from memdb.errors import SchemaError

# Told the revision that the schema is at and the one that it is about to move to. It raises to stop that.
Consent = Callable[[str, str], None]


@contextmanager
def migration_connection(engine: sqlalchemy.Engine) -> Iterator[sqlalchemy.Connection]:
    """A connection to a server that memdb can use, whatever its schema."""
    try:
        connection = engine.connect()
    except failures.DRIVER_ERRORS as error:
        raise failures.translate_connecting(error, engine.url)  # noqa: B904 (the cause is set)
    try:
        with connection:
            # Whoever waited for another migration must see what that one committed.
            connection.execution_options(isolation_level="READ COMMITTED")
            with connection.begin():
                requirements.check_server(AlchemyConnection(connection))
            yield connection
    except failures.DRIVER_ERRORS as error:
        raise failures.translate_migrating(error)  # noqa: B904 (the cause is set)


def migrate(connection: sqlalchemy.Connection, target: str | None, consent: Consent | None) -> tuple[str, str]:
    """Move to `target`, or else to any revision that this release works on. Returns the revisions before and after."""
    database = AlchemyConnection(connection)
    with connection.begin():
        before = requirements.current_revision(database)
        if before > HEAD and target is not None:
            raise SchemaError(
                f"The memdb schema is at revision {before}, which this release (revision {HEAD}) cannot undo. "
                "Run the downgrade with the newer release."
            )
        goal = max(before, HEAD) if target is None else target
    if goal != before:
        if consent is not None:
            consent(before, goal)
        revisions.move(connection, before, goal)
    with connection.begin():
        if target is None:
            requirements.check_schema(database)
        return before, requirements.current_revision(database)
