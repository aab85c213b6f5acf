"""An account of the tables that is independent of the code that keeps them."""

import psycopg

from tests.support.citus import total

_LEXEMES = "select collection_id, id, length, lexemes from memdb.entries"
_LATER_LEXEMES = "select collection_id, entry_id, length, lexemes from memdb.later_lexemes"
_EXPECTED_POSTINGS = """select collection_id, id, lexeme collate "C", cardinality(positions), length
                        from ({lexemes}) e, unnest(lexemes)"""
_ROWS = "select collection_id, entry_id, lexeme, tf, length from memdb.postings"
_PACKED = """select collection_id, p % (2 ^ 39)::bigint, lexeme, p >> 54, (p >> 39) % 32768
             from memdb.posting_blocks, unnest(postings) p"""
_EXPECTED_COUNTS = """
    select collection_id, lexeme collate "C", count(*), 0 from ({lexemes}) e, unnest(lexemes) group by 1, 2
    union all select collection_id, '', count(*), sum(length) from memdb.entries group by 1"""
_COUNTS = """select collection_id, lexeme, sum(entries), sum(tokens) from memdb.counts group by 1, 2
             having (sum(entries), sum(tokens)) <> (0, 0)"""
_EXPECTED_NUMBERS = """
    with recursive member (entry, value) as (
      select id, metadata from memdb.entries union all
      select entry, child.value from member, jsonb_each(case jsonb_typeof(value) when 'object' then value end) child)
    select entry, value::float8 from member where jsonb_typeof(value) = 'number'"""
_NUMBERS = "select entry_id, value from memdb.numbers"
_TEXTS = "select collection_id, id, text_hash from memdb.entries"
_EXPECTED_VECTORS = f"{_TEXTS} where text <> '' and collection_id in (select collection_id from memdb.vector_sets)"


def faults(url):
    """Where the indexes disagree with the rows, and in how many places."""
    with psycopg.connect(url) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        own = connection.execute("select table_name from memdb.vector_sets where table_name is not null").fetchall()
        [(has_blocks,)] = connection.execute("select to_regclass('memdb.posting_blocks') is not null")
        [(has_pieces,)] = connection.execute("select to_regclass('memdb.later_lexemes') is not null")
        sort_key = "length_per_tf" if has_pieces else "dilution"
        postings = f"{_ROWS} where {sort_key} > 0 union all {_PACKED}" if has_blocks else _ROWS
        lexemes = f"{_LEXEMES} union all {_LATER_LEXEMES}" if has_pieces else _LEXEMES
        counts = _EXPECTED_COUNTS.format(lexemes=lexemes)
        retracted = f"{_EXPECTED_POSTINGS.format(lexemes=lexemes)} union all {_ROWS} where {sort_key} < 0"
        rows = " union all ".join(
            f"select collection_id, entry_id, text_hash, {'pieces' if has_pieces else '1 pieces'} from memdb.{table}"
            for (table,) in [("embeddings",), *own]
        )
        # An entry has one vector, or else one more than it has pieces.
        vectors = f"""select collection_id, entry_id, text_hash from ({rows}) v group by 1, 2, 3, pieces
                      having count(*) = pieces + (pieces > 1)::int"""
        owners = f"select distinct collection_id, entry_id, text_hash from ({rows}) v"
        differences = {
            "missing postings": (retracted, postings),
            "stray postings": (postings, retracted),
            "missing counts": (counts, _COUNTS),
            "stray counts": (_COUNTS, counts),
            "missing numbers": (_EXPECTED_NUMBERS, _NUMBERS),
            "stray numbers": (_NUMBERS, _EXPECTED_NUMBERS),
            "stray vectors": (owners, _TEXTS),
            "missing vectors": (_EXPECTED_VECTORS, vectors),
        }
        found = {
            name: total(connection, f"select count(*) from (({these}) except all ({those})) d")
            for name, (these, those) in differences.items()
        }
    return {name: count for name, count in found.items() if count}


def contents(url):
    """Every row of every table of memdb's, as text."""
    with psycopg.connect(url) as connection:
        tables = connection.execute("select tablename from pg_tables where schemaname = 'memdb'").fetchall()
        return {
            table: sorted(row for (row,) in connection.execute(f"select t::text from memdb.{table} t"))
            for (table,) in tables
        }


def hnsw_indexes(url):
    with psycopg.connect(url) as connection:
        found = connection.execute("select tablename from pg_indexes where indexdef like '%USING hnsw%' order by 1")
        return [table for (table,) in found]
