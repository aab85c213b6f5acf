"""From a URL, as people write them, to an engine."""

import os
import re
from typing import Any

import psycopg
import sqlalchemy
from sqlalchemy import URL, Engine, event

from memdb.connections.drivers import prepare_connection
from memdb.errors import InvalidInputError

# Without these, a server that has vanished keeps a call waiting for minutes or hours. The URL's own values win.
_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    # Keepalives are sent only while nothing else is waiting to be acknowledged.
    "tcp_user_timeout": "30000",
}


def parse_url(url: str | URL) -> URL:
    """A PostgreSQL URL in any of its spellings, for psycopg. No error repeats the URL: it may hold a password."""
    malformed = InvalidInputError(
        "The database URL is not of the form postgresql://user:password@host:port/database. "
        "Percent-encode any special character in the password."
    )
    if isinstance(url, str):
        if not url.strip():
            raise InvalidInputError("The database URL is empty. Check --url, MEMDB_URL or the argument of connect().")
        # A password may hold a bare ? or @: options start at `?name=`, and the last @ before them ends the password.
        address, *options = re.split(r"(?=\?[a-z_]+=)", url.strip(), maxsplit=1)
        address = address.replace("@", "%40", max(0, address.count("@") - 1))
        try:
            url = sqlalchemy.make_url(address + "".join(options))
        except (sqlalchemy.exc.ArgumentError, ValueError):
            raise malformed from None
    if not isinstance(url, URL):
        raise InvalidInputError(f"Give a database URL or a sync SQLAlchemy Engine, not {type(url).__name__}.")
    if url.get_backend_name().lower() not in {"postgres", "postgresql"} or "@" in (url.host or ""):
        raise malformed
    return url.set(drivername="postgresql+psycopg")


def describe(url: URL) -> str:
    """The URL without its password or options, some of which are secrets too."""
    shown = {name: value for name, value in url.query.items() if name in {"host", "port"}}
    bare = URL.create("postgresql", url.username, None, url.host, url.port, url.database, shown)
    return bare.render_as_string().replace("%2F", "/")  # a socket's folder


def create_engine(url: str | URL) -> Engine:
    """An engine whose connections are in autocommit, so that a read is one round trip and needs no rollback."""
    parsed = parse_url(url)
    defaults = _TIMEOUTS | {"fallback_application_name": "memdb"}
    if "PGCONNECT_TIMEOUT" in os.environ:
        del defaults["connect_timeout"]
    try:
        engine = sqlalchemy.create_engine(
            parsed.set(query={**defaults, **parsed.query, "client_encoding": "utf8"}),
            isolation_level="AUTOCOMMIT",
            pool_reset_on_return=None,
            pool_size=10,
            max_overflow=20,
            pool_use_lifo=True,
            use_native_hstore=False,
            connect_args={"prepare_threshold": None},
            hide_parameters=True,
        )
    except sqlalchemy.exc.ArgumentError as error:
        raise InvalidInputError(
            "The database URL's host or port option is not valid. Give each host one port, as a number."
        ) from error

    @event.listens_for(engine, "connect")
    def on_connect(connection: psycopg.Connection[Any], record: object) -> None:
        prepare_connection(connection)

    return engine
