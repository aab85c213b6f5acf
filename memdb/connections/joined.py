"""Providers that stay inside one transaction: memdb's own, or the caller's."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import sqlalchemy
from sqlalchemy.orm import Session, scoped_session

from memdb.concurrency.bridge import calling_loop, running_here
from memdb.concurrency.cancellation import shielded
from memdb.connections import failures, requirements
from memdb.connections.bounds import Bounds
from memdb.connections.connection import Connection, Row, Statement
from memdb.connections.drivers import AlchemyConnection
from memdb.connections.provider import Operation, Provider, T
from memdb.connections.slots import hold
from memdb.errors import ConflictError, InvalidInputError

_checked_engines: weakref.WeakSet[sqlalchemy.Engine] = weakref.WeakSet()
# Handles that borrow the same connection take turns, or their savepoints would interleave.
_connection_locks: "weakref.WeakKeyDictionary[object, threading.RLock]" = weakref.WeakKeyDictionary()


def _in_savepoint(connection: Connection, operation: Operation[T]) -> T:
    """Run an operation so that its failure leaves the transaction usable."""
    try:
        with connection.atomic():
            return operation(connection)
    except failures.DRIVER_ERRORS as error:
        if failures.is_missing_object(error):
            with failures.translated(), connection.atomic():
                requirements.check_schema(connection)
            if failures.is_missing_table(error):
                raise ConflictError("The collection's vectors moved during this transaction. Run it again.") from error
        raise failures.translate(error)  # noqa: B904 (translate sets the cause)


class Joined(Connection):
    commits = False
    joined = True

    def __init__(self, bounds: Bounds) -> None:
        self.bounds = bounds
        self.catalogs: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def _run(self, operation: Operation[T]) -> T:
        raise NotImplementedError

    def directly(self, operation: Operation[T]) -> T:
        """Run an operation on the transaction's connection, with no savepoint around it."""
        # Shielded, so that a cancelled caller gets its transaction back only when the operation has ended.
        with self._lock, shielded():
            return self._run(operation)

    def read(self, operation: Operation[T], *, primary: bool = False) -> T:
        return self.write(operation)

    def write(self, operation: Operation[T], scope: tuple[str, ...] | None = None) -> T:
        return self.directly(lambda connection: _in_savepoint(connection, operation))

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        # It stands in for the connection, which for an async session may be used only on its loop.
        yield self

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        return self.write(lambda connection: connection.rows(sql, **parameters))

    def rows_of_each(self, statements: Sequence[Statement]) -> list[list[Row]]:
        return self.write(lambda connection: connection.rows_of_each(statements))

    def atomic(self) -> AbstractContextManager[object]:
        return nullcontext()

    def after_commit(self, task: Callable[[Provider], None]) -> None:
        """The commit is the caller's, and is never seen. The next write of memdb's own does the upkeep."""

    def lane(self, verb: Hashable) -> Hashable:
        # A lane for each transaction: in a shared one, those that wait for its locks could take every thread.
        return self._lock


class OwnTransaction(Joined):
    commits = True

    def __init__(self, connection: Connection, bounds: Bounds) -> None:
        super().__init__(bounds)
        self._connection: Connection | None = connection
        self.upkeep: list[Callable[[Provider], None]] = []
        hold(self)

    def _run(self, operation: Operation[T]) -> T:
        if self._connection is None:
            raise InvalidInputError("This transaction has ended. Use its collections inside the `with` block only.")
        return operation(self._connection)

    def after_commit(self, task: Callable[[Provider], None]) -> None:
        if task not in self.upkeep:
            self.upkeep.append(task)

    def in_transaction(self) -> bool:
        return self._connection is not None

    def end(self) -> None:
        with self._lock:
            self._connection = None


def _run_borrowed(session: sqlalchemy.Connection | Session, bounds: Bounds, operation: Operation[T]) -> T:
    with failures.translated():
        alchemy = session if isinstance(session, sqlalchemy.Connection) else session.connection()
        if alchemy.dialect.name != "postgresql":
            raise InvalidInputError(f"using() needs a connection to PostgreSQL, not to {alchemy.dialect.name}.")
        connection = AlchemyConnection(alchemy, bounds, borrowed=True)
    if alchemy.engine not in _checked_engines:
        _in_savepoint(connection, requirements.check_usable)
        _checked_engines.add(alchemy.engine)
    return operation(connection)


class Borrowed(Joined):
    def __init__(self, session: Any, bounds: Bounds) -> None:
        super().__init__(bounds)
        self._session = session
        hold(session)
        self._lock = _connection_locks.setdefault(session, self._lock)

    def _run(self, operation: Operation[T]) -> T:
        return _run_borrowed(self._session, self.bounds, operation)


class BorrowedAsync(Borrowed):
    """The verb runs in a thread, where it may embed, and hands each operation to the session's loop."""

    def directly(self, operation: Operation[T]) -> T:
        # Checked before the lock is waited for, which on the loop's own thread could be for ever.
        if calling_loop.get(None) is None or running_here():
            raise InvalidInputError("An async session needs the async verbs: await aadd, asearch and so on.")
        return super().directly(operation)

    def _run(self, operation: Operation[T]) -> T:
        loop = calling_loop.get()
        assert loop is not None
        running = self._session.run_sync(_run_borrowed, self.bounds, operation)
        result: T = asyncio.run_coroutine_threadsafe(running, loop).result()
        return result


def borrow(session: object, bounds: Bounds) -> Provider:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession, async_scoped_session

    if isinstance(session, scoped_session | async_scoped_session):
        session = session()  # here, because the scope is this thread or task
    if isinstance(session, sqlalchemy.Connection | Session):
        return Borrowed(session, bounds)
    if isinstance(session, AsyncConnection | AsyncSession):
        return BorrowedAsync(session, bounds)
    raise InvalidInputError(
        "using() takes a SQLAlchemy Connection, Session, AsyncConnection or AsyncSession, "
        f"not {type(session).__name__}."
    )
