"""With a copy of a set's vectors in the client, the hits are those of a scan."""

from functools import partial

import numpy as np
import psycopg
import pytest

import memdb
from memdb import Text
from memdb.engine.vectors import copies
from tests.support.embedders import WordEmbedder

ROWS = 400
RNG = np.random.default_rng(0)
VECTORS, QUERIES = RNG.standard_normal((ROWS, 24)), RNG.standard_normal((12, 24))


def fill(texts, vectors=VECTORS):
    texts.add([Text(key=f"{n:03}", text=f"note w{n % 7}") for n in range(len(vectors))], vectors=vectors)
    return texts


def hits(texts, queries=QUERIES, k=5, **options):
    search = partial(texts.search, "w3", k, **options)
    return [
        [(hit.item.key, hit.score, hit.vector_score) for hit in search(mode=mode, vector=query)]
        for query in queries
        for mode in ("vector", "hybrid")
    ]


def scanned(db, name="default", **options):
    """A transaction uses no copy."""
    with db.transaction() as tx:
        return hits(tx.texts(name), **options)


@pytest.fixture
def answers(monkeypatch, thresholds):
    """For each search that offered a shortlist, whether the server took it."""
    thresholds(copy_from_rows=100, scans_before_copy=2)
    monkeypatch.setattr(copies, "_cache", copies._Cache())
    taken, answered = [], copies.Shortlist.answered
    monkeypatch.setattr(copies.Shortlist, "answered", lambda self, n: (taken.append(n is not None), answered(self, n)))
    return taken


@pytest.fixture
def db(url):
    with memdb.connect(url, embedder=None) as database:
        yield database


@pytest.fixture
def other(url):
    with memdb.connect(url, embedder=None) as database:
        yield database


@pytest.fixture
def copied(db, answers):
    texts = fill(db.texts())
    hits(texts)
    assert len(answers) == 2 * len(QUERIES) - 1 and all(answers)
    answers.clear()
    return texts


def test_hits_are_those_of_a_scan(db, copied, answers):
    assert hits(copied) == scanned(db)
    assert hits(copied, k=90) == scanned(db, k=90)
    assert answers == [True] * 4 * len(QUERIES)


def test_the_server_reads_only_the_shortlist(db, copied, sql):
    stamp = sql("select bit_xor(stamp) from memdb.stamps")
    best = copied.search("", 1, mode="vector", vector=-VECTORS[0])[0].item.key
    sql("update memdb.embeddings set embedding = %s::real[]::halfvec where entry_id = 1", [list(-VECTORS[0])])
    # With the stamp put back, the change goes unnoticed, as it could not if the set were scanned.
    sql("update memdb.stamps set stamp = %s", stamp[0])
    assert copied.search("", 1, mode="vector", vector=-VECTORS[0])[0].item.key == best != "000"


def test_the_copy_outlasts_adds_by_others(db, other, copied, answers):
    for n, query in enumerate(QUERIES):
        other.texts().add([Text(key=f"new{n}", text="w3")], vectors=[query])
        assert copied.search("", 1, mode="vector", vector=query)[0].item.key == f"new{n}"
    assert hits(copied) == scanned(db)
    assert len(answers) == 3 * len(QUERIES) and all(answers)


CHANGES = {
    "delete": lambda texts, sql: texts.delete([f"{n:03}" for n in range(0, ROWS, 2)]),
    "another vector": lambda texts, sql: texts.add([Text(key="003", text="note w3")], vectors=QUERIES[:1]),
    "another text": lambda texts, sql: texts.add([Text(key="003", text="changed")], vectors=QUERIES[:1]),
    "plain SQL": lambda texts, sql: sql("delete from memdb.entries where key < '200'"),
    "clear": lambda texts, sql: (texts.clear(), fill(texts, -VECTORS)),
    "reembed": lambda texts, sql: texts.reembed(WordEmbedder(dimensions=24)),
    "truncate": lambda texts, sql: (sql("truncate memdb.entries restart identity cascade"), fill(texts, -VECTORS)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_by_another_is_seen_at_once(db, other, copied, answers, sql, change):
    before = scanned(db)
    CHANGES[change](other.texts(), sql)
    assert hits(copied) == scanned(db) != before
    assert answers[-1]  # a new copy


def test_a_set_that_grew_by_small_adds_is_copied_as_soon(db, answers):
    texts = db.texts()
    for n in range(0, ROWS, 50):
        texts.add([Text(key=str(m), text="w3") for m in range(n, n + 50)], vectors=VECTORS[n : n + 50])
    hits(texts, QUERIES[:1])
    assert answers == [True]


def test_other_vectors_for_the_same_records_after_a_restore_are_seen(db, answers, sql):
    texts, more = fill(db.texts()), [Text(key=f"new{n}", text="w3") for n in range(len(QUERIES))]
    [(stamp,)] = sql("select stamp from memdb.stamps")
    texts.add(more, vectors=-QUERIES)
    hits(texts)
    # As a dump from before that add would leave it.
    texts.delete([record.key for record in more])
    sql("update memdb.stamps set stamp = %s", [stamp])
    sql("select setval('memdb.entries_id_seq', %s)", [ROWS])
    texts.add(more, vectors=QUERIES)
    assert hits(texts) == scanned(db)


@pytest.mark.plain(reason="a distributed database has no older revision")
def test_a_change_between_a_downgrade_and_an_upgrade_is_seen(db, other, answers, sql):
    texts = fill(db.texts())
    for change in ("select", "delete from memdb.entries where key < '200'"):
        other.migrate("0005")
        sql(change)
        other.migrate()
        assert hits(texts) == scanned(db)
    assert answers[-1]


def test_an_add_that_commits_after_a_higher_id_is_seen(db, other, answers):
    texts = fill(db.texts())
    with other.transaction() as tx:
        tx.texts().add([Text(key="late", text="w3")], vectors=QUERIES[:1])
        texts.add([Text(key="early", text="w3")], vectors=QUERIES[1:2])
        assert hits(texts) == scanned(db)
        assert all(answers) and answers
    assert texts.search("", 1, mode="vector", vector=QUERIES[0])[0].item.key == "late"


def test_what_is_rolled_back_never_shows(db, url, copied, answers):
    before = hits(copied)
    with psycopg.connect(url) as connection:
        connection.execute("delete from memdb.entries where key < '200'")
        assert hits(copied) == before
        connection.rollback()
    assert hits(copied) == before and all(answers)


def test_a_filter_is_applied_to_a_longer_shortlist(db, copied, answers):
    where = {"key": {"$gte": "100"}}
    assert hits(copied, where=where) == scanned(db, where=where)
    assert answers == [True] * 2 * len(QUERIES)


def test_a_filter_that_rejects_the_nearest_still_gives_the_best_that_pass(db, copied, answers):
    nearest = [hit.item.key for hit in copied.search("", 150, mode="vector", vector=QUERIES[0])]
    # A later record is on every shortlist, however far it is.
    copied.add([Text(key=f"far{n}", text="far") for n in range(60)], vectors=VECTORS[:60] - 9 * QUERIES[0])
    asked = {"where": {"key": {"$nin": nearest}}, "queries": QUERIES[:1]}
    assert hits(copied, **asked) == scanned(db, **asked)
    assert all(answers)


@pytest.mark.parametrize(
    "skewed",
    [lambda v: v + 5, lambda v: v + 30 * np.eye(24)[0], lambda v: (v > 1) + 1e-3],
    ids=["close", "spike", "sparse"],
)
def test_rounding_loses_no_hit(db, answers, skewed):
    assert hits(fill(db.texts(), skewed(VECTORS)), skewed(QUERIES)) == scanned(db, queries=skewed(QUERIES))
    assert any(answers)


@pytest.fixture
def indexed(db, answers, thresholds, monkeypatch, sql):
    """A set with a graph, whose copy is read in four parts."""
    thresholds(index_from_rows=200)
    monkeypatch.setattr(copies, "NUMBERS_AT_ONCE", 100 * 24)
    texts = fill(db.texts())
    assert sql("select count(*) from memdb.embeddings") == [(0,)]
    hits(texts)
    assert answers == [True] * (2 * len(QUERIES) - 4)
    answers.clear()
    return texts


def nearest_keys(texts, query):
    return [hit.item.key for hit in texts.search("", 5, mode="vector", vector=query)]


def test_a_set_with_a_graph_is_searched_exactly(indexed, answers):
    units = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    for query in QUERIES:
        assert nearest_keys(indexed, query) == [f"{n:03}" for n in np.argsort(-units @ query)[:5]]
    assert answers == [True] * len(QUERIES)


def test_a_copy_takes_in_what_is_added(other, indexed, answers, monkeypatch):
    monkeypatch.setattr(copies, "MOST_ADDED", 2)
    for n, query in enumerate(QUERIES):
        other.texts().add([Text(key=f"new{n}", text="w3")], vectors=[query])
        assert nearest_keys(indexed, query)[0] == f"new{n}"
    assert [nearest_keys(indexed, query)[0] for query in QUERIES] == [f"new{n}" for n in range(len(QUERIES))]
    assert answers == [True] * 2 * len(QUERIES)
    [watched] = copies._cache.watched.values()
    assert len(watched.copy.vectors.ids) >= ROWS + len(QUERIES) - 2


@pytest.mark.parametrize("change", ["delete", "another vector", "another text", "plain SQL"])
def test_a_change_to_a_set_with_a_graph_is_seen_at_once(db, other, indexed, answers, sql, change):
    CHANGES[change](other.texts(), sql)
    assert hits(indexed, QUERIES[:1]) == scanned(db, queries=QUERIES[:1])
    assert answers == [False]


def test_a_change_while_a_copy_is_read_is_seen(db, other, answers, monkeypatch):
    monkeypatch.setattr(copies, "NUMBERS_AT_ONCE", 100 * 24)
    texts = fill(db.texts())
    hits(texts, QUERIES[:1])
    CHANGES["another vector"](other.texts(), None)
    assert {nearest_keys(texts, QUERIES[0])[0] for _ in range(15)} == {"003"}
    assert (answers[0], answers[-1]) == (False, True)


def test_expired_records_stay_hidden(db, copied):
    copied.update(where={"key": {"$lt": "300"}}, set={"expires_at": "2020-01-01T00:00:00Z"})
    assert hits(copied) == scanned(db)
    assert min(key for found in hits(copied) for key, *_ in found) >= "300"


@pytest.mark.parametrize("twins", [30, 300])
def test_ties_and_near_ties_are_ranked_as_by_a_scan(db, answers, twins):
    vectors = VECTORS.copy()
    vectors[:twins] = QUERIES[0]
    vectors[-50:] = QUERIES[1] + 1e-3 * vectors[-50:]
    assert hits(fill(db.texts(), vectors)) == scanned(db)
    assert any(answers)


def test_the_memory_is_bounded_and_goes_to_the_sets_in_use(db, answers, monkeypatch):
    monkeypatch.setenv("MEMDB_CACHE_MB", "1")
    wide, queries = RNG.standard_normal((ROWS, 1200)), RNG.standard_normal((6, 1200))
    sets = [fill(db.texts(name), wide) for name in "abc"]

    def held():
        return sorted(key[1] for key, watched in copies._cache.watched.items() if watched.copy)

    for query in queries:
        for texts in sets:
            texts.search("", mode="vector", vector=query)
    assert held() == [1, 2]
    for _ in range(3):
        assert hits(sets[2], queries) == scanned(db, "c", queries=queries)
    assert held() == [2, 3]
    db.close()
    assert held() == []


def test_a_copy_that_cannot_be_made_does_not_fail_the_search(db, answers, sql):
    texts = fill(db.texts())
    sql("alter function memdb.vector_bytes rename to lost")
    assert (hits(texts), answers) == (scanned(db), [])


def test_the_cache_can_be_turned_off(db, answers, monkeypatch):
    monkeypatch.setenv("MEMDB_CACHE_MB", "0")
    assert hits(fill(db.texts())) == scanned(db)
    assert answers == []
    monkeypatch.setenv("MEMDB_CACHE_MB", "lots")
    with pytest.raises(memdb.InvalidInputError, match="MEMDB_CACHE_MB must be a whole number"):
        memdb.connect("postgresql:///unused")


def test_rows_of_stamps_are_merged(db, other, copied, sql):
    with other.transaction() as tx:
        tx.texts().add([Text(key="a", text="w3")], vectors=QUERIES[:1])
        copied.add([Text(key="b", text="w3")], vectors=QUERIES[:1])
    [(rows, stamp)] = sql("select count(*), bit_xor(stamp) from memdb.stamps")
    sql("select memdb.change_stamp(collection_id, id, 64) from memdb.vector_sets")
    assert (rows, sql("select stamp from memdb.stamps")) == (2, [(stamp ^ 64,)])
    copied.drop()
    assert sql("select * from memdb.stamps") == []
