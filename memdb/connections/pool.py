"""Connections from a pool: each verb is a transaction of its own."""

import asyncio
import logging
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy
from sqlalchemy import URL, Engine, event

from memdb.connections import failures, requirements
from memdb.connections.drivers import AlchemyConnection, PsycopgConnection
from memdb.connections.engines import create_engine, describe
from memdb.connections.provider import Operation, Provider, T
from memdb.embedded import Server
from memdb.errors import InvalidInputError, MemdbError, SchemaError, ServerError
from memdb.schema import migrations
from memdb.schema.sql import Connection

logger = logging.getLogger("memdb")

_CONFLICT_ATTEMPTS = 6


class Pool:
    """A provider over one server, safe across threads and forks. It connects on first use."""

    commits = True
    joined = False

    def __init__(self, source: str | URL | Engine | Server, replica: "Pool | None" = None) -> None:
        self.catalogs: dict[tuple[str, str], Any] = {}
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
        self._closed = False

    def __str__(self) -> str:
        return describe(self._engine.url)

    def read(self, operation: Operation[T], *, primary: bool = False) -> T:
        if self._replica is not None and not primary:
            return self._replica.read(operation)
        retried = False
        while True:
            connection, release = self._acquire(transactional=False)
            try:
                return operation(connection)
            except failures.DRIVER_ERRORS as error:
                if retried or not (self._recover(error) or failures.is_conflict(error)):
                    raise failures.translate(error)  # noqa: B904 (translate sets the cause)
                retried = True
            finally:
                release()

    def write(self, operation: Operation[T]) -> T:
        recovered, conflicts = False, 0
        while True:
            committing = False
            connection, release = self._acquire(transactional=True)
            try:
                with connection.atomic():
                    result = operation(connection)
                    committing = True
                return result
            except failures.DRIVER_ERRORS as error:
                if committing and failures.is_lost_connection(error):
                    raise ServerError(
                        "The connection was lost during commit: the write may or may not be there."
                    ) from error
                conflicts += 1
                if not (failures.is_conflict(error) and conflicts < _CONFLICT_ATTEMPTS):
                    if recovered or not self._recover(error):
                        raise failures.translate(error)  # noqa: B904 (translate sets the cause)
                    recovered = True
            finally:
                release()
            time.sleep(random.uniform(0, 0.01 * 2**conflicts))

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """A connection in a transaction. An error of the caller's own passes through unchanged."""
        for last_try in (False, True):
            connection, release = self._acquire(transactional=True)
            try:
                transaction = connection.atomic()
                try:
                    transaction.__enter__()
                    if not self._owns_engine:
                        connection.rows("select 1")  # SQLAlchemy sends nothing until the first statement
                except failures.DRIVER_ERRORS as error:
                    if last_try or not self._recover(error):
                        raise failures.translate(error)  # noqa: B904 (translate sets the cause)
                    continue
                try:
                    yield connection
                except BaseException as error:
                    with failures.translated():
                        transaction.__exit__(type(error), error, error.__traceback__)
                    raise
                with failures.translated():
                    connection.rows("select 1")  # COMMIT of a transaction that has failed would not say so
                    transaction.__exit__(None, None, None)
                return
            finally:
                release()

    def after_commit(self, task: Callable[[Provider], None]) -> None:
        try:
            task(self)
        except MemdbError as error:
            logger.warning("The write is committed, but its upkeep failed: %s optimize() will try again.", error)

    async def offload(self, call: Callable[[], T]) -> T:
        return await asyncio.to_thread(call)

    @contextmanager
    def for_migrations(self) -> Iterator[sqlalchemy.Connection]:
        """A SQLAlchemy connection to a server that memdb can use, whatever its schema."""
        self._before_use()
        self._checked = False
        # An engine of its own keeps Alembic's transactions apart from the pool's autocommit connections.
        if self.embedded is not None:
            self.embedded.start()
        engine = create_engine(self._engine.url) if self._owns_engine else self._engine
        try:
            with failures.translated(), engine.connect() as connection:
                connection.execution_options(isolation_level="READ COMMITTED")
                requirements.check_server(AlchemyConnection(connection))
                connection.rollback()
                yield connection
        finally:
            if self._owns_engine:
                engine.dispose()

    def migrate(self) -> None:
        with self.for_migrations() as connection:
            behind = requirements.is_behind(requirements.current_revision(AlchemyConnection(connection)))
            connection.rollback()
            if behind:
                migrations.upgrade(connection)
            requirements.check_schema(AlchemyConnection(connection))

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
        try:
            if not self._checked:
                self._check()
            return self._open(transactional)
        except failures.DRIVER_ERRORS as error:
            raise failures.translate(error)  # noqa: B904 (translate sets the cause)

    def _open(self, transactional: bool) -> tuple[Connection, Callable[[], None]]:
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
        for last_try in (False, True):
            connection, release = self._open(transactional=False)
            try:
                requirements.check_server(connection)
                requirements.check_schema(connection)
                break
            except SchemaError:
                if self.embedded is None or last_try:
                    raise
                self.migrate()
            except failures.DRIVER_ERRORS as error:
                if last_try or not self._recover(error):
                    raise
            finally:
                release()
        self._checked = True

    def _recover(self, error: BaseException) -> bool:
        """Make ready to try again, if that could help."""
        lost = failures.is_lost_connection(error)
        if lost and self._owns_engine:
            self._engine.dispose()  # the idle connections are as dead as this one
        if lost or failures.is_missing_object(error):
            self._checked = False
            return True
        return False
