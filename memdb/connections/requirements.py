"""What memdb needs of a server and its schema, checked before the first statement."""

import re

from memdb.connections.connection import Connection
from memdb.connections.revisions import BASE, HEAD
from memdb.errors import SchemaError, ServerError

# The oldest that the tests run on.
OLDEST_POSTGRESQL = 15
# Iterative index scans came with it.
OLDEST_PGVECTOR = (0, 8)

_HOW_TO_MIGRATE = "Run `memdb migrate`, `alembic upgrade head` or db.migrate()."


def check_server(connection: Connection) -> str:
    """Refuse a server that memdb cannot use. Returns the versions, in words."""
    [(major, version, encoding, pgvector)] = connection.rows("""
        select current_setting('server_version_num')::int / 10000,
          split_part(current_setting('server_version'), ' ', 1), current_setting('server_encoding'),
          (select extversion from pg_catalog.pg_extension where extname = 'vector')""")
    if major < OLDEST_POSTGRESQL:
        raise ServerError._with_remedy(
            f"PostgreSQL {version} is too old: memdb needs {OLDEST_POSTGRESQL} or later.", "Upgrade the server."
        )
    if encoding != "UTF8":
        raise ServerError._with_remedy(
            f"The database's encoding is {encoding}, and memdb needs UTF-8.",
            "Use one made with: CREATE DATABASE name ENCODING 'UTF8' LOCALE 'C.UTF-8' TEMPLATE template0;",
        )
    if pgvector is not None and tuple(map(int, re.findall(r"\d+", pgvector)[:2])) < OLDEST_PGVECTOR:
        raise ServerError._with_remedy(
            f"pgvector {pgvector} is too old: memdb needs 0.8 or later.",
            "Install that, then run: ALTER EXTENSION vector UPDATE;",
        )
    return f"PostgreSQL {version}, " + (f"pgvector {pgvector}" if pgvector else "pgvector not created yet")


def current_revision(connection: Connection) -> str:
    if not connection.rows(
        "select 1 from pg_catalog.pg_tables where (schemaname, tablename) = ('memdb', 'alembic_version')"
    ):
        return BASE
    return next((str(row[0]) for row in connection.rows("select version_num from memdb.alembic_version")), BASE)


def check_schema(connection: Connection) -> str:
    """Refuse a schema that this release cannot work on. Returns its state, in words."""
    revision = current_revision(connection)
    if revision == BASE:
        raise SchemaError._with_remedy("This database has no memdb schema yet.", _HOW_TO_MIGRATE)
    if revision < HEAD:
        raise SchemaError._with_remedy(
            f"The memdb schema is at revision {revision}, and this release needs {HEAD}.", _HOW_TO_MIGRATE
        )
    if revision > HEAD:
        raise SchemaError._with_remedy(
            f"The memdb schema is at revision {revision}, which is incompatible with this release (revision {HEAD}).",
            f"Upgrade memdb to one that knows revision {revision}.",
        )
    return f"The memdb schema is up to date, at revision {revision}."


def check_usable(connection: Connection) -> None:
    """Both checks. A reporter may not read the revision, and needs only the views, so its schema is not checked."""
    check_server(connection)
    if not connection.rows("""
        select 1 from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = relnamespace
        where (nspname, relname) = ('memdb', 'alembic_version') and not has_table_privilege(c.oid, 'select')"""):
        check_schema(connection)
