"""Connections from a pool: each verb is a transaction of its own."""

import logging
import random
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

import sqlalchemy

from memdb.concurrency.cancellation import pause
from memdb.connections import failures, migrating, requirements
from memdb.connections.bounds import Bounds
from memdb.connections.connection import Connection
from memdb.connections.lending import Lender, Lent, Source, Use
from memdb.connections.provider import Operation, Provider, T
from memdb.connections.revisions import HEAD
from memdb.connections.slots import holds_a_transaction
from memdb.connections.urls import describe
from memdb.errors import MemdbError, SchemaError
from memdb.retrying import retry

logger = logging.getLogger("memdb")

_CONFLICT_ATTEMPTS = 6
# A process that outlives a migration stops writing within this time, even if no statement fails.
_RECHECK_SECONDS = 30


class Pool:
    """A provider over one server, safe across threads and forks. It connects on first use."""

    commits = True
    joined = False

    def __init__(self, source: Source, bounds: Bounds, replica: "Pool | None" = None, *, writes: bool = True) -> None:
        self.catalogs: dict[Any, Any] = {}
        self.bounds = bounds
        self._lender = Lender(source, bounds, writes=writes)
        self.embedded = self._lender.embedded
        self._replica = replica
        self._checked = False
        self._checked_at = 0.0

    def __str__(self) -> str:
        return describe(self._lender.url)

    def read(self, operation: Operation[T], *, primary: bool = False) -> T:
        if self._replica is not None and not primary:
            return self._replica.read(operation)

        def attempt(_: int) -> T:
            with self._connection("read") as connection:
                return operation(connection)

        with failures.translated():
            return retry(attempt, self._again)

    def write(self, operation: Operation[T], scope: tuple[str, ...] | None = None) -> T:
        def attempt(_: int) -> T:
            with self._connection("write", scope) as connection, connection.atomic():
                return operation(connection)

        with failures.translated():
            return retry(attempt, self._again)

    @contextmanager
    def transaction(self, scope: tuple[str, ...] | None = None, *, snapshot: bool = False) -> Iterator[Connection]:
        """A connection in a transaction. An error of the caller's own passes through unchanged."""

        def begin(number: int) -> tuple[Connection, ExitStack]:
            with ExitStack() as opened:
                connection = opened.enter_context(self._connection("snapshot" if snapshot else "transaction", scope))
                opened.enter_context(connection.atomic())
                if snapshot:
                    connection.rows("set transaction isolation level repeatable read, read only")
                # The caller's block cannot be run again, so a connection from before a failover is replaced now.
                # Asking also makes SQLAlchemy begin, which sends nothing until the first statement.
                if snapshot or not connection.is_read_only() or number > 1:
                    return connection, opened.pop_all()
            self._lender.discard_idle()
            return begin(number + 1)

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
        with failures.translated():
            opened.close()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with self.transaction(snapshot=True) as connection, failures.translated():
            yield connection

    def after_commit(self, task: Callable[[Provider], None]) -> None:
        try:
            task(self)
        except MemdbError as error:
            logger.warning("The write is committed, but its upkeep failed: %s optimize() will try again.", error)

    def lane(self, verb: Hashable) -> Hashable:
        # A lane for each verb, so that no read queues behind writes that wait for a lock. Nor does the lock's holder.
        return self, verb, holds_a_transaction()

    @contextmanager
    def unchecked(self) -> Iterator[Connection]:
        """A connection in autocommit, whatever the state of the server and the schema."""
        with self._lender.lend("read") as connection, failures.translated():
            yield connection

    def migrate(self, target: str = HEAD, consent: migrating.Consent | None = None) -> tuple[str, str]:
        """Move the schema to the revision `target`. Returns the revisions before and after."""
        with self._for_migrating() as opened:
            return migrating.migrate(opened, self.bounds, target, consent)

    def run_script(self, statements: list[str]) -> None:
        """Change the schema as a migration does. The idle connections are closed, since they remember what it was."""
        with self._for_migrating() as opened:
            migrating.run_script(opened, self.bounds, statements)
        self._lender.discard_idle()

    def close(self) -> None:
        self._lender.close()
        if self._replica is not None:
            self._replica.close()

    @contextmanager
    def _for_migrating(self) -> Iterator[sqlalchemy.Connection]:
        try:
            with (
                self._lender.migration_engine() as engine,
                migrating.migration_connection(engine, self.bounds) as opened,
            ):
                yield opened
        finally:
            self._checked = False

    def _connection(self, use: Use, scope: tuple[str, ...] | None = None) -> AbstractContextManager[Lent]:
        if not self._checked or (use != "read" and time.monotonic() > self._checked_at + _RECHECK_SECONDS):
            self._check()
        return self._lender.lend(use, scope)

    def _check(self) -> None:
        def attempt(_: int) -> None:
            with self._lender.lend("read") as connection:
                requirements.check_usable(connection)

        self._checked = False
        try:
            with failures.translated():
                retry(attempt, self._again)
        except SchemaError:
            if not self._lender.leads_to_embedded_server():
                raise
            self.migrate()
        self._checked, self._checked_at = True, time.monotonic()

    def _again(self, error: Exception, attempt: int) -> bool:
        """Whether another attempt could succeed. If so, this makes ready for it."""
        if not isinstance(error, failures.DRIVER_ERRORS):
            return False
        if failures.is_conflict(error) and attempt < _CONFLICT_ATTEMPTS:
            pause(random.uniform(0, 0.01 * 2**attempt))
            return True
        if failures.is_lost_worker(error):
            # The coordinator may have kept a connection from before the worker restarted. memdb's own are sound.
            return attempt < 2
        lost = failures.is_lost_connection(error) or failures.is_stale_statement(error)
        demoted = failures.is_read_only(error)
        if attempt > 1 or not (lost or demoted or failures.is_missing_object(error)):
            return False
        # The idle connections lead to the same server. In a caller's Engine, SQLAlchemy discards them after a loss.
        if demoted or (lost and not self._lender.is_callers_engine):
            self._lender.discard_idle()
        self._checked = False
        return True
