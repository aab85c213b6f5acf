"""Facts about the database around memdb's tables, for `memdb doctor`."""

from memdb.connections.connection import Connection, Row
from memdb.engine.schema_pieces import Piece, Sort, expected_pieces, present_pieces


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
    return "\n".join(f"{sql};" for sql in [*start, *(sql for piece in pieces for sql in piece.sql), "commit"])


def lagging_sequences(connection: Connection) -> list[tuple[str, int]]:
    """Each sequence that would give an id again, as after logical replication, and the highest id in use."""
    lagging = []
    for piece in expected_pieces():
        if piece.sort is Sort.SEQUENCE and piece.table is not None:
            column = piece.name.removeprefix(f"{piece.table}_").removesuffix("_seq")
            [(highest,)] = connection.rows(f"select max({column}) from {piece.table}")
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
        if table == "memdb.anchors":
            owner = "memdb.collections o where o.id = t.collection_id"
        # Feedback outlives its vectors: `optimize` embeds kept queries again.
        if f"{table}.set_id" in columns and table not in {"memdb.feedback", "memdb.kept_queries"}:
            owner = "memdb.vector_sets o where (o.collection_id, o.id) = (t.collection_id, t.set_id)"
        rows = f"{table} t where not exists (select from {owner})"
        # Rows of vector_tables outlive their set until memdb.drop_retired_tables runs.
        if table != "memdb.vector_tables" and connection.rows(f"select count(*) from {rows}")[0][0]:
            found.append(rows)
    return found


def retired_tables(connection: Connection) -> list[str]:
    rows = connection.rows("""
        select 'memdb.' || tablename from pg_catalog.pg_tables,
          lateral (select tablename::text collate "default") n(own)
        where schemaname = 'memdb' and own ~ '^vectors_[0-9]+$' and not exists (
          select from memdb.vector_sets v left join memdb.vector_tables t
            on (t.collection_id, t.set_id) = (v.collection_id, v.id) and tried_at is not null
          where own in (v.table_name, t.table_name)) order by 1""")
    return [name for (name,) in rows]


def tables_with_triggers_off(connection: Connection) -> list[Row]:
    """Each table, and whether its foreign keys are off too, which takes a superuser to change."""
    return connection.rows("""
        select format('memdb.%I', relname), bool_or(tgisinternal)
        from pg_catalog.pg_trigger join pg_catalog.pg_class c on c.oid = tgrelid
        where relnamespace = 'memdb'::regnamespace and tgenabled in ('D', 'R') group by 1 order by 1""")
