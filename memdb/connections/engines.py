"""From a URL to an engine of memdb's own."""

import math
import os
from collections.abc import Callable
from typing import Any

import psycopg
import sqlalchemy
from sqlalchemy import URL, Engine, event

from memdb.connections.bounds import Bounds
from memdb.connections.drivers import PsycopgConnection
from memdb.connections.urls import has_several_hosts, parse_url
from memdb.errors import InvalidInputError

CONNECT_SECONDS = 10
# Without these, a server that has vanished keeps a call waiting for minutes or hours. The URL's own values win.
_TIMEOUTS = {
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    # Keepalives are sent only while nothing else is waiting to be acknowledged.
    "tcp_user_timeout": "30000",
}


def create_engine(
    url: str | URL, bounds: Bounds, *, writes: bool = True, start: Callable[[float], object] | None = None
) -> Engine:
    """An engine whose connections are in autocommit, so that a read is one round trip and needs no rollback.

    It opens as many as it is asked for. `start` is called before each, with the seconds that the server may be silent.
    """
    parsed = parse_url(url)
    patience = min(CONNECT_SECONDS, bounds.server_timeout)
    defaults = _TIMEOUTS | {"connect_timeout": str(math.ceil(patience)), "fallback_application_name": "memdb"}
    if "PGCONNECT_TIMEOUT" in os.environ:
        del defaults["connect_timeout"]
    try:
        engine = sqlalchemy.create_engine(
            parsed.set(query={**defaults, **parsed.query, "client_encoding": "utf8"}),
            isolation_level="AUTOCOMMIT",
            pool_reset_on_return=None,
            pool_size=10,
            max_overflow=-1,
            pool_use_lifo=True,
            use_native_hstore=False,
            connect_args={"prepare_threshold": None},
            hide_parameters=True,
        )
    except sqlalchemy.exc.ArgumentError as error:
        raise InvalidInputError(
            "The database URL's host or port option is not valid. Give each host one port, as a number."
        ) from error

    # After a failover the first host of a list may be back as a standby.
    chosen = "target_session_attrs" in parsed.query or "PGTARGETSESSIONATTRS" in os.environ
    seeks_primary = writes and has_several_hosts(parsed) and not chosen

    @event.listens_for(engine, "do_connect")
    def connect(dialect: object, record: Any, arguments: Any, options: dict[str, Any]) -> psycopg.Connection[Any]:
        if start is not None:
            start(patience)
        connection = (_connect_to_primary if seeks_primary else psycopg.connect)(*arguments, **options)
        try:
            record.info["memdb"] = PsycopgConnection(connection, parsed, bounds)
        except BaseException:
            connection.close()
            raise
        return connection

    return engine


def _connect_to_primary(*arguments: Any, **options: Any) -> psycopg.Connection[Any]:
    """To a host that takes writes or, if there are only others, to one that serves reads."""
    try:
        return psycopg.connect(*arguments, **options, target_session_attrs="read-write")
    except psycopg.OperationalError as error:
        if "read-only" not in str(error):
            raise
    return psycopg.connect(*arguments, **options)
