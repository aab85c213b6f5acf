"""The pairs that are measured on one collection, at each number of rows."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial

from benchmarks.speed.corpus import QUERY_WORDS, make_queries, prepare
from benchmarks.speed.places import Place
from benchmarks.speed.rows import make_filter, recombine, rows_of
from benchmarks.speed.stores import TITLES, Store, open_store
from benchmarks.speed.timing import TURNS, Pair, in_turns
from benchmarks.speed.truth import Truth


class Size:
    """Each store is loaded once, when it is first needed, and is removed by `cleanup`."""

    def __init__(self, server: str, rows: int, cleanup: ExitStack) -> None:
        self.server, self.rows, self.cleanup = server, rows, cleanup
        self.passages, self.vectors = prepare(rows)
        self.queries = {words: make_queries(self.passages, words, TURNS) for words in QUERY_WORDS}
        self.stores: dict[str, Store] = {}
        self.load_seconds: dict[str, float] = {}

    def place(self, name: str) -> Place:
        return Place(self.server, f"speed_{name}")

    def store(self, name: str) -> Store:
        if name not in self.stores:
            self.cleanup.enter_context(self.place(name).fresh())
            store = self.stores[name] = open_store(name, self.place(name))
            self.cleanup.callback(store.close)
            start = time.perf_counter()
            store.load(rows_of(self.passages, self.vectors))
            self.load_seconds[name] = time.perf_counter() - start
        return self.stores[name]

    @cached_property
    def truth(self) -> Truth:
        queries = [query for each in self.queries.values() for query in each]
        return Truth(self.place("memdb").url, "default", queries, [self.vectors])

    def load(self) -> Iterator[Pair]:
        self.store("memdb"), self.store("lancedb")
        seconds = self.load_seconds
        yield Pair("loading, with indexes", self.rows, TITLES["lancedb"], seconds["memdb"], seconds["lancedb"], "s")

    def disk(self) -> Iterator[Pair]:
        for peer in ("chroma", "lancedb"):
            self.store("memdb"), self.store(peer)
            ours, theirs = (self.place(name).disk_bytes() / self.rows / 1000 for name in ("memdb", peer))
            yield Pair("disk for each row", self.rows, TITLES[peer], ours, theirs, "kB")

    def searches(self, mode: str, peer: str, shares: Sequence[str | None] = (None,)) -> Iterator[Pair]:
        for share in shares:
            for words in QUERY_WORDS[:1] if mode == "vector" else QUERY_WORDS:
                yield self._search(mode, peer, words, share)

    def _search(self, mode: str, peer: str, words: int, share: str | None) -> Pair:
        asked = [(mode, query, share and make_filter(share, turn)) for turn, query in enumerate(self.queries[words])]
        ours, theirs = self.store("memdb"), self.store(peer)
        return in_turns(
            f"{mode} search, {words} words" + (f", {share} filter" if share else ""),
            self.rows,
            TITLES[peer],
            (lambda turn: ours.search(*asked[turn]), lambda turn: theirs.search(*asked[turn])),
            "recall@10" if mode == "vector" else "overlap",
            lambda turn, found: self.truth.overlap(*asked[turn], found),
        )

    def add(self, peer: str, number: int) -> Pair:
        """`number` counts the pairs that have added before this one, so that every key is new."""
        first = self.rows + number * TURNS
        rows = list(map(partial(recombine, self.passages, self.vectors), range(first, first + TURNS)))
        ours, theirs = self.store("memdb"), self.store(peer)
        calls = (lambda turn: ours.add(rows[turn]), lambda turn: theirs.add(rows[turn]))
        return in_turns("one committed add", self.rows, TITLES[peer], calls)
