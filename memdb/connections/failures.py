"""Drivers' errors as memdb's."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import sqlalchemy

from memdb.errors import ConflictError, DatabaseError, InvalidInputError, MemdbError, ServerError

DRIVER_ERRORS = (psycopg.Error, sqlalchemy.exc.SQLAlchemyError)

# Serialization failure, deadlock, lock timeout.
_CONFLICTS = {"40001", "40P01", "55P03"}
# No such table, schema, function, column or type.
_MISSING = {"42P01", "3F000", "42883", "42703", "42704"}


def _original(error: BaseException) -> BaseException:
    return getattr(error, "orig", None) or error


def _state(error: BaseException) -> str:
    original = _original(error)
    return getattr(original, "sqlstate", None) or getattr(original, "pgcode", None) or ""


def is_lost_connection(error: BaseException) -> bool:
    state = _state(error)
    if state:
        return state.startswith(("08", "57P"))
    return isinstance(_original(error), psycopg.OperationalError) or getattr(error, "connection_invalidated", False)


def is_missing_object(error: BaseException) -> bool:
    """The schema is not what this release expects, or a vector table was retired a moment ago."""
    return _state(error) in _MISSING


def is_conflict(error: BaseException) -> bool:
    return _state(error) in _CONFLICTS


def translate(error: BaseException) -> MemdbError:
    """The error to raise in place of a driver's, with the driver's as its cause."""
    original = _original(error)
    # The lines after the first quote SQL and stored values.
    message = str(original).strip().partition("\n")[0].rstrip(".")
    result: MemdbError
    if is_conflict(error):
        result = ConflictError(f"The transaction collided with another ({message}). Run it again.")
    elif is_lost_connection(error):
        result = ServerError(f"Cannot reach PostgreSQL: {message}.")
    elif isinstance(error, sqlalchemy.exc.TimeoutError):
        result = ServerError("Every pooled connection stayed busy. End open transactions, or connect a larger Engine.")
    elif _state(error) == "42501":
        result = DatabaseError(f"PostgreSQL refused: {message}. `memdb grants` prints the rights that a role needs.")
    elif _state(error) == "25P01":
        result = InvalidInputError("using() needs a connection that runs transactions; this one is in autocommit.")
    else:
        result = DatabaseError(f"PostgreSQL refused: {message}.")
    result.__cause__ = original
    return result


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except DRIVER_ERRORS as error:
        raise translate(error) from _original(error)
