"""Facts about the database around memdb's tables, for `memdb doctor`."""

from memdb.connections.connection import Connection, Row
from memdb.engine.tables import Base


def role_and_default_schema(connection: Connection) -> tuple[str, str | None]:
    [(role, schema)] = connection.rows("select quote_ident(current_user), current_schema()::text")
    return role, schema


def locale_without_case(connection: Connection) -> str | None:
    """The database's locale, if text search cannot fold the case of letters outside ASCII under it."""
    rows = connection.rows("""
        select datctype from pg_catalog.pg_database where datname = current_database()
        and to_tsvector('pg_catalog.simple', 'МОСКВА') <> to_tsvector('pg_catalog.simple', 'москва')""")
    return rows[0][0] if rows else None


def missing_tables(connection: Connection) -> list[str]:
    rows = connection.rows("select 'memdb.' || tablename from pg_catalog.pg_tables where schemaname = 'memdb'")
    return sorted(set(Base.metadata.tables) - {name for (name,) in rows})


def tables_with_triggers_off(connection: Connection) -> list[Row]:
    """Each table, and whether its foreign keys are off too, which takes a superuser to change."""
    return connection.rows("""
        select format('memdb.%I', relname), bool_or(tgisinternal)
        from pg_catalog.pg_trigger join pg_catalog.pg_class c on c.oid = tgrelid
        where relnamespace = 'memdb'::regnamespace and tgenabled in ('D', 'R') group by 1 order by 1""")
