"""Finding the indexes that are missing or invalid, and restoring them from the schema's files."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from memdb.connections.connection import Connection
from memdb.connections.revisions import HEAD
from memdb.engine.schema_pieces import Piece, Sort, expected_pieces
from memdb.engine.upkeep import tables as _tables  # noqa: F401 (it declares two of the tables)
from memdb.engine.upkeep.vector_index import lift_time_limits


class IndexState(StrEnum):
    MISSING = "missing"
    INVALID = "invalid"
    # For vectors only: many are not in an index, many in it are identical, or the set's own table is gone.
    DUE = "due"
    DUPLICATES = "duplicates"
    LOST = "lost"


@dataclass(frozen=True)
class BrokenIndex:
    name: str
    state: IndexState
    statements: tuple[str, ...]
    # Whether the connection's role may run them.
    allowed: bool
    # Whether writers go on meanwhile. The statements then cannot run in a transaction.
    concurrent: bool = False


def _declared(connection: Connection) -> Iterator[tuple[str, str, Piece]]:
    """Each index, after its table's name and its own."""
    for piece in expected_pieces():
        if piece.sort is Sort.INDEX and piece.table is not None:
            yield piece.table.removeprefix("memdb."), piece.name.removeprefix("memdb."), piece
    [(distributed,)] = connection.rows("select memdb.is_distributed()")
    for (own,) in connection.rows("select table_name from memdb.vector_sets where table_name ~ '^vectors_[0-9]+$'"):
        add = f"alter table memdb.{own} add primary key (entry_id, piece_start)"
        if distributed:
            add = f"do 'begin set local citus.allow_unsafe_constraints = on; {add}; end'"
        yield own, f"{own}_pkey", Piece(Sort.INDEX, f"memdb.{own}_pkey", (add,))


def broken_indexes(connection: Connection) -> list[BrokenIndex]:
    """All but HNSW indexes, which `memdb.index_vectors` builds."""
    declared = sorted(_declared(connection), key=lambda index: index[:2])
    rows = connection.rows("""
        select t.relname::text, pg_has_role(t.relowner, 'usage'),
          case when current_setting('server_version_num')::int < 170000 then pg_has_role(t.relowner, 'usage')
               else has_table_privilege(t.oid, 'maintain') end,
          array(select c.relname::text from pg_catalog.pg_index join pg_catalog.pg_class c on c.oid = indexrelid
                where indrelid = t.oid and indisvalid),
          array(select c.relname::text from pg_catalog.pg_index join pg_catalog.pg_class c on c.oid = indexrelid
                where indrelid = t.oid and not indisvalid)
        from pg_catalog.pg_class t where relnamespace = 'memdb'::regnamespace and relkind = 'r'""")
    tables = {row[0]: row[1:] for row in rows}
    # A newer release may have dropped an index on purpose.
    newer = connection.rows("select 1 from memdb.alembic_version where version_num > :head::text", head=HEAD)
    broken = []
    for table, name, piece in declared:
        if table not in tables:
            continue
        owns, maintains, valid, invalid = tables[table]
        state = IndexState.INVALID if name in invalid else IndexState.MISSING
        if name in valid or (newer and state is IndexState.MISSING):
            continue
        if piece.is_plain_index and (owns or state is IndexState.MISSING):
            drop = [f"drop index concurrently memdb.{name}"] if state is IndexState.INVALID else []
            create = piece.sql[0].replace("index", "index concurrently", 1)
            broken.append(BrokenIndex(name, state, (*drop, create, *piece.sql[1:]), owns, concurrent=True))
        elif state is IndexState.INVALID:
            broken.append(BrokenIndex(name, state, (f"reindex index memdb.{name}",), maintains))
        else:
            broken.append(BrokenIndex(name, state, piece.sql, owns))
    return broken


def restore_concurrently(connection: Connection, name: str) -> bool:
    """Call it outside a transaction. Returns False if another session is building an index of memdb's."""
    if connection.rows("""select 1 from pg_catalog.pg_stat_progress_create_index p, pg_catalog.pg_class c
                          where datname = current_database() and c.oid = p.index_relid
                          and relnamespace = 'memdb'::regnamespace and command ~ 'CONCURRENTLY' """):
        return False
    _run_statements(connection, name)
    return True


def restore(connection: Connection, name: str) -> None:
    """Call it in a transaction of its own. Writers wait while the index is built."""
    lift_time_limits(connection)
    connection.rows("select set_config('lock_timeout', '5s', true)")
    connection.rows("select 1 from pg_advisory_xact_lock(hashtextextended('memdb restores an index', 0))")
    _run_statements(connection, name)


def _run_statements(connection: Connection, name: str) -> None:
    for index in broken_indexes(connection):
        if index.name == name:
            for statement in index.statements:
                connection.rows(statement)


def vector_index_state(connection: Connection, collection: int, from_rows: int) -> IndexState | None:
    """What is wrong with the active set's table or HNSW index, if anything."""
    rows = connection.rows(
        """select case
             when table_name is null then case when memdb.needs_index(row(v.*), :from_rows::int) then 'due' end
             when own is null then 'lost'
             when valid is null then 'missing'
             when not valid then 'invalid'
             when exists (select from memdb.embeddings e where (e.collection_id, set_id) = (v.collection_id, v.id))
               then 'due'
             when memdb.has_new_crowds(row(v.*)) then 'duplicates' end
           from memdb.vector_sets v, to_regclass('memdb.' || quote_ident(table_name)) own,
             memdb.hnsw_is_valid(collection_id, table_name) valid
           where collection_id = :collection::bigint and state = 'active'""",
        collection=collection,
        from_rows=from_rows,
    )
    return IndexState(rows[0][0]) if rows and rows[0][0] else None


def forget_lost_vector_tables(connection: Connection, collection: int) -> None:
    connection.rows(
        """update memdb.vector_sets set table_name = null where collection_id = :collection::bigint
           and table_name is not null and to_regclass('memdb.' || quote_ident(table_name)) is null""",
        collection=collection,
    )
