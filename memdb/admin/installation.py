"""Facts about the database around memdb's tables, for `memdb doctor`."""

from memdb.admin import distribution
from memdb.connections.connection import Connection, Row
from memdb.engine.schema_pieces import Piece, Sort, expected_pieces, present_pieces

_COLLECTION_IDS = "select id from memdb.collections"
# The rows that memdb.anchors lacks.
LOST_ANCHORS = "select id, language, analyzer_version from memdb.collections except select * from memdb.anchors"


def role_and_default_schema(connection: Connection) -> tuple[str, str | None]:
    [(role, schema)] = connection.rows("select quote_ident(current_user), current_schema()::text")
    return role, schema


def locale_without_case(connection: Connection) -> str | None:
    """The database's locale, if text search cannot fold the case of letters outside ASCII under it."""
    rows = connection.rows("""
        select datctype from pg_catalog.pg_database where datname = current_database()
        and to_tsvector('pg_catalog.simple', 'МОСКВА') <> to_tsvector('pg_catalog.simple', 'москва')""")
    return rows[0][0] if rows else None


def damaged_pieces(connection: Connection) -> list[Piece]:
    """The pieces of today's schema that are missing, and the functions with another body."""
    present = present_pieces(connection)
    return [
        piece
        for piece in expected_pieces()
        if present.get((piece.sort, piece.name)) != piece.body
        and (piece.table is None or (Sort.TABLE, piece.table) in present)
    ]


def script_for(connection: Connection, pieces: list[Piece]) -> str:
    """One transaction that creates the pieces, with the search path that a migration has."""
    path = connection.rows("select extnamespace::regnamespace::text from pg_extension where extname = 'vector'")
    start = ["begin", f"set local search_path = {', '.join(['pg_catalog', *(schema for (schema,) in path)])}"]
    steps = [sql for piece in pieces for sql in piece.sql]
    if distribution.was_distributed(connection):
        steps = distribution.redistributed(steps)
    return "\n".join(f"{sql};" for sql in [*start, *steps, "commit"])


def lagging_sequences(connection: Connection) -> list[tuple[str, int]]:
    """Each sequence that would give an id again, as after logical replication, and the highest id in use."""
    lagging = []
    # Citus gives the ids from 2**48 on to the workers' own sequences.
    most = 2 ** (48 if distribution.was_distributed(connection) else 63) - 1
    for piece in expected_pieces():
        if piece.sort is Sort.SEQUENCE and piece.table is not None:
            column = piece.name.removeprefix(f"{piece.table}_").removesuffix("_seq")
            [(highest,)] = connection.rows(f"select max({column}) from {piece.table} where {column} <= {most:d}")
            # Read afterwards, since a sequence moves on whatever the snapshot.
            sql = "select last_value from pg_catalog.pg_sequences where schemaname || '.' || sequencename = :name::text"
            [(last,)] = connection.rows(sql, name=piece.name)
            if (highest or 0) > (last or 0):
                lagging.append((piece.name, highest))
    return lagging


def leftover_rows(connection: Connection) -> list[str]:
    """FROM and WHERE for the rows that belong to no collection or vector set, for each table that has any."""
    columns = {piece.name for piece in expected_pieces() if piece.sort is Sort.COLUMN}
    found = []
    for table in [piece.name for piece in expected_pieces() if f"{piece.name}.collection_id" in columns]:
        owner = "memdb.anchors o where o.collection_id = t.collection_id"
        # Feedback outlives its vectors: `optimize` embeds kept queries again.
        if f"{table}.set_id" in columns and table not in {"memdb.feedback", "memdb.kept_queries"}:
            owner = "memdb.vector_sets o where (o.collection_id, o.id) = (t.collection_id, t.set_id)"
        rows = f"{table} t where not exists (select from {owner})"
        if table == "memdb.anchors":
            # Citus joins no table of the coordinator's to a distributed one.
            rows = f"{table} where collection_id in (select collection_id from {table} except {_COLLECTION_IDS})"
        # Rows of vector_tables outlive their set until memdb.drop_retired_tables runs.
        if table != "memdb.vector_tables" and connection.rows(f"select count(*) from {rows}")[0][0]:
            found.append(rows)
    return found


def has_lost_anchors(connection: Connection) -> bool:
    return bool(connection.rows(f"select count(*) from ({LOST_ANCHORS}) lost")[0][0])


def retired_tables(connection: Connection) -> list[str]:
    present = connection.rows(
        "select tablename::text from pg_catalog.pg_tables where schemaname = 'memdb' and tablename ~ '^vectors_[0-9]+$'"
    )
    kept = connection.rows("""
        select v.table_name, t.table_name from memdb.vector_sets v left join memdb.vector_tables t
          on (t.collection_id, t.set_id) = (v.collection_id, v.id) and tried_at is not null
        where v.table_name is not null or t.table_name is not null""")
    return sorted(f"memdb.{name}" for name in {name for (name,) in present}.difference(*kept))


def tables_with_triggers_off(connection: Connection) -> list[Row]:
    """Each table, and whether its foreign keys are off too, which takes a superuser to change."""
    return connection.rows("""
        select format('memdb.%I', relname), bool_or(tgisinternal)
        from pg_catalog.pg_trigger join pg_catalog.pg_class c on c.oid = tgrelid
        where relnamespace = 'memdb'::regnamespace and tgenabled in ('D', 'R') group by 1 order by 1""")
