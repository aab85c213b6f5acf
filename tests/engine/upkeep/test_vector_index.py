"""Building an HNSW index on a server that is busy, strict or replicated, and over equal vectors."""

import numpy as np
import psycopg
import pytest

import memdb
from tests.support.audit import faults, hnsw_indexes
from tests.support.citus import on_citus
from tests.support.samples import keyed, keys, numbered


@pytest.fixture(autouse=True)
def _low_threshold(thresholds):
    thresholds(index_from_rows=50)


def in_use(sql):
    return [table for (table,) in sql("select table_name from memdb.vector_sets where table_name is not null")]


@pytest.mark.parametrize("finisher", ["add", "optimize"])
def test_an_index_built_beside_an_open_transaction_is_kept_and_catches_up(db, url, sql, finisher):
    texts = db.texts()
    texts.add(numbered(45))
    with db.transaction() as tx:
        tx.texts().add(keyed(k00001="changed", held="late"))
        tx.texts().delete(["k00002"])
        texts.add(numbered(5, start=45))
        [built] = hnsw_indexes(url)
        tried = sql("select tried_at from memdb.vector_tables")
        texts.add(keyed(next="one more"))
        db.texts("other").add(keyed(a="a"))
        db.texts("other").drop()
        assert (hnsw_indexes(url), in_use(sql)) == ([built], [])
        assert sql("select tried_at from memdb.vector_tables") == tried, "The next add queued for the lock again."
    texts.optimize() if finisher == "optimize" else texts.add(keyed(last="after"))
    assert (hnsw_indexes(url), in_use(sql), faults(url)) == ([built], [built], {})
    assert keys(texts.search("changed", 1, mode="vector", min_similarity=0.99)) == ["k00001"]


def test_optimize_beside_an_open_transaction_says_so_and_clear_drops_what_it_built(db, url, sql, thresholds, caplog):
    thresholds(index_from_rows=100, index_pause_seconds=0)
    db.texts().add(numbered(60))
    thresholds(index_from_rows=50)
    with db.transaction() as tx:
        tx.texts().delete(["k00002"])
        db.texts().optimize()
    assert "built and kept" in caplog.text and len(hnsw_indexes(url)) == 1
    db.texts().clear()
    assert (hnsw_indexes(url), sql("table memdb.vector_tables")) == ([], [])


def test_a_build_outlasts_the_roles_statement_timeout(url, sql, embedder):
    sql("""create function slow() returns event_trigger language plpgsql as $$
           begin assert current_setting('statement_timeout') = '0'; end $$;
           create event trigger slow on ddl_command_start when tag in ('CREATE INDEX') execute function slow()""")
    with memdb.connect(f"{url}{'&' if '?' in url else '?'}options=-cstatement_timeout%3D1min", embedder=embedder) as db:
        db.texts().add(numbered(60))
    assert len(in_use(sql)) == 1


def test_a_small_add_leaves_a_far_larger_collection_to_optimize(db, url, thresholds, caplog):
    thresholds(index_from_rows=1000)
    db.texts().add(numbered(100))
    thresholds(index_from_rows=50)
    db.texts().add(keyed(a="a"))
    db.texts().add(keyed(b="b"))
    assert (hnsw_indexes(url), caplog.text.count("needs a vector index")) == ([], 1)
    db.texts().optimize()
    assert len(hnsw_indexes(url)) == 1


@pytest.mark.parametrize("what", ["all tables", "tables in schema memdb", "table memdb.embeddings"])
def test_under_a_publication_only_optimize_makes_a_table(db, url, sql, embedder, caplog, what):
    sql(f"create publication everything for {what}")
    texts = db.texts()
    texts.add(numbered(60))
    texts.reembed(type(embedder)("other"))
    assert hnsw_indexes(url) == [] and "logical replication" in caplog.text
    texts.optimize()
    [table] = in_use(sql)
    assert "REFRESH PUBLICATION" in caplog.text
    texts.add(numbered(60, start=60))
    assert (hnsw_indexes(url), sql("select count(*) from memdb.embeddings"), faults(url)) == ([table], [(0,)], {})


def test_equal_vectors_do_not_hide_their_neighbours(db, url, sql):
    rng = np.random.default_rng(0)
    crowd, others = rng.standard_normal(32), rng.standard_normal((1000, 32))
    others[:50] = crowd + 0.6 * others[:50]
    texts = db.texts(embedder=None)
    texts.add(numbered(2000), vectors=[*[crowd] * 1000, *others])

    def found(vector, k=1):
        return keys(texts.search("", k, mode="vector", vector=vector))

    assert [found(vector) for vector in others[:50]] == [[f"k{n:05}"] for n in range(1000, 1050)]
    assert found(crowd, 3) == ["k00000", "k00001", "k00002"]
    texts.delete(keys(numbered(998)))
    texts.add(keyed(k00998="moved", new="joined"), vectors=[-crowd, crowd])
    assert (found(crowd, 2), found(-crowd)) == (["k00999", "new"], ["k00998"])

    assert faults(url) == {}
    if not on_citus():
        db.migrate("0004", confirm=lambda _: None)
    assert sql("select count(*) from memdb.entries") == [(1003,)]


def test_optimize_takes_a_crowd_that_formed_later_out_of_the_graph(db, sql):
    texts, rng = db.texts(embedder=None), np.random.default_rng(0)
    texts.add(numbered(500), vectors=rng.standard_normal((500, 8)))
    texts.add(numbered(101, start=500), vectors=np.ones((101, 8)))
    assert sql("select crowds from memdb.vector_tables") == [(None,)]
    texts.optimize()
    built = in_use(sql)
    texts.optimize()
    assert (sql("select cardinality(crowds) from memdb.vector_tables"), in_use(sql)) == ([(1,)], built)


def test_a_crowd_counts_its_members_that_are_held_out_of_the_build(db, sql):
    texts = db.texts(embedder=None)
    texts.add(numbered(505), vectors=np.tile(np.eye(5), (101, 1)))
    built = in_use(sql)
    texts.optimize()
    assert (sql("select cardinality(crowds) from memdb.vector_tables"), in_use(sql)) == ([(5,)], built)


def test_a_search_leaves_pgvectors_settings_as_they_were(db, url, sql):
    db.texts().add(numbered(60))
    with psycopg.connect(url) as connection:
        connection.execute("set local hnsw.ef_search = 7; set local hnsw.iterative_scan = strict_order")
        near = "select count(*) from memdb.vector_sets, memdb.nearest(collection_id, id, %s::real[], 1000, 100)"
        assert connection.execute(near, [[1.0] * 32]).fetchone()[0] >= 60
        settings = "select current_setting('hnsw.ef_search'), current_setting('hnsw.iterative_scan')"
        assert connection.execute(settings).fetchone() == ("7", "strict_order")
