"""Lending connections, from an engine of memdb's own or from the caller's."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from sqlalchemy import URL, Engine, QueuePool

from memdb.concurrency.cancellation import current_call
from memdb.concurrency.shares import owner_of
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
# What a connection is lent for. A snapshot is a transaction that only reads.
Use = Literal["read", "snapshot", "write", "transaction"]
Lent = PsycopgConnection | AlchemyConnection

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
        self.is_callers_engine = isinstance(given, Engine) and not given.dialect.is_async
        self._bounds = bounds
        self._writes = writes
        self._engine: Engine = given if self.is_callers_engine else self._create_engine(getattr(given, "url", given))
        self.url = self._engine.url
        self._process = os.getpid()
        self._closed = False
        self._count_slots()

    @contextmanager
    def lend(self, use: Use, scope: tuple[str, ...] | None = None) -> Iterator[Lent]:
        """A write or a transaction takes its connection from the share of its `scope`."""
        self._before_use()
        with ExitStack() as undo:
            # A lock's holder must be able to finish, so like a read it needs no share.
            if use in self._shared_slots and not holds_a_transaction():
                for slots in self._shared_slots[use]:
                    undo.callback(slots.take(owner_of(scope)))
            if self._all_slots is not None:
                undo.callback(self._all_slots.take(()))
            if (call := current_call.get()) is not None:
                undo.callback(call.borrow_connection())
            try:
                connection = self._connect(use != "read", undo)
            except failures.DRIVER_ERRORS as error:
                raise failures.translate_connecting(error, self.url)  # noqa: B904 (the cause is set)
            yield connection

    @contextmanager
    def migration_engine(self) -> Iterator[Engine]:
        """An engine for Alembic, whose transactions are kept apart from the pool's autocommit connections."""
        self._before_use()
        engine = self._engine if self.is_callers_engine else self._create_engine(self.url)
        try:
            yield engine
        finally:
            if not self.is_callers_engine:
                engine.dispose()

    def leads_to_embedded_server(self) -> bool:
        with suppress(MemdbError):  # not every platform has one
            return self.embedded is not None or describe(parse_url(default_server().url)) == describe(self.url)
        return False

    def discard_idle(self) -> None:
        self._engine.dispose()

    def close(self) -> None:
        self._closed = True
        if not self.is_callers_engine:
            self._engine.dispose(close=self._process == os.getpid())

    def _create_engine(self, url: str | URL) -> Engine:
        # Started before every new connection, so that a server that was stopped or killed comes back.
        server = self.embedded
        start = None if server is None else lambda seconds: server.start(timeout=seconds)
        return create_engine(url, self._bounds, writes=self._writes, start=start)

    def _count_slots(self) -> None:
        pool, seconds = self._engine.pool, self._bounds.pool_timeout
        self._all_slots: Slots | None = None
        writes: list[Slots] = []
        transactions: list[Slots] = []
        if not self.is_callers_engine:
            self._all_slots = Slots(WRITING_CONNECTIONS + RESERVED_CONNECTIONS, seconds)
            writes = transactions = [Slots(WRITING_CONNECTIONS, seconds)]
        elif isinstance(pool, QueuePool) and (overflow := getattr(pool, "_max_overflow", -1)) >= 0:
            size = pool.size() + overflow
            transactions = [Slots(size, pool.timeout())]
            writes = [Slots(max(1, size - _RESERVED_OF_AN_ENGINE), pool.timeout()), *transactions]
        self._shared_slots = {"write": writes, "transaction": transactions}

    def _before_use(self) -> None:
        if self._closed:
            raise InvalidInputError("This Database is closed. Call memdb.connect() again.")
        if self._process != os.getpid():
            # The inherited sockets are still the parent's, and so are the threads that had taken slots.
            self._engine.dispose(close=False)
            self._count_slots()
            self._process = os.getpid()

    def _connect(self, transactional: bool, undo: ExitStack) -> Lent:
        if self.is_callers_engine:
            alchemy = self._engine.connect()
            undo.callback(alchemy.close)
            alchemy.execution_options(isolation_level="READ COMMITTED" if transactional else "AUTOCOMMIT")
            return AlchemyConnection(alchemy, self._bounds)
        pooled = self._engine.raw_connection()
        driver: Any = pooled.dbapi_connection
        # A connection that is not idle is broken or was interrupted in mid-statement, so it is not reused.
        undo.callback(lambda: pooled.invalidate() if driver.pgconn.transaction_status else pooled.close())
        connection: PsycopgConnection = pooled.info["memdb"]
        return connection
