"""The two ways to run a statement: straight on psycopg for memdb's own pool, and through SQLAlchemy for the rest."""

import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt
import psycopg
import sqlalchemy
from psycopg import generators
from psycopg.adapt import Dumper
from psycopg.pq import ExecStatus, Format

from memdb.concurrency.cancellation import shielded
from memdb.connections import failures
from memdb.connections.bounds import Bounds, ServerTimeoutError
from memdb.connections.connection import PARAMETER, Connection, Row, Statement, numbered, run_joined
from memdb.connections.probing import USER_SETS_LOCK_TIMEOUT, Session
from memdb.connections.routing import ROUTING, Router, run_by_shard
from memdb.connections.watching import Watch
from memdb.errors import MemdbError

# A very large filter makes a long statement, which is not worth its memory in a cache or on the server.
_LONGEST_CACHED = 65_536
_KEPT_CURSORS = 64
_REAL = psycopg.postgres.types["float4"]


class _RealArrayDumper(Dumper):
    """A numpy array in the binary form of `real[]`, which casts to pgvector's types wherever they are installed."""

    format = Format.BINARY
    oid = _REAL.array_oid

    def dump(self, obj: npt.NDArray[Any]) -> bytes:
        members = np.empty(obj.size, dtype=[("size", ">i4"), ("value", ">f4")])
        members["size"] = 4
        members["value"] = obj.ravel()
        return struct.pack(">5i", 1, 0, _REAL.oid, obj.size, 1) + members.tobytes()


@contextmanager
def _ended_by(
    session: Session, commit: Callable[[], object], rollback: Callable[[], object], *, outermost: bool
) -> Iterator[None]:
    """The rest of a transaction or savepoint that has begun."""
    session.savepoints += not outermost
    try:
        yield
        with shielded():
            try:
                commit()
            except (*failures.DRIVER_ERRORS, ServerTimeoutError) as error:
                if outermost and (isinstance(error, ServerTimeoutError) or failures.is_lost_connection(error)):
                    raise failures.translate_committing(error)  # noqa: B904 (the cause is set)
                raise
    except BaseException:
        with suppress(*failures.DRIVER_ERRORS, MemdbError):  # a lost connection has rolled back by itself
            rollback()
        raise
    finally:
        session.savepoints -= not outermost


@contextmanager
def _kept_in(errors: list[psycopg.Error]) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        errors.append(error)


class PsycopgConnection:
    """SQLAlchemy's statement layer takes longer than a lookup by key does, so memdb's own pool goes around it.

    One lasts as long as its driver's connection. Making it changes nothing in the server's session.
    """

    _routing_in_doubt: bool

    def __init__(self, connection: psycopg.Connection[Any], url: sqlalchemy.URL, bounds: Bounds) -> None:
        connection.autocommit = True
        connection.adapters.register_dumper(np.ndarray, _RealArrayDumper)
        self._connection = connection
        self._session = Session(connection, url)
        self._bounds = bounds
        self._tag = b""
        # A cursor that runs the same statement again keeps its adapters, which saves a third of a lookup by key.
        self._cursors: dict[str, psycopg.RawCursor[Any]] = {}
        self._savepoints = itertools.count()
        self._unsent: list[tuple[Statement, Callable[[list[Row]], object]]] = []
        [(pid, user_sets_lock_timeout, routing)] = self._rows(
            f"select pg_backend_pid(), {USER_SETS_LOCK_TIMEOUT}, {ROUTING}", {}
        )
        self._route_by(routing)
        self._session.identify(pid)
        self._tag = self._session.tag.encode()
        # Behind a pooler, a prepared statement would be left on a session that the next call does not get.
        if not self._tag:
            connection.prepare_threshold = 1
        self._begin = [Statement("begin isolation level read committed", {})]
        if not user_sets_lock_timeout:
            self._begin.append(Statement(f"set local lock_timeout = {bounds.backstop_milliseconds:d}", {}))

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        router = self._current_router()
        try:
            return router.rows(self._rows, sql, parameters) if router else self._rows(sql, parameters)
        except psycopg.Error as error:
            # Citus refuses a statement in the same way, so the next one asks whether the database is distributed.
            self._routing_in_doubt = failures.is_stale_statement(error)
            raise

    def rows_of_each(self, statements: Sequence[Statement]) -> list[list[Row]]:
        return (run_by_shard if self._current_router() else run_joined)(self.rows, statements)

    def _current_router(self) -> Router | None:
        if self._routing_in_doubt:
            self._route_by(self._rows(f"select {ROUTING}", {})[0][0])
        return self._router

    def _route_by(self, routing: str | None) -> None:
        self._router = None if routing is None else Router(routing, self._bounds)
        self._routing_in_doubt, self._session.distributed = False, routing is not None

    def send(self, statement: Statement, then: Callable[[list[Row]], object] = len) -> None:
        # On Citus, routing a statement may take answers from the server.
        if self._router or self._routing_in_doubt:
            then(self.rows(statement.sql, **statement.parameters))
        else:
            self._unsent.append((statement, then))

    def flush(self) -> None:
        if not self._unsent:
            return
        cursors: list[psycopg.RawCursor[Any]] = []
        failed: list[psycopg.Error] = []
        sent = {"parameters": [list(statement.parameters.values()) for statement, _ in self._unsent]}
        with Watch(self._session, self._bounds, sent):
            unsent, self._unsent = self._unsent, []
            # Only the first error tells the cause. If it left the pipeline's block, psycopg would log the later ones.
            with _kept_in(failed), self._connection.pipeline(), _kept_in(failed):
                cursors += [self._execute(*statement) for statement, _ in unsent]
            if failed:
                self._routing_in_doubt = failures.is_stale_statement(failed[0])
                raise failed[0]
        answers = [self._fetch(statement.sql, cursor) for (statement, _), cursor in zip(unsent, cursors, strict=True)]
        for (_, then), rows in zip(unsent, answers, strict=True):
            then(rows)

    def _rows(self, sql: str, parameters: dict[str, Any]) -> list[Row]:
        if self._unsent:
            rows: list[Row] = []
            self._unsent.append((Statement(sql, parameters), rows.extend))
            self.flush()
            return rows
        with Watch(self._session, self._bounds, parameters):
            cursor = self._execute(sql, parameters)
        return self._fetch(sql, cursor)

    def _execute(self, sql: str, parameters: dict[str, Any]) -> psycopg.RawCursor[Any]:
        short = len(sql) <= _LONGEST_CACHED
        statement, names = (numbered if short else numbered.__wrapped__)(sql)
        values = [parameters[name] for name in names]
        cursor = self._cursors.pop(sql, None) or psycopg.RawCursor(self._connection)
        return cursor.execute(self._tag + statement, values, binary=True, prepare=None if short else False)

    def _fetch(self, sql: str, cursor: psycopg.RawCursor[Any]) -> list[Row]:
        rows = [] if cursor.rownumber is None else cursor.fetchall()
        if len(sql) <= _LONGEST_CACHED and cursor.pgresult is not None:
            # An idle connection keeps neither the rows nor the parameters.
            cursor.pgresult.clear()
            cursor._query = None
            self._cursors[sql] = cursor
            if len(self._cursors) > _KEPT_CURSORS:
                del self._cursors[next(iter(self._cursors))]
        return rows

    def atomic(self) -> AbstractContextManager[object]:
        if self._unsent or self._connection.pgconn.transaction_status:
            name = b"memdb_%d" % next(self._savepoints)
            self._control(b"savepoint " + name)
            keep, undo, outermost = b"release " + name, b"rollback to %s; release %s" % (name, name), False
        else:
            self._unsent = [(statement, len) for statement in self._begin]
            keep, undo, outermost = b"commit", b"rollback", True
        return _ended_by(self._session, lambda: self._control(keep), lambda: self._roll_back(undo), outermost=outermost)

    def is_read_only(self) -> bool:
        """Whether the server has said so, which it does unasked."""
        self.flush()
        status = self._connection.info.parameter_status
        return "on" in (status("in_hot_standby"), status("default_transaction_read_only"))

    def _control(self, commands: bytes) -> None:
        """A round trip of its own, so that nothing is committed before its caller has seen the answers."""
        self.flush()
        pgconn = self._connection.pgconn
        with Watch(self._session, self._bounds, cancellable=False):
            pgconn.send_query(self._tag + commands)
            for result in self._connection.wait(generators.execute(pgconn)):
                if result.status == ExecStatus.FATAL_ERROR:
                    raise psycopg.errors.error_from_result(result)

    def _roll_back(self, commands: bytes) -> None:
        unsent, self._unsent = self._unsent, []
        if unsent and not self._connection.pgconn.transaction_status:
            return
        # Through a cursor, so that psycopg forgets the statements that it prepared for what is being undone.
        with Watch(self._session, self._bounds, cancellable=False):
            self._connection.execute(self._tag + commands, prepare=False)


@lru_cache(maxsize=512)
def _as_text(sql: str) -> sqlalchemy.TextClause:
    # SQLAlchemy does not see a parameter that a cast follows at once.
    return sqlalchemy.text(PARAMETER.sub(r"(:\1)", sql))


class AlchemyConnection(Connection):
    def __init__(self, connection: sqlalchemy.Connection, bounds: Bounds, *, borrowed: bool = False) -> None:
        self._connection = connection
        self._bounds = bounds
        self._borrowed = borrowed
        # `info` lasts as long as the driver's connection.
        known = connection.info.get("memdb session")
        self._session: Session = known or Session(connection.connection.driver_connection, connection.engine.url)
        self._identified = known is not None

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        router = self._router()
        try:
            if router is None:
                return self._rows(sql, parameters)
            return router.rows(self._rows, sql, parameters, borrowed=self._borrowed)
        except failures.DRIVER_ERRORS as error:
            if failures.is_stale_statement(error):
                # Citus refuses a statement in the same way, so the next one asks whether the database is distributed.
                self._connection.info.pop("memdb session", None)
                self._identified = False
            raise

    def rows_of_each(self, statements: Sequence[Statement]) -> list[list[Row]]:
        return (run_by_shard if self._router() else run_joined)(self.rows, statements)

    def _router(self) -> Router | None:
        info = self._connection.info
        if not self._identified:
            [(pid, routing)] = self._rows(f"select pg_backend_pid(), {ROUTING}", {})
            self._session.identify(pid)
            self._session.distributed = routing is not None
            info["memdb session"], self._identified = self._session, True
            info["memdb router"] = None if routing is None else Router(routing, self._bounds)
        router: Router | None = info.get("memdb router")
        return router

    def atomic(self) -> AbstractContextManager[object]:
        # A borrowed connection gets a savepoint even if it has no transaction yet: committing is the caller's.
        nested = self._borrowed or self._connection.in_transaction()
        with self.watched():
            transaction = self._connection.begin_nested() if nested else self._connection.begin()

        def end(how: Callable[[], None]) -> None:
            with self.watched():
                how()

        return _ended_by(
            self._session, lambda: end(transaction.commit), lambda: end(transaction.rollback), outermost=not nested
        )

    def is_read_only(self) -> bool:
        sql = "select current_setting('transaction_read_only')::boolean"
        return bool(self.rows(sql)[0][0])

    def watched(self) -> Watch:
        """For statements that SQLAlchemy or Alembic send, which carry no tag and run even for a cancelled call."""
        return Watch(self._session, self._bounds, cancellable=False, tagged=False)

    def _rows(self, sql: str, parameters: dict[str, Any]) -> list[Row]:
        plain = {name: v.ravel().tolist() if isinstance(v, np.ndarray) else v for name, v in parameters.items()}
        short = len(sql) <= _LONGEST_CACHED
        statement = (_as_text if short else _as_text.__wrapped__)(self._session.tag + sql)
        options: dict[str, Any] = {} if short else {"compiled_cache": None}
        with Watch(self._session, self._bounds, parameters):
            result = self._connection.execute(statement, plain, execution_options=options)
        return [tuple(row) for row in result] if result.returns_rows else []
