"""Reaching a busy session from outside: to see what its statement is doing, to cancel it, or to cut it off."""

import socket
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo
from sqlalchemy import URL

from memdb.connections.connection import Connection, Row, Statement, numbered, run_joined
from memdb.connections.holders import Holder, blockers_of, lock_holders, waits_on_workers

# How long a request to cancel may take.
CANCEL_SECONDS = 5

_ACTIVITY = """
select a.pid, left(a.query, 64),
  -- A process that is frozen in a wait still shows it after the lock has been granted.
  a.state = 'active' and (a.wait_event_type is distinct from 'Lock' or l.pid is not null) or a.state = 'disabled',
  -- A wait on a worker is timed from the statement's start.
  extract(epoch from clock_timestamp()
    - coalesce(l.waitstart, case when a.pid = any (:on_workers::int[]) then a.query_start end))::float8,
  concat((select p::text from pg_catalog.pg_stat_progress_create_index p where p.pid = a.pid),
         (select p::text from pg_catalog.pg_stat_progress_vacuum p where p.pid = a.pid))
from pg_catalog.pg_stat_activity a left join pg_catalog.pg_locks l on l.pid = a.pid and not l.granted
where a.datname = current_database() and a.state is not null order by a.state = 'active'"""
# Whether the role, the database, the URL or the server's configuration has a lock_timeout, even one of 0.
USER_SETS_LOCK_TIMEOUT = """(select setting <> '0' or source in ('client', 'user', 'database', 'database user')
  from pg_catalog.pg_settings where name = 'lock_timeout')"""
_SETTINGS = f"""select current_setting('track_activities')::boolean, {USER_SETS_LOCK_TIMEOUT},
  extract(epoch from current_setting('statement_timeout')::interval)::float8"""

# The coordinator is cancelled only in a wait of its own. Otherwise the worker's statement is, and fails like any other.
_CANCEL_ON_WORKERS = """case when wait_event_type in ('Lock', 'Timeout') then pg_cancel_backend(pid) else (
  select bool_and(success) from pg_catalog.run_command_on_workers(format($$
    select count(pg_cancel_backend(pid)) from pg_catalog.pg_stat_activity
    where application_name = 'citus_internal gpid=%s' and state = 'active'
    and query !~ '^(BEGIN|SAVEPOINT|RELEASE|ROLLBACK)'$$,
    pg_catalog.citus_calculate_gpid(pg_catalog.citus_nodeid_for_gpid(pg_catalog.citus_backend_gpid()), pid)))) end"""


class Session:
    """The server's end of one driver connection, on psycopg, psycopg2 or asyncpg."""

    def __init__(self, driver: Any, url: URL) -> None:
        self.driver = driver
        self.url = url
        self.pid: int | None = None
        # A comment that starts each statement, by which a session behind a pooler is found.
        self.tag = ""
        self.distributed = False
        self.savepoints = 0

    @property
    def cancels_on_workers(self) -> bool:
        """Citus loses the whole transaction if it is cancelled while it sets or restores a worker's savepoint."""
        return self.distributed and self.savepoints > 0

    def identify(self, pid: int) -> None:
        """`pid` is `pg_backend_pid()`. If the driver has another, a pooler is between, and statements get a tag."""
        announced = getattr(getattr(self.driver, "info", None), "backend_pid", None)
        if hasattr(self.driver, "get_server_pid"):
            announced = self.driver.get_server_pid()
        if announced == pid:
            self.pid = pid
        else:
            self.tag = f"/* memdb {uuid.uuid4().hex[:16]} */ "

    def conninfo(self) -> str:
        """A connection string for the same server and role, even if the URL has several hosts or no password."""
        if info := getattr(self.driver, "info", None):
            given = info.get_parameters() if hasattr(info, "get_parameters") else info.dsn_parameters
            found = {**given, "host": info.host, "port": info.port, "password": info.password or None}
        elif given := getattr(self.driver, "_params", None):  # asyncpg has no public way to tell
            address = self.driver._addr
            host, port = address.split("/.s.PGSQL.") if isinstance(address, str) else address
            found = {"host": host, "port": port, "user": given.user, "dbname": given.database}
            found["password"] = given.password if isinstance(given.password, str) else None
        else:
            found = self.url.translate_connect_args(username="user", database="dbname")
            found |= {name: self.url.query[name] for name in ("host", "port") if name in self.url.query}
        return make_conninfo(**{"connect_timeout": 10, **found, "application_name": "memdb probe"})

    def disconnect(self) -> None:
        """End the socket, which wakes the thread that waits on it. The server then rolls back."""
        with suppress(Exception):  # each driver has its own error for a connection that is closed already
            driver = self.driver
            owner = driver if hasattr(driver, "fileno") else driver._transport.get_extra_info("socket")
            with socket.socket(fileno=socket.dup(owner.fileno())) as copy:
                copy.shutdown(socket.SHUT_RDWR)


@dataclass(frozen=True)
class Activity:
    pid: int
    working: bool
    lock_seconds: float | None
    # It changes while an index build or a vacuum gets on.
    progress: str


class Probe(Connection):
    """A short-lived connection beside the pool, which may be full of the very statements that it looks at."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._cursor = psycopg.RawCursor(connection)
        self._holders: list[Holder] | None = None
        [(self.sees_statements, self.user_sets_lock_timeout, self.statement_timeout)] = self.rows(_SETTINGS)
        self._activity = self.rows(_ACTIVITY, on_workers=[pid for pid, _ in waits_on_workers(self)])

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        statement, names = numbered(sql)
        return self._cursor.execute(statement, [parameters[name] for name in names]).fetchall()

    def rows_of_each(self, statements: Sequence[Statement]) -> list[list[Row]]:
        return run_joined(self.rows, statements)

    def atomic(self) -> Any:
        return self._cursor.connection.transaction()

    def activity(self, session: Session) -> Activity | None:
        for pid, start, working, lock_seconds, progress in reversed(self._activity):
            if pid == session.pid or (session.tag and start.startswith(session.tag)):
                return Activity(pid, working, lock_seconds, progress)
        return None

    def holders(self) -> list[Holder]:
        if self._holders is None:
            self._holders = lock_holders(self)
        return self._holders

    def blockers(self, pid: int) -> list[Holder]:
        return blockers_of(pid, self.holders())

    def cancel(self, session: Session) -> None:
        # Behind a pooler the process may have gone on to another client's statement, which lacks the tag.
        self.rows(
            f"""select {_CANCEL_ON_WORKERS if session.cancels_on_workers else "pg_cancel_backend(pid)"}
                from pg_catalog.pg_stat_activity where state = 'active'
                and (pid = :pid::int or (:tag::text <> '' and starts_with(query, :tag::text)))""",
            pid=session.pid,
            tag=session.tag,
        )


@contextmanager
def probe(conninfo: str) -> Iterator[Probe]:
    with psycopg.connect(conninfo, autocommit=True, prepare_threshold=None, client_encoding="utf8") as connection:
        yield Probe(connection)
