"""Exact BM25, cosine and fusion in numpy, to judge each store's hits. It shares only the lexemes with memdb."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import psycopg
from numpy.typing import NDArray

from benchmarks.speed.corpus import Query, Vectors
from benchmarks.speed.rows import Filter
from benchmarks.speed.stores import K

Scores = NDArray[np.float64]
Ids = NDArray[np.int64]

K1, B = 1.2, 0.75
FUSED_FROM_EACH = 50
TIE = 1e-6

ENTRIES = """(select e.key::bigint as id, e.lexemes from memdb.entries e
    join memdb.collections c on c.id = e.collection_id where c.name = %(collection)s) e"""
LENGTHS = f"select id, (select coalesce(sum(cardinality(positions)), 0) from unnest(lexemes)) from {ENTRIES}"
POSTINGS = f"""select lexeme, array_agg(id), array_agg(cardinality(positions))
    from {ENTRIES}, unnest(lexemes) where lexeme = any(%(lexemes)s) group by lexeme"""
ANALYZE = "select lexeme, cardinality(positions) from unnest(memdb.analyze_2('english', %s))"


class Bm25:
    """The scores of a collection whose keys are 0, 1, 2..., for the given queries."""

    def __init__(self, url: str, collection: str, texts: Iterable[str]) -> None:
        with psycopg.connect(url, autocommit=True) as connection:
            self.terms = {text: dict(connection.execute(ANALYZE, (text,))) for text in texts}
            arguments = {"collection": collection, "lexemes": list(set().union(*self.terms.values()))}
            self.lengths = np.array([length for _, length in sorted(connection.execute(LENGTHS, arguments))], float)
            self.postings = {
                lexeme: (np.array(ids), np.array(counts, float))
                for lexeme, ids, counts in connection.cursor(binary=True).stream(POSTINGS, arguments)
            }
        self.damping = K1 * (1 - B + B * self.lengths / self.lengths.mean())

    def scores(self, text: str) -> Scores:
        scores = np.zeros(len(self.lengths))
        for lexeme, repeats in self.terms[text].items():
            if lexeme in self.postings:
                ids, counts = self.postings[lexeme]
                rarity = np.log(1 + (len(scores) - len(ids) + 0.5) / (len(ids) + 0.5))
                scores[ids] += repeats * rarity * counts / (counts + self.damping[ids])
        return scores


def _best(scores: Scores, among: Ids, k: int) -> Ids:
    return among if len(among) <= k else among[np.argpartition(-scores[among], k)[:k]]


def _scaled(scores: Scores, candidates: Ids) -> Scores:
    low, high = scores[candidates].min(), scores[candidates].max()
    return (scores - low) / (high - low or 1)


class Truth:
    """Judges hits for `queries`. `vectors` yields the rows' unit vectors in order, in chunks."""

    def __init__(self, url: str, collection: str, queries: Sequence[Query], vectors: Iterable[Vectors]) -> None:
        self.url, self.collection = url, collection
        matrix = np.array([query.vector for query in queries])
        cosines = np.concatenate([matrix @ chunk.T for chunk in vectors], axis=1)
        self.cosines = {query.text: row for query, row in zip(queries, cosines, strict=True)}
        self.ids = np.arange(cosines.shape[1])

    @cached_property
    def bm25(self) -> Bm25:
        return Bm25(self.url, self.collection, self.cosines)

    def overlap(self, mode: str, query: Query, where: Filter | None, found: list[int]) -> float:
        """The share of the exact top `K` that was found. A hit that ties with the last of them is right."""
        allowed = where.passes(self.ids) if where else np.ones(len(self.ids), bool)
        scores = self.cosines[query.text].astype(float)
        among = self.ids[allowed]
        if mode != "vector":
            keyword = self.bm25.scores(query.text)
            matching = among[keyword[among] > 0]
            if mode == "keyword":
                scores, among = keyword, matching
            else:
                among = np.union1d(_best(keyword, matching, FUSED_FROM_EACH), _best(scores, among, FUSED_FROM_EACH))
                scores = (_scaled(keyword, among) + _scaled(scores, among)) / 2
        best = _best(scores, among, K)
        if not len(best):
            return float(not found)
        right = [row for row in set(found[:K]) if allowed[row] and scores[row] >= scores[best].min() - TIE]
        return min(len(right) / len(best), 1.0)
