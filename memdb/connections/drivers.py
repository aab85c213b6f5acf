"""The two ways to run a statement: straight on psycopg for memdb's own pool, and through SQLAlchemy for the rest."""

import re
import struct
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt
import psycopg
import sqlalchemy
from psycopg.adapt import Dumper
from psycopg.pq import Format

from memdb.connections.connection import Row

_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]+)")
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


def prepare_connection(connection: psycopg.Connection[Any]) -> None:
    """Set up a new connection of memdb's own pool. Nothing here changes the server's session."""
    connection.adapters.register_dumper(np.ndarray, _RealArrayDumper)
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    # A pooler announces a process id of its own making. Behind one, a prepared statement would be left on a
    # session that the next call does not get.
    if connection.execute("select pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
        connection.prepare_threshold = 1


@lru_cache(maxsize=512)
def _numbered(sql: str) -> tuple[bytes, tuple[str, ...]]:
    names = tuple(dict.fromkeys(_PARAMETER.findall(sql)))
    return _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql).encode(), names


@lru_cache(maxsize=512)
def _as_text(sql: str) -> sqlalchemy.TextClause:
    # SQLAlchemy does not see a parameter that a cast follows at once.
    return sqlalchemy.text(_PARAMETER.sub(r"(:\1)", sql))


class PsycopgConnection:
    """SQLAlchemy's statement layer takes longer than a lookup by key does, so memdb's own pool goes around it."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._cursor = psycopg.RawCursor(connection)

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        statement, names = _numbered(sql)
        cursor = self._cursor
        cursor.execute(statement, [parameters[name] for name in names], binary=True)
        return [] if cursor.rownumber is None else cursor.fetchall()

    def atomic(self) -> AbstractContextManager[object]:
        return self._connection.transaction()


class AlchemyConnection:
    def __init__(self, connection: sqlalchemy.Connection, *, borrowed: bool = False) -> None:
        self._connection = connection
        self._borrowed = borrowed

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        plain = {name: v.ravel().tolist() if isinstance(v, np.ndarray) else v for name, v in parameters.items()}
        result = self._connection.execute(_as_text(sql), plain)
        return [tuple(row) for row in result] if result.returns_rows else []

    def atomic(self) -> AbstractContextManager[object]:
        # A borrowed connection gets a savepoint even if it has no transaction yet: committing is the caller's.
        if self._borrowed or self._connection.in_transaction():
            return self._connection.begin_nested()
        return self._connection.begin()
