"""A set of vectors that grows into a table and index of its own. The threshold is lowered to 50 rows."""

import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sqlalchemy

import memdb
from memdb import ConflictError
from tests.support.audit import faults, hnsw_indexes
from tests.support.samples import keyed, keys, numbered


@pytest.fixture(autouse=True)
def _low_threshold(thresholds):
    thresholds(index_from_rows=50)


@pytest.fixture
def engine(url):
    return sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)


def closest(texts, text):
    return keys(texts.search(text, 1, mode="vector", min_similarity=0.99))


def test_the_add_that_crosses_the_threshold_builds_the_index_and_later_writes_keep_it(db, url, sql, embedder):
    texts = db.texts()
    texts.add(numbered(49))
    before = texts.search("w7", mode="vector")
    assert hnsw_indexes(url) == []
    texts.add(keyed(fiftieth="w7 but far away"))
    [table] = hnsw_indexes(url)
    assert sql("select count(*) from memdb.embeddings") == [(0,)]
    assert texts.search("w7", mode="vector", where={"key": {"$ne": "fiftieth"}}) == before

    texts.add([*keyed(k00001="changed", new="fresh"), *numbered(1, start=2)])
    texts.delete(["k00003"])
    assert [closest(texts, text) for text in ("changed", "fresh", "note w1", "note w2", "note w3")] == [
        ["k00001"],
        ["new"],
        [],
        ["k00002"],
        [],
    ]
    assert (hnsw_indexes(url), faults(url), len(embedder.embedded)) == ([table], {}, 52)

    texts.add(numbered(100, start=30, text="bulk"))
    assert (len(hnsw_indexes(url)), faults(url), closest(texts, "bulk w35")) == (1, {}, ["k00035"])


def test_a_transaction_builds_after_its_commit_and_not_after_a_rollback(db, url):
    with pytest.raises(ZeroDivisionError), db.transaction() as tx:
        tx.texts().add(numbered(60)) / 0
    assert hnsw_indexes(url) == []
    with db.transaction() as tx:
        tx.texts().add(numbered(60))
        assert closest(tx.texts(), "note w5") == ["k00005"]
    assert len(hnsw_indexes(url)) == 1


def test_nothing_is_built_in_a_callers_transaction(db, url, engine):
    with engine.begin() as connection:
        db.using(connection).texts().add(numbered(60))
    assert (hnsw_indexes(url), closest(db.texts(), "note w5")) == ([], ["k00005"])
    db.texts().optimize()
    [table] = hnsw_indexes(url)
    with engine.begin() as connection:
        db.using(connection).texts().add(numbered(60, start=60))
    db.texts().optimize()
    assert (hnsw_indexes(url), faults(url)) == ([table], {})


def test_a_failed_build_does_not_fail_the_write(db, url, sql, caplog, create_database, migrated, embedder):
    sql("""create function refuse() returns event_trigger language plpgsql as $$ begin raise 'no room'; end $$;
           create event trigger refuse on ddl_command_start when tag in ('CREATE INDEX') execute function refuse()""")
    with caplog.at_level(logging.WARNING, "memdb"):
        assert db.texts().add(numbered(60)) == 60
    assert "no room" in caplog.text
    assert sql("select tablename from pg_tables where tablename like 'vectors%'") == []
    assert closest(db.texts(), "note w5") == ["k00005"]

    with memdb.connect(elsewhere := create_database(migrated), embedder=embedder) as other:
        other.texts().add(numbered(60))
    assert len(hnsw_indexes(elsewhere)) == 1

    sql("drop event trigger refuse")
    db.texts().optimize()
    assert (len(hnsw_indexes(url)), faults(url)) == (1, {})


def test_writers_and_searchers_go_on_while_the_threshold_is_crossed(db, url):
    texts = db.texts()

    def write(writer):
        for n in range(writer * 100, writer * 100 + 40, 4):
            texts.add(numbered(4, start=n))
            texts.add(numbered(1, start=n, text="changed"))
            texts.delete([f"k{n + 1:05}"])
            assert keys(texts.search(f"changed w{n}", 1)) == [f"k{n:05}"]

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(4)))
    assert (texts.count(), len(hnsw_indexes(url)), faults(url)) == (120, 1, {})


def test_an_old_snapshot_cannot_write_vectors_to_where_they_were(db, url, engine):
    db.texts().add(numbered(40))
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        old = db.using(connection).texts()
        assert old.count() == 40
        db.texts().add(numbered(20, start=40))
        assert len(old.search("note", 100, mode="vector")) == 40
        for verb in (lambda: old.add(keyed(late="x")), lambda: old.delete(["k00001"]), old.clear):
            with pytest.raises(ConflictError):
                verb()
        connection.commit()
    assert faults(url) == {}


@pytest.mark.parametrize("verb", ["clear", "drop"])
def test_clear_and_drop_retire_the_table_unless_rolled_back(db, url, verb):
    texts = db.texts()
    texts.add(numbered(60))
    with pytest.raises(ZeroDivisionError), db.transaction() as tx:
        getattr(tx.texts(), verb)()
        assert closest(texts, "note w5") == ["k00005"]
        raise ZeroDivisionError
    assert (len(hnsw_indexes(url)), closest(texts, "note w5")) == (1, ["k00005"])
    getattr(texts, verb)()
    texts.add(keyed(a="note w5"))
    assert (hnsw_indexes(url), closest(texts, "note w5"), faults(url)) == ([], ["a"], {})


def test_a_graph_of_mostly_deleted_rows_misses_nothing_and_optimize_rebuilds_it(db, url):
    texts = db.texts()
    texts.add(numbered(600))
    before = hnsw_indexes(url)
    texts.delete(where={"metadata.n": {"$gte": 10}})
    assert sorted(keys(texts.search("note w300", 20, mode="vector"))) == keys(numbered(10))
    texts.optimize()
    assert hnsw_indexes(url) != before
    assert (len(texts.search("note w300", 20, mode="vector")), faults(url)) == (10, {})


@pytest.mark.parametrize(("dimensions", "indexes"), [(3072, 1), (4096, 0)])
def test_wide_vectors_work_and_past_the_index_limit_are_scanned(db, url, dimensions, indexes):
    vectors = np.random.default_rng(0).standard_normal((60, dimensions))
    texts = db.texts(embedder=None)
    texts.add(numbered(60), vectors=vectors)
    built = hnsw_indexes(url)
    texts.optimize()
    assert (len(built), hnsw_indexes(url)) == (indexes, built)
    [hit] = texts.search("", 1, mode="vector", vector=vectors[9])
    assert (hit.item.key, hit.score) == ("k00009", pytest.approx(1, abs=1e-3))
