"""Connections from a pool: each verb is a transaction of its own."""

import asyncio
import logging
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from sqlalchemy import URL, Engine, event

from memdb.connections import failures, migrating, requirements
from memdb.connections.connection import Connection
from memdb.connections.drivers import AlchemyConnection, PsycopgConnection
from memdb.connections.engines import create_engine, describe
from memdb.connections.provider import Operation, Provider, T
from memdb.connections.retrying import retry
from memdb.embedded import Server
from memdb.errors import InvalidInputError, MemdbError, SchemaError

logger = logging.getLogger("memdb")

_CONFLICT_ATTEMPTS = 6
# A process that outlives an incompatible migration stops writing within this time, even if no statement fails.
_RECHECK_SECONDS = 30


class Pool:
    """A provider over one server, safe across threads and forks. It connects on first use."""

    commits = True
    joined = False

    def __init__(self, source: str | URL | Engine | Server, replica: "Pool | None" = None) -> None:
        self.catalogs: dict[Any, Any] = {}
        self.embedded = source if isinstance(source, Server) else None
        self._owns_engine = not isinstance(source, Engine)
        if isinstance(source, Engine):
            if source.dialect.name != "postgresql" or source.dialect.is_async:
                raise InvalidInputError("The Engine must be a sync one for PostgreSQL. Async sessions go to using().")
            self._engine = source
        elif isinstance(source, Server):
            self._engine = create_engine(source.url)
            # Before every new connection, so that a server that was stopped or killed comes back.
            event.listen(self._engine, "do_connect", lambda *_: source.start() and None)
        else:
            self._engine = create_engine(source)
        self._replica = replica
        self._process = os.getpid()
        self._checked = False
        self._checked_at = 0.0
        self._closed = False

    def __str__(self) -> str:
        return describe(self._engine.url)

    def read(self, operation: Operation[T], *, primary: bool = False) -> T:
        if self._replica is not None and not primary:
            return self._replica.read(operation)

        def attempt(_: int) -> T:
            connection, release = self._acquire(transactional=False)
            try:
                return operation(connection)
            finally:
                release()

        try:
            return retry(attempt, self._again)
        except failures.DRIVER_ERRORS as error:
            raise failures.translate(error)  # noqa: B904 (translate sets the cause)

    def write(self, operation: Operation[T]) -> T:
        def attempt(_: int) -> T:
            committing = False
            connection, release = self._acquire(transactional=True)
            try:
                with connection.atomic():
                    result = operation(connection)
                    committing = True
                return result
            except failures.DRIVER_ERRORS as error:
                if committing and failures.is_lost_connection(error):
                    raise failures.translate_committing(error)  # noqa: B904 (the cause is set)
                raise
            finally:
                release()

        with failures.translated():
            return retry(attempt, self._again)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """A connection in a transaction. An error of the caller's own passes through unchanged."""

        def begin(_: int) -> tuple[Connection, ExitStack]:
            with ExitStack() as opened:
                connection, release = self._acquire(transactional=True)
                opened.callback(release)
                opened.enter_context(connection.atomic())
                if not self._owns_engine:
                    connection.rows("select 1")  # SQLAlchemy sends nothing until the first statement
                return connection, opened.pop_all()

        with failures.translated():
            connection, opened = retry(begin, self._again)
        try:
            yield connection
            with failures.translated():
                connection.rows("select 1")  # COMMIT of a transaction that has failed would not say so
        except BaseException as error:
            with suppress(*failures.DRIVER_ERRORS):  # a lost connection has rolled back by itself
                opened.__exit__(type(error), error, error.__traceback__)
            raise
        try:
            opened.close()
        except failures.DRIVER_ERRORS as error:
            raise failures.translate_committing(error)  # noqa: B904 (the cause is set)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with self.transaction() as connection, failures.translated():
            connection.rows("set transaction isolation level repeatable read, read only")
            yield connection

    def after_commit(self, task: Callable[[Provider], None]) -> None:
        try:
            task(self)
        except MemdbError as error:
            logger.warning("The write is committed, but its upkeep failed: %s optimize() will try again.", error)

    async def offload(self, call: Callable[[], T]) -> T:
        return await asyncio.to_thread(call)

    @contextmanager
    def unchecked(self) -> Iterator[Connection]:
        """A connection in autocommit, whatever the state of the server and the schema."""
        self._before_use()
        connection, release = self._open(transactional=False)
        try:
            with failures.translated():
                yield connection
        finally:
            release()

    def migrate(self, target: str | None = None, consent: migrating.Consent | None = None) -> tuple[str, str]:
        """Move the schema to `target`, or else bring it up to date. Returns the revisions before and after."""
        self._before_use()
        if self.embedded is not None:
            self.embedded.start()
        # An engine of its own keeps Alembic's transactions apart from the pool's autocommit connections.
        engine = create_engine(self._engine.url) if self._owns_engine else self._engine
        try:
            with migrating.migration_connection(engine) as connection:
                return migrating.migrate(connection, target, consent)
        finally:
            self._checked = False
            if self._owns_engine:
                engine.dispose()

    def close(self) -> None:
        self._closed = True
        if self._owns_engine:
            self._engine.dispose(close=self._process == os.getpid())
        if self._replica is not None:
            self._replica.close()

    def _before_use(self) -> None:
        if self._closed:
            raise InvalidInputError("This Database is closed. Call memdb.connect() again.")
        if self._process != os.getpid():
            # The inherited sockets are still the parent's.
            self._engine.dispose(close=False)
            self._process = os.getpid()

    def _acquire(self, *, transactional: bool) -> tuple[Connection, Callable[[], None]]:
        self._before_use()
        if not self._checked or (transactional and time.monotonic() > self._checked_at + _RECHECK_SECONDS):
            self._check()
        return self._open(transactional)

    def _open(self, transactional: bool) -> tuple[Connection, Callable[[], None]]:
        try:
            return self._connect(transactional)
        except failures.DRIVER_ERRORS as error:
            raise failures.translate_connecting(error, self._engine.url)  # noqa: B904 (the cause is set)

    def _connect(self, transactional: bool) -> tuple[Connection, Callable[[], None]]:
        if not self._owns_engine:
            level = "READ COMMITTED" if transactional else "AUTOCOMMIT"
            alchemy = self._engine.connect().execution_options(isolation_level=level)
            return AlchemyConnection(alchemy), alchemy.close
        pooled = self._engine.raw_connection()
        driver: Any = pooled.dbapi_connection

        def release() -> None:
            # Anything but idle means broken, or interrupted in mid-statement.
            if driver.pgconn.transaction_status:
                pooled.invalidate()
            else:
                pooled.close()

        return PsycopgConnection(driver), release

    def _check(self) -> None:
        def attempt(_: int) -> None:
            connection, release = self._open(transactional=False)
            try:
                requirements.check_usable(connection)
            finally:
                release()

        self._checked = False
        try:
            with failures.translated():
                retry(attempt, self._again)
        except SchemaError:
            if self.embedded is None:
                raise
            self.migrate()
        self._checked, self._checked_at = True, time.monotonic()

    def _again(self, error: Exception, attempt: int) -> bool:
        """Whether another attempt could succeed. If so, this makes ready for it."""
        if not isinstance(error, failures.DRIVER_ERRORS):
            return False
        if failures.is_conflict(error) and attempt < _CONFLICT_ATTEMPTS:
            time.sleep(random.uniform(0, 0.01 * 2**attempt))
            return True
        lost = failures.is_lost_connection(error) or failures.is_stale_statement(error)
        if attempt > 1 or not (lost or failures.is_missing_object(error)):
            return False
        if lost and self._owns_engine:
            self._engine.dispose()  # the idle connections are no better than this one
        self._checked = False
        return True
