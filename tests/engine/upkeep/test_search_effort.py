"""A graph is walked as far as its own vectors need."""

import numpy as np
import pytest

import memdb
from memdb import Text
from tests.support.audit import faults, hnsw_indexes

ROWS = 5000


def recall(texts, vectors, queries):
    exact = np.argsort(-queries @ (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).T)[:, :10]
    found = [{int(hit.item.key) for hit in texts.search("", 10, mode="vector", vector=query)} for query in queries]
    return np.mean([len(these & set(those)) / 10 for these, those in zip(found, exact, strict=True)])


@pytest.fixture
def indexed(url, thresholds, monkeypatch):
    # A copy in the client would answer in place of the graph.
    monkeypatch.setenv("MEMDB_CACHE_MB", "0")
    thresholds(index_from_rows=ROWS)
    with memdb.connect(url, embedder=None) as db:

        def load(vectors):
            db.texts().add((Text(key=str(n), text="x") for n in range(ROWS)), vectors=vectors)
            assert len(hnsw_indexes(url)) == 1 and faults(url) == {}
            return db.texts()

        yield load


def test_easy_vectors_keep_the_shortest_walk(indexed, sql):
    indexed(np.random.default_rng(0).standard_normal((ROWS, 4)))
    assert sql("select effort, measured_rows from memdb.vector_tables") == [(100, ROWS - 50)]


def test_hard_vectors_get_a_longer_one(indexed, sql):
    vectors, queries = np.split(np.random.default_rng(0).standard_normal((ROWS + 60, 128)), [ROWS])
    texts = indexed(vectors)
    assert recall(texts, vectors, queries) >= 0.95
    sql("update memdb.vector_tables set effort = null")
    assert recall(texts, vectors, queries) < 0.93
