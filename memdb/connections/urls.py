"""Database URLs, as people write them."""

import re
from urllib.parse import unquote

import sqlalchemy
from sqlalchemy import URL

from memdb.errors import InvalidInputError

# The hosts of a URL in which no @ is left but the one before them.
_HOSTS = re.compile(r"^([^:/]+://(?:[^@]*@)?)([^@/?]*)(?=/|$)")
_HOST_AND_PORT = re.compile(r"(?:\[([^]]+)\]|([^:]*))(?::(\d*))?")
# Options of asyncpg and of SQLAlchemy's dialect for it, and libpq's name for each that it has too.
_ASYNCPG_OPTIONS = {"ssl": "sslmode", "prepared_statement_cache_size": "", "statement_cache_size": ""}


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
            url = _split(address, "".join(options))
        except (sqlalchemy.exc.ArgumentError, ValueError):
            raise malformed from None
    if not isinstance(url, URL):
        raise InvalidInputError(f"Give a database URL or a SQLAlchemy Engine, not {type(url).__name__}.")
    if url.get_backend_name().lower() not in {"postgres", "postgresql"} or "@" in (url.host or ""):
        raise malformed
    query = {_ASYNCPG_OPTIONS.get(name, name): value for name, value in url.query.items()}
    return url.set(drivername="postgresql+psycopg", query={name: value for name, value in query.items() if name})


def describe(url: URL) -> str:
    """The URL without its password or options, some of which are secrets too."""
    shown = {name: value for name, value in url.query.items() if name in {"host", "port"}}
    bare = URL.create("postgresql", url.username, None, url.host, url.port, url.database, shown)
    return bare.render_as_string().replace("%2F", "/").replace("%2C", ",")  # socket folders, and lists


def _split(address: str, options: str) -> URL:
    """SQLAlchemy reads one host, as it is written. libpq also reads a list, and a socket's folder with %2F."""
    found = _HOSTS.match(address)
    if found is None or not re.search("[,%]", found[2]):
        return sqlalchemy.make_url(address + options)
    parts = [_HOST_AND_PORT.fullmatch(part) for part in found[2].split(",")]
    if not all(parts):
        raise ValueError
    listed = {"host": ",".join(unquote(part[1] or part[2]) for part in parts if part)}
    if any(part and part[3] for part in parts):
        listed["port"] = ",".join(part[3] or "5432" for part in parts if part)
    url = sqlalchemy.make_url(found[1] + address[found.end() :] + options)
    return url.set(query={**listed, **url.query})


def has_several_hosts(url: URL) -> bool:
    return "," in ",".join(url.normalized_query.get("host", ()))
