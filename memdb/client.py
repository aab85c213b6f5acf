"""`connect`, and the `Database` that it gives."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Self

from sqlalchemy import URL, Engine

from memdb import settings
from memdb.admin.diagnosis import Finding, diagnose
from memdb.admin.distribution import distribute
from memdb.admin.schema import Confirm, migrate_pool
from memdb.connections import requirements
from memdb.connections.bounds import Bounds
from memdb.connections.pool import Pool
from memdb.embedded import default_server
from memdb.engine import scopes
from memdb.engine.vectors import copies
from memdb.engine.vectors.choice import EmbedderArgument, EmbedderChoice
from memdb.errors import InvalidInputError
from memdb.formats.zones import read_zone
from memdb.handle import Handle

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine


class Database(Handle):
    """A pool of connections to one database, and the handle of its root scope. It is safe to share between threads."""

    def __init__(self, pool: Pool, choice: EmbedderChoice, zone: tzinfo) -> None:
        super().__init__(pool, pool, choice, (), zone)

    def __repr__(self) -> str:
        return f"<Database {self._pool}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close memdb's own connections. An Engine that was passed in, and the embedded server, stay up."""
        self._pool.close()
        copies.forget(self._pool)

    @property
    def url(self) -> str:
        """Where it is connected, without the password or options."""
        return str(self._pool)

    def migrate(self, to: str | None = None, *, confirm: Confirm | None = None) -> tuple[str, str]:
        """Bring memdb's schema up to date, or to the revision `to`. Returns the revisions before and after.

        `confirm` is told what a downgrade would destroy, and raises to keep it. Without it, that is refused.
        """
        return migrate_pool(self._pool, to, confirm)

    def distribute(self) -> dict[str, int]:
        """On a Citus coordinator, spread the collections over the workers. Returns how many shards each has.

        It is one transaction, and running it again does no harm.
        """
        return distribute(self._pool)

    def check_schema(self) -> str:
        """Raise `SchemaError` unless this release works on the schema as it is. Returns its state, in words."""
        with self._pool.unchecked() as connection:
            requirements.check_server(connection)
            return requirements.check_schema(connection)

    def doctor(self, scope: Sequence[str] = ()) -> list[Finding]:
        """Check the server, the schema, the rights and the indexes. It changes nothing.

        With `scope`, it checks only the collections in and below the scope of those names.
        """
        return list(diagnose(self._pool, scopes.named(scope)))


def connect(
    url: "str | URL | Engine | AsyncEngine | None" = None,
    *,
    embedder: EmbedderArgument = ...,
    timezone: str | tzinfo | None = None,
    read_url: "str | URL | Engine | AsyncEngine | None" = None,
    lock_timeout: float | None = None,
    pool_timeout: float | None = None,
    server_timeout: float | None = None,
    statement_timeout: float | None = None,
) -> Database:
    """The database at `url`, else at `MEMDB_URL`, else on the embedded server. The first verb opens a connection.

    `embedder` is the default for its collections. `timezone`, by default the machine's, is the zone in which days are
    read from a query and printed. With `read_url`, reads outside a transaction go to that replica.
    The timeouts are in seconds. One that is left out comes from MEMDB_LOCK_TIMEOUT and so on, or else is the default.
    """
    bounds = Bounds.of(
        lock_timeout=lock_timeout,
        pool_timeout=pool_timeout,
        server_timeout=server_timeout,
        statement_timeout=statement_timeout,
    )
    settings.cache_bytes()  # so that a bad value is named now, and not by some later search
    choice, zone = EmbedderChoice.of(embedder), read_zone(timezone)
    source = settings.configured_url() if url is None else url
    if source is None and not settings.embedded_allowed():
        raise InvalidInputError("MEMDB_EMBEDDED=0 forbids the embedded server. Pass a database URL, or set MEMDB_URL.")
    if source is None and read_url is not None:
        raise InvalidInputError("read_url needs the primary's URL too: the embedded server has no replica.")
    replica = None if read_url is None else Pool(read_url, bounds, writes=False)
    return Database(Pool(default_server() if source is None else source, bounds, replica), choice, zone)
