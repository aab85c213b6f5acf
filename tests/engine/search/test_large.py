"""One collection of 20,000 rows, with its HNSW index, that no test changes."""

import numpy as np
import pytest
import sqlalchemy

import memdb
from memdb import Text
from tests.support.audit import hnsw_indexes
from tests.support.citus import beside
from tests.support.samples import keys, numbered

ROWS = 20_000
VECTORS = np.random.default_rng(0).standard_normal((ROWS, 4))
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)
QUERY = VECTORS[7]


@pytest.fixture(scope="module")
def large_url(create_lasting_database, migrated):
    url = create_lasting_database(migrated)
    items = (
        Text(key=str(n), text=f"note w{n}" + " note" * 3 * (n >= ROWS - 500), metadata={"n": n, "group": n % 400})
        for n in range(ROWS)
    )
    with memdb.connect(url, embedder=None) as db:
        db.texts().add(items, vectors=VECTORS)
    assert len(hnsw_indexes(url)) == 1
    return url


@pytest.fixture
def large(large_url):
    with memdb.connect(large_url, embedder=None) as db:
        yield db


@pytest.fixture
def connection(large_url):
    url = large_url.replace("postgresql:", "postgresql+psycopg:")
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as opened:
        yield opened


def nearest(k, among=range(ROWS)):
    among = np.array(among)
    return {str(n) for n in among[np.argsort(-VECTORS[among] @ QUERY)[:k]]}


def rows_read(collection, verb):
    """How many rows and index entries of memdb's a call reads."""
    counter = """select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class
                 where relnamespace = 'memdb'::regnamespace"""
    [(before,)] = beside(collection, counter)
    verb()
    return beside(collection, counter)[0][0] - before


def test_a_selective_filter_gets_the_right_hits(large):
    hits = large.texts().search("", 10, mode="vector", vector=QUERY, where={"metadata.group": 3})
    assert set(keys(hits)) == nearest(10, range(3, ROWS, 400))
    for mode in ("hybrid", "keyword"):
        hits = large.texts().search("note", 10, mode=mode, vector=QUERY, where={"metadata.group": 3})
        assert [hit.item.metadata["group"] for hit in hits] == [3] * 10


def test_hundreds_that_pass_a_filter_are_ranked_by_how_often_they_hold_a_word(large):
    texts, where = large.texts(), {"metadata.group": {"$in": list(range(8))}}
    repeating = {str(n) for n in range(ROWS - 400, ROWS - 392)}
    assert texts.count(where) == 400
    assert set(keys(texts.search("note", 8, mode="keyword", where=where))) == repeating
    assert keys(texts.search("note", 1, vector=QUERY, where=where))[0] in repeating


def test_a_long_query_finds_its_one_match_among_hundreds_that_pass_a_filter(large):
    # The weightiest words are in records that fail the filter.
    query = " ".join(f"w{n} w{n}" for n in range(100, 200)) + " w19207"
    hits = large.texts().search(query, mode="keyword", where={"metadata.group": {"$in": list(range(8))}})
    assert keys(hits) == ["19207"]


def test_vectors_that_move_to_their_own_table_give_back_their_room(large):
    large.texts().optimize()  # in case the add's own vacuum gave way to autovacuum
    assert beside(large.texts(), "select pg_relation_size('memdb.embeddings')")[0][0] < ROWS


@pytest.mark.plain(reason="a connection's own settings stay on the coordinator")
def test_a_higher_ef_search_from_the_connection_lengthens_the_walk_and_a_lower_one_does_not_shorten_it(large_url):
    def pages_walked(ef_search):
        url = sqlalchemy.make_url(large_url).set(drivername="postgresql+psycopg")
        url = url.update_query_dict({"options": f"-c hnsw.ef_search={ef_search}"})
        with memdb.connect(large_url) as db, sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as c:
            db.using(c).texts().search("", mode="vector", vector=QUERY)
            assert c.scalar(sqlalchemy.text("show hnsw.ef_search")) == str(ef_search)
            fetched = "select pg_stat_get_xact_blocks_fetched(oid) from pg_class where relname like '%hnsw'"
            return c.scalar(sqlalchemy.text(fetched))

    assert pages_walked(10) == pages_walked(100) < pages_walked(800) / 2


@pytest.mark.parametrize("k", [100, 2000])
def test_a_large_k_is_filled(large, k):
    hits = large.texts().search("", k, mode="vector", vector=QUERY)
    assert len(set(keys(hits))) == k
    assert len(set(keys(hits)) & nearest(k)) >= 0.97 * k
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert [len(large.texts().search("note", k, mode=mode, vector=QUERY)) for mode in ("hybrid", "keyword")] == [k, k]


def test_a_broad_filter_that_shuns_the_nearest_still_fills_k(large):
    far = np.flatnonzero(VECTORS @ QUERY < 0)
    hits = large.texts().search("", 10, mode="vector", vector=QUERY, where={"metadata.n": {"$in": far.tolist()}})
    assert len(hits) == 10
    assert set(keys(hits)) <= nearest(30, far)


def test_a_rare_word_is_found_beside_a_common_one(large):
    assert keys(large.texts().search("note w19999", 1, mode="keyword")) == ["19999"]
    assert "19999" in keys(large.texts().search("note w19999", vector=QUERY))


# PostgreSQL may switch to a generic plan at a statement's sixth run.
def test_everyday_verbs_read_a_small_part_of_the_collection(large, connection):
    texts = large.using(connection).texts()
    verbs = {
        "get": (lambda: texts.get("5"), 20),
        "count": (texts.count, 20),
        "exact": (lambda: texts.search("note w5", mode="exact"), 20),
        "scan": (lambda: list(texts.scan(order_by="-created_at", limit=5)), 20),
        "filtered count": (lambda: texts.count({"metadata.group": 3}), 200),
        "keyword": (lambda: texts.search("w5", mode="keyword"), 50),
        "vector": (lambda: texts.search("", mode="vector", vector=QUERY), 1000),
        "add and delete": (lambda: (texts.add(numbered(1), vectors=[QUERY]), texts.delete(["k00000"])), 300),
        "update": (lambda: texts.update(["5"], set={"metadata.seen": True}), 100),
    }
    read = {name: max(rows_read(texts, verb) for _ in range(12)) for name, (verb, _) in verbs.items()}
    assert {name: rows for name, rows in read.items() if not 0 < rows <= verbs[name][1]} == {}


def test_a_collection_newer_than_the_statistics_is_not_read_quadratically(large, connection):
    pool = large.using(connection).experiences("new")
    items = [memdb.Experience(req=f"note w{n}", resp="", tag="t") for n in range(1000)]
    pool.add(items[0], vectors=VECTORS[:1])
    # In a small table, an older planner scans the collection for each batch of an update, in place of its list of ids.
    reads_for_a_row = 50 if connection.dialect.server_version_info >= (17,) else 100
    for verb in (
        lambda: pool.add(items, vectors=VECTORS[:1000]),
        lambda: pool.add(items, vectors=VECTORS[:1000]),
        lambda: pool.search("note", vector=QUERY, where={"tag": "t"}),
        lambda: list(pool.scan({"tag": "t"})),
        lambda: pool.update(where={"tag": "t"}, set={"score": 1, "metadata.seen": True}),
        lambda: pool.delete(where={"score": 1}),
    ):
        assert 0 < rows_read(pool, verb) < reads_for_a_row * len(items)
