"""Scores, their fusion, ties and reranking."""

from datetime import UTC, datetime

import numpy as np
import pytest

from memdb import ModelError, Text
from tests.support.samples import MODES, keyed, keys, numbered

RANKED = ["hybrid", "keyword", "vector"]


@pytest.fixture
def plane(shared_db, own_name):
    """A collection that takes the test's own vectors."""
    return shared_db.texts(own_name, embedder=None)


def test_each_mode_reports_the_parts_that_it_computed(plane):
    plane.add(keyed(a="apple", b="apple pie crust", c="pear"), vectors=[[0, 1], [3, 4], [1, 0]])

    def scores(mode, **more):
        hits = plane.search("apple", mode=mode, vector=[1, 0], **more)
        return [(hit.item.key, hit.score, hit.keyword_score, hit.vector_score) for hit in hits]

    def close(*rows):
        return [pytest.approx(row, abs=1e-3) for row in rows]

    a, b = (np.log(1.6) / (1 + 1.2 * (0.25 + 0.75 * length / (5 / 3))) for length in (1, 3))
    assert scores("exact") == [("a", 1, None, None)]
    assert scores("keyword") == close(("a", a, a, None), ("b", b, b, None))
    assert scores("vector") == close(("c", 1, None, 1), ("b", 0.6, None, 0.6), ("a", 0, None, 0))
    assert scores("hybrid") == close(("b", (b / a + 0.6) / 2, b, 0.6), ("a", 0.5, a, 0), ("c", 0.5, 0, 1))
    for mode in ("hybrid", "vector"):
        assert sorted(row[0] for row in scores(mode, min_similarity=0.5)) == ["b", "c"]


def test_hybrid_puts_a_rare_identifier_first_though_its_vector_is_the_farthest(plane):
    plane.add([*numbered(200), *keyed(z="failed with ERR_7731")], vectors=[*([200, n] for n in range(200)), [-1, 0]])
    [best] = plane.search("ERR_7731", 1, vector=[1, 0])
    assert (best.item.key, best.vector_score) == ("z", -1)


def test_exact_wants_identical_text_and_gives_the_newest_first(texts):
    days = {"b": 3, "c": 1, "a": 2}
    texts.add(Text(key=key, text="2 + 2", created_at=datetime(2026, 1, day, tzinfo=UTC)) for key, day in days.items())
    texts.add(keyed(spaced="2 + 2 ", other="2 + 3"))
    assert keys(texts.search("2 + 2", mode="exact")) == ["b", "a", "c"]
    assert keys(texts.search("2 + 2", 1, mode="exact", where={"key": {"$ne": "b"}})) == ["a"]


def test_ties_break_by_key_whatever_the_order_of_adding(texts):
    names = [f"{n:03}" for n in range(120)]
    for part in (names[60:], names[3:60], names[:3]):
        texts.add(Text(key=name, text="the same", created_at=datetime(2026, 1, 1, tzinfo=UTC)) for name in part)
        texts.add(Text(key=name, text="apple", created_at=datetime(2026, 1, 1, tzinfo=UTC)) for name in part)
    assert [keys(texts.search("apple", mode=mode)) for mode in MODES] == [names[:5]] * 4


@pytest.mark.parametrize("rare", [2, 100])
def test_the_filter_applies_before_the_cut(texts, rare):
    texts.add(numbered(400, text="sort sort list"))
    texts.add(numbered(rare, start=400, text="sort many long names by their length then print each line"))
    for mode in RANKED:
        hits = texts.search("sort list", 2, mode=mode, where={"metadata.n": {"$gte": 400}})
        assert [hit.item.metadata["n"] >= 400 for hit in hits] == [True, True]


class Longest:
    def rerank(self, query, texts):
        self.asked = (query, texts)
        return [len(text) for text in texts]


def test_a_reranker_orders_more_candidates_than_are_wanted(texts):
    texts.add(keyed(a="apple", b="apple pie", c="apple pie with cream", d="a very long text about pears"))
    reranker, plain = Longest(), texts.search("apple", mode="keyword")
    hits = texts.search("apple", 2, mode="keyword", rerank=reranker)
    assert reranker.asked == ("apple", ["apple", "apple pie", "apple pie with cream"])
    assert [(hit.item.key, hit.score, hit.keyword_score) for hit in hits] == [
        ("c", 20, plain[2].score),
        ("b", 9, plain[1].score),
    ]
    assert keys(texts.search("apple", 1, rerank=reranker, where={"key": {"$ne": "d"}})) == ["c"]


def test_a_reranker_that_fails_is_named(texts):
    class Mute:
        def rerank(self, query, texts):
            return []

    assert texts.search("apple", rerank=Mute()) == []
    texts.add(keyed(a="apple"))
    with pytest.raises(ModelError, match="Mute"):
        texts.search("apple", rerank=Mute())
