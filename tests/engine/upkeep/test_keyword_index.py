"""The index of words and numbers stays small and cheap with nobody running optimize."""

import pytest
import sqlalchemy

from memdb import Text
from tests.support.audit import faults
from tests.support.citus import beside
from tests.support.samples import keyed, numbered


@pytest.fixture
def engine(url):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    yield engine
    engine.dispose()


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_rewriting_records_leaves_one_row_of_counts_for_each_word_in_use(db, sql, engine, level):
    for n in range(20):
        with engine.execution_options(isolation_level=level).begin() as connection:
            db.using(connection).texts(embedder=None).add(keyed(a=f"note w{n}"))
    assert sql("select lexeme, entries from memdb.counts order by 1") == [("", 1), ("note", 1), ("w19", 1)]


def test_rows_that_an_old_snapshot_had_to_insert_are_merged_by_the_next_write(db, url, sql, engine):
    texts = db.texts(embedder=None)
    texts.add(keyed(a="note first", b="note"))
    with engine.execution_options(isolation_level="REPEATABLE READ").begin() as connection:
        old = db.using(connection).texts(embedder=None)
        old.count()
        texts.add(keyed(c="note"))
        for n in range(5):
            old.add(keyed(a=f"note w{n}"))
    assert faults(url) == {}
    texts.add(keyed(d="other words"))
    assert sql("select lexeme, entries from memdb.counts order by 1") == [("", 4), ("note", 3), ("w4", 1), ("word", 1)]


def test_counting_a_word_does_not_read_the_versions_that_an_open_transaction_keeps(db, engine):
    db.texts(embedder=None).add(keyed(a="a"))
    write = """select memdb.index_words(id, 1, array[nextval('memdb.entries_id_seq')],
                 array[to_tsvector('simple', 'one two three four five six seven')], '{7}') from memdb.collections"""
    read = "select pg_stat_get_xact_blocks_fetched(to_regclass('memdb.counts'))"
    with engine.connect() as connection:
        pages = []
        for _ in range(2):
            before = beside(db.using(connection).texts(), read)[0][0]
            connection.exec_driver_sql(f"{write}, generate_series(1, 300)")
            pages.append(beside(db.using(connection).texts(), read)[0][0] - before)
    assert pages[1] < 1.2 * pages[0]


def test_large_metadata_is_never_gathered_into_one_array(db, url, sql):
    # At full size the array passes PostgreSQL's 1 GB. This stands in a limit of one such document.
    sql("""alter function memdb.numbers_in rename to numbers_in_any_size;
           create function memdb.numbers_in(ids bigint[], documents jsonb[])
           returns table (path bigint, value float8, entry_id bigint) language plpgsql as $$
           begin
             assert length(documents::text) < 100000, 'array size exceeds the maximum allowed';
             return query select * from memdb.numbers_in_any_size(ids, documents);
           end $$""")
    texts = db.texts(embedder=None)
    texts.add([*numbered(3), *(Text(key=k, text=k, metadata={"n": 1, "all": [0] * 20_000}) for k in "abcd")])
    texts.update(["a", "b", "k00001"], set={"metadata.n": 7})
    sql("delete from memdb.numbers where value = 7")
    texts.optimize()
    assert texts.count({"metadata.n": {"$gt": 6}}) == 3
    assert (texts.delete(["a", "b", "c", "k00002"]), faults(url)) == (4, {})
