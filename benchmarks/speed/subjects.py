"""Collections of recombined rows, and timing their searches side by side."""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from statistics import fmean

import numpy as np

from benchmarks.speed.corpus import QUERY_WORDS, Query, Vectors, make_queries
from benchmarks.speed.places import Place
from benchmarks.speed.results import Table
from benchmarks.speed.rows import Filter, Row, batches, make_filter, recombine
from benchmarks.speed.stores import BATCH
from benchmarks.speed.stores.memdb import Adapter
from benchmarks.speed.timing import WARM_UP, interleave
from benchmarks.speed.truth import Truth

TURNS = 100
# Single turns would let a large collection slow the small one, and so flatter the ratio.
STREAK = 20
# Enough searches to bring most pages of a million rows' indexes into memory. None of them is among those timed.
WARMING_QUERIES, WARMING_WORDS = 1500, 20
QUALITY = "recall@10 or overlap"
# A mode, the words of its queries, and the name of its filter.
Search = tuple[str, int, str | None]
UNFILTERED: list[Search] = [(mode, words, None) for mode in ("keyword", "vector", "hybrid") for words in QUERY_WORDS]


class Material:
    """The passages that rows are made from, and the queries."""

    def __init__(self, passages: list[str], vectors: Vectors) -> None:
        self.row = partial(recombine, passages, vectors)
        self.queries = {words: make_queries(passages, words, WARM_UP + TURNS) for words in QUERY_WORDS}
        self.warming = make_queries(passages, WARMING_WORDS, min(WARMING_QUERIES, len(passages)))


class Subject:
    """A collection under test, and the recipe for each of its rows."""

    def __init__(self, material: Material, place: Place, size: int, collection: str = "default") -> None:
        self.material, self.size = material, size
        self.store = Adapter(place, collection)
        # Of the even rows, and of the odd ones.
        self.editions = [0, 0]

    def load(self) -> None:
        print(f"Loading {self.size:,} rows into {self.store.place.name}", file=sys.stderr)
        self.store.load(map(self.row, range(self.size)))

    def row(self, number: int) -> Row:
        return self.material.row(number, self.editions[number % 2])

    def next_edition(self, parity: int) -> Iterator[Row]:
        """New texts and vectors for half of the keys, which the caller adds."""
        self.editions[parity] += 1
        return map(self.row, range(parity, self.size, 2))

    def warm(self) -> None:
        for query in self.material.warming:
            self.store.search("hybrid", query)

    def search(self, search: Search, turn: int) -> list[int]:
        return self.store.search(*_arguments(self.material, search, turn))

    def truth(self) -> Truth:
        rows = map(self.row, range(self.size))
        vectors = (np.array([row.vector for row in batch]) for batch in batches(rows, BATCH))
        queries = [query for words in QUERY_WORDS for query in self.material.queries[words]]
        return Truth(self.store.place.url, self.store.collection, queries, vectors)


def _arguments(material: Material, search: Search, turn: int) -> tuple[str, Query, Filter | None]:
    mode, words, share = search
    return mode, material.queries[words][turn], make_filter(share, turn) if share else None


def _label(search: Search, subject: str) -> str:
    mode, words, share = search
    return f"{mode}, {words} words{f', filter passing {share}' if share else ''} ({subject})"


def compare(title: str, subjects: Mapping[str, Subject], at_most: float, searches: list[Search] = UNFILTERED) -> Table:
    """Time the subjects in turns, and hold each one's unfiltered times to a multiple of the first one's."""
    timings = {
        search: interleave(
            {name: partial(subject.search, search) for name, subject in subjects.items()}, TURNS, streak=STREAK
        )
        for search in searches
    }
    table = Table(title, {_label(each, name): timings[each][name].figures() for each in searches for name in subjects})
    # The hits are judged afterwards, lest autovacuum get time to tidy first.
    for name, subject in subjects.items():
        truth = subject.truth()
        for search in searches:
            table.lines[_label(search, name)][QUALITY] = fmean(
                truth.overlap(*_arguments(subject.material, search, turn), found)
                for turn, found in timings[search][name].answers.items()
            )
    first, *others = subjects
    for search in UNFILTERED:
        for other in others:
            table.expect_ratio(_label(search, other), _label(search, first), at_most=at_most)
    return table
