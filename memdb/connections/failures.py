"""Drivers' errors as memdb's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import sqlalchemy

from memdb.connections.bounds import ServerTimeoutError
from memdb.connections.urls import describe
from memdb.errors import ConflictError, DatabaseError, InvalidInputError, MemdbError, SchemaError, ServerError

DRIVER_ERRORS = (psycopg.Error, sqlalchemy.exc.SQLAlchemyError)

# Serialization failure, deadlock, and a duplicate key, which memdb meets only in a row that its snapshot hides.
_CONFLICTS = {"40001", "40P01", "23505"}
# No such table, schema, function, column or type.
_MISSING = {"42P01", "3F000", "42883", "42703", "42704"}
# Citus's messages, most of which have no SQLSTATE of their own.
_LOST_WORKER = re.compile(
    "connection to the remote node|could not establish any connections to the node|could not commit transaction "
    "|failure on connection marked as essential"
)
# SQLAlchemy's code for a transaction whose connection it has given up.
_LOST_EARLIER = "8s2b"


def _original(error: BaseException) -> BaseException:
    return getattr(error, "orig", None) or error


def _state(error: BaseException) -> str:
    original = _original(error)
    return getattr(original, "sqlstate", None) or getattr(original, "pgcode", None) or ""


def _message(error: BaseException) -> str:
    # The lines after the first quote SQL and stored values.
    return str(_original(error)).strip().partition("\n")[0].rstrip(".")


def caused(result: MemdbError, error: BaseException) -> MemdbError:
    """`result`, with the driver's error as its cause. A traceback prints that, so it keeps only its first line."""
    result.__cause__ = original = _original(error)
    if _state(error):
        # asyncpg's own error, the cause of SQLAlchemy's, would print the other lines again.
        original.args, original.__cause__ = (_message(error),), None
    return result


def is_lost_connection(error: BaseException) -> bool:
    state = _state(error)
    if state:
        return state.startswith(("08", "57P")) or is_lost_worker(error)
    return isinstance(_original(error), psycopg.OperationalError) or getattr(error, "connection_invalidated", False)


def is_lost_worker(error: BaseException) -> bool:
    """Citus's coordinator answers, and cannot reach a worker."""
    return bool(_LOST_WORKER.match(_message(error)))


def is_missing_object(error: BaseException) -> bool:
    """The schema is not what this release expects, or a vector table was retired a moment ago."""
    return _state(error) in _MISSING


def is_missing_table(error: BaseException) -> bool:
    return _state(error) == "42P01"


def is_stale_statement(error: BaseException) -> bool:
    """A migration changed the type of a column that a prepared statement returns."""
    return _state(error) == "0A000"


def is_conflict(error: BaseException) -> bool:
    return _state(error) in _CONFLICTS


def is_lock_timeout(error: BaseException) -> bool:
    return _state(error) == "55P03"


def is_read_only(error: BaseException | None) -> bool:
    return error is not None and _state(error) == "25006"


def translate(error: BaseException) -> MemdbError:
    """The error to raise in place of a driver's, with the driver's as its cause."""
    message = _message(error)
    result: MemdbError
    if is_conflict(error):
        result = ConflictError(f"The transaction collided with another ({message}). Run it again.")
    elif is_lost_worker(error):
        advice = "Collections on the other workers still work. Run it again when this one is back."
        result = ServerError._with_remedy(f"Cannot reach a worker of the Citus cluster: {message}.", advice)
    elif is_lost_connection(error):
        result = ServerError(f"Cannot reach PostgreSQL: {message}.")
    elif isinstance(error, sqlalchemy.exc.PendingRollbackError) and error.code == _LOST_EARLIER:
        result = ServerError("The connection was lost earlier in this transaction. Roll it back, and run it again.")
    elif isinstance(error, sqlalchemy.exc.TimeoutError):
        result = ServerTimeoutError(
            "Every pooled connection of the Engine stayed busy. End open transactions, or give the Engine a larger "
            "pool_size or pool_timeout."
        )
    elif _state(error) == "42501":
        result = DatabaseError(f"PostgreSQL refused: {message}. `memdb grants` prints the rights that a role needs.")
    elif is_read_only(error):
        result = DatabaseError(f"PostgreSQL refused: {message}. Writes need the primary; a replica goes in read_url.")
    elif _state(error) == "25P01":
        result = InvalidInputError("using() and migrate() need a connection that runs transactions, not autocommit.")
    else:
        result = DatabaseError(f"PostgreSQL refused: {message}.")
    return caused(result, error)


def translate_connecting(error: BaseException, url: sqlalchemy.URL) -> MemdbError:
    # With no SQLSTATE it is the driver's own complaint: no server was asked.
    if isinstance(_original(error), psycopg.ProgrammingError) and not _state(error):
        advice = "It takes libpq's options, such as sslmode=require."
        return caused(
            InvalidInputError._with_remedy(f"The database URL is not valid: {_message(error)}.", advice), error
        )
    if not is_lost_connection(error):
        return translate(error)
    message = _message(error).rpartition("failed: ")[2].removeprefix("FATAL:").strip()
    advice = "Check the URL, and that the server is up."
    return caused(ServerError._with_remedy(f"Cannot reach PostgreSQL at {describe(url)}: {message}.", advice), error)


def translate_committing(error: BaseException) -> MemdbError:
    """For a connection that was lost, or given up on, after COMMIT was sent."""
    message = "The connection was lost during commit: the write may or may not be there."
    return caused(ServerError(f"{message} {error}" if isinstance(error, MemdbError) else message), error)


def translate_migrating(error: BaseException) -> MemdbError:
    if is_lost_connection(error):
        return translate(error)
    advice = ""
    if is_conflict(error):
        advice = " Another transaction holds a lock that it needs. Run it again when that one has ended."
    elif _state(error) == "42501":
        advice = " Migrate as the role that owns schema memdb, or the first time as one with CREATE on the database."
    # A message that ends in SQL to run gets no full stop.
    message = _message(error) if _message(error).endswith(";") else f"{_message(error)}."
    return caused(SchemaError(f"The migration failed, and changed nothing: {message}{advice}"), error)


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except DRIVER_ERRORS as error:
        raise translate(error) from _original(error)
