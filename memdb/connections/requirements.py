"""What memdb needs of a server and its schema, checked before the first statement."""

from memdb.errors import SchemaError, ServerError
from memdb.schema.migrations import HEAD
from memdb.schema.sql import Connection

OLDEST_POSTGRESQL = 15
# Iterative index scans came with it.
OLDEST_PGVECTOR = (0, 8)

_HOW_TO_MIGRATE = "Run `memdb migrate`, `alembic upgrade head` or db.migrate()."


def check_server(connection: Connection) -> None:
    [(version, encoding, pgvector)] = connection.rows("""
        select current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
          (select extversion from pg_catalog.pg_extension where extname = 'vector')""")
    if version < OLDEST_POSTGRESQL:
        raise ServerError(f"PostgreSQL {version} is too old: memdb needs {OLDEST_POSTGRESQL} or later.")
    if encoding != "UTF8":
        raise ServerError(
            f"The database's encoding is {encoding}, and memdb needs UTF-8. "
            "Use one made with: CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0;"
        )
    if pgvector is not None and tuple(map(int, pgvector.split(".")[:2])) < OLDEST_PGVECTOR:
        raise ServerError(
            f"pgvector {pgvector} is too old: memdb needs 0.8 or later. "
            "Install that, then run: ALTER EXTENSION vector UPDATE;"
        )


def current_revision(connection: Connection) -> str | None:
    if not connection.rows(
        "select 1 from pg_catalog.pg_tables where (schemaname, tablename) = ('memdb', 'alembic_version')"
    ):
        return None
    return next((str(row[0]) for row in connection.rows("select version_num from memdb.alembic_version")), None)


def is_behind(revision: str | None) -> bool:
    """Revisions are numbered, so that a release can place one that it has never seen."""
    return revision is None or revision < HEAD


def check_schema(connection: Connection) -> None:
    revision = current_revision(connection)
    if revision is None:
        raise SchemaError(f"This database has no memdb schema yet. {_HOW_TO_MIGRATE}")
    if is_behind(revision):
        raise SchemaError(
            f"The memdb schema is at revision {revision}, and this release needs {HEAD}. {_HOW_TO_MIGRATE}"
        )
    if revision != HEAD:
        [(oldest,)] = connection.rows("select max(oldest_revision) from memdb.compatibility")
        if oldest > HEAD:
            raise SchemaError(
                f"The memdb schema is at revision {revision}, which is incompatible with this release "
                f"(revision {HEAD}). Upgrade memdb to one that knows revision {oldest}."
            )
