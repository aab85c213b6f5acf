"""Lending connections, from an engine of memdb's own or from the caller's."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeAlias

from sqlalchemy import URL, Engine, QueuePool

from memdb.concurrency.cancellation import current_call
from memdb.connections import failures
from memdb.connections.bounds import Bounds
from memdb.connections.drivers import AlchemyConnection, PsycopgConnection
from memdb.connections.engines import create_engine
from memdb.connections.slots import Slots, holds_a_transaction
from memdb.connections.urls import describe, parse_url
from memdb.embedded import Server, default_server
from memdb.errors import InvalidInputError, MemdbError

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

Source: TypeAlias = "str | URL | Engine | AsyncEngine | Server"
# A connection, and what gives it back.
Loan = tuple[PsycopgConnection | AlchemyConnection, Callable[[], None]]

# Writes may all be waiting for a lock, so they leave a reserve for reads, and for callers that hold a transaction.
WRITING_CONNECTIONS, RESERVED_CONNECTIONS = 30, 5
# The reserve in the caller's Engine: one connection for a lock's holder, and one for its reads.
_RESERVED_OF_AN_ENGINE = 2


class Lender:
    def __init__(self, source: Source, bounds: Bounds, *, writes: bool) -> None:
        given: Any = getattr(source, "sync_engine", source)
        if isinstance(given, Engine) and given.dialect.name != "postgresql":
            raise InvalidInputError(f"The Engine must be one for PostgreSQL, not for {given.dialect.name}.")
        self.embedded = source if isinstance(source, Server) else None
        # An async engine's connections belong to one event loop, so only its URL is used.
        self.is_foreign = isinstance(given, Engine) and not given.dialect.is_async
        self._bounds = bounds
        self._writes = writes
        self._engine: Engine = given if self.is_foreign else self._create_engine(getattr(given, "url", given))
        self.url = self._engine.url
        self._process = os.getpid()
        self._closed = False
        self._count_slots()

    def lend(self, *, transactional: bool, reserve: bool = False) -> Loan:
        """With `reserve`, a transactional connection may come from the reserve too."""
        self._before_use()
        ordinary = transactional and not reserve and not holds_a_transaction()
        call, undo = current_call.get(), list[Callable[[], None]]()

        def release() -> None:
            try:
                while undo:
                    undo.pop()()
            finally:
                if undo:
                    release()

        try:
            for slots in self._writing_slots if ordinary else self._slots:
                slots.take()
                undo.append(slots.give_back)
            if call is not None:
                undo.append(call.borrow_connection())
            return self._connect(transactional, undo), release
        except BaseException as error:
            release()
            if isinstance(error, failures.DRIVER_ERRORS):
                raise failures.translate_connecting(error, self.url)  # noqa: B904 (the cause is set)
            raise

    @contextmanager
    def engine_apart(self) -> Iterator[Engine]:
        """An engine for Alembic, whose transactions are kept apart from the pool's autocommit connections."""
        self._before_use()
        engine = self._engine if self.is_foreign else self._create_engine(self.url)
        try:
            yield engine
        finally:
            if not self.is_foreign:
                engine.dispose()

    def leads_to_embedded_server(self) -> bool:
        with suppress(MemdbError):  # not every platform has one
            return self.embedded is not None or describe(parse_url(default_server().url)) == describe(self.url)
        return False

    def discard_idle(self) -> None:
        self._engine.dispose()

    def close(self) -> None:
        self._closed = True
        if not self.is_foreign:
            self._engine.dispose(close=self._process == os.getpid())

    def _create_engine(self, url: str | URL) -> Engine:
        # Started before every new connection, so that a server that was stopped or killed comes back.
        server = self.embedded
        start = None if server is None else lambda seconds: server.start(timeout=seconds)
        return create_engine(url, self._bounds, writes=self._writes, start=start)

    def _count_slots(self) -> None:
        pool, seconds = self._engine.pool, self._bounds.pool_timeout
        self._slots: list[Slots] = []
        self._writing_slots: list[Slots] = []
        if not self.is_foreign:
            self._slots = [Slots(WRITING_CONNECTIONS + RESERVED_CONNECTIONS, seconds)]
            self._writing_slots = [Slots(WRITING_CONNECTIONS, seconds), *self._slots]
        elif isinstance(pool, QueuePool) and (overflow := getattr(pool, "_max_overflow", -1)) >= 0:
            self._writing_slots = [Slots(max(1, pool.size() + overflow - _RESERVED_OF_AN_ENGINE), pool.timeout())]

    def _before_use(self) -> None:
        if self._closed:
            raise InvalidInputError("This Database is closed. Call memdb.connect() again.")
        if self._process != os.getpid():
            # The inherited sockets are still the parent's, and so are the threads that had taken slots.
            self._engine.dispose(close=False)
            self._count_slots()
            self._process = os.getpid()

    def _connect(self, transactional: bool, undo: list[Callable[[], None]]) -> PsycopgConnection | AlchemyConnection:
        if self.is_foreign:
            alchemy = self._engine.connect()
            undo.append(alchemy.close)
            alchemy.execution_options(isolation_level="READ COMMITTED" if transactional else "AUTOCOMMIT")
            return AlchemyConnection(alchemy, self._bounds)
        pooled = self._engine.raw_connection()
        driver: Any = pooled.dbapi_connection
        # A connection that is not idle is broken or was interrupted in mid-statement, so it is not reused.
        undo.append(lambda: pooled.invalidate() if driver.pgconn.transaction_status else pooled.close())
        connection: PsycopgConnection = pooled.info["memdb"]
        return connection
