"""The measurements that only read, with the quality of the hits beside each time."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import fmean
from typing import Any

from benchmarks.speed.corpus import Query
from benchmarks.speed.results import Table
from benchmarks.speed.rows import FILTERS, Filter, make_filter
from benchmarks.speed.run import WORDS, Run
from benchmarks.speed.stores import Store
from benchmarks.speed.timing import P50, Timing, interleave

RECALL, OVERLAP, SOURCE = "recall@10", "overlap", "source found"
RECALL_FLOOR, OVERLAP_FLOOR = 0.97, 0.95
# The filters under which memdb should be as fast as LanceDB.
HELD_FILTERS = ("1%", "50%", "1% range")

METHOD = (
    "Each search fetches 10 hits with their text and metadata. Within a table the stores take turns, in a shuffled "
    "order, after a warm-up. *Recall@10* is against exact cosine. *Overlap* is with the top 10 of exact BM25 over "
    "memdb's lexemes, or for hybrid search of memdb's fusion done exactly; ties at the cut count as right. Peers "
    "split words, rank or fuse in their own ways, so a peer's overlap shows how far it agrees with memdb, not how "
    "good it is. *Source found*, the share of queries whose own passage is among the hits, favours nobody's formula."
)


def _filter(share: str | None, turn: int) -> Filter | None:
    return make_filter(share, turn) if share else None


def _compare(
    run: Run, mode: str, words: int, contenders: Mapping[str, tuple[Store, str | None]], turns: int
) -> dict[str, dict[str, float]]:
    """Time each contender, which is a store and the name of its filter, and then judge its hits."""
    queries = run.queries[words]

    def search(store: Store, share: str | None, turn: int) -> list[int]:
        return store.search(mode, queries[turn], _filter(share, turn))

    timings = interleave({label: partial(search, *contender) for label, contender in contenders.items()}, turns)
    lines = {label: timing.figures() for label, timing in timings.items()}
    for label, (_, share) in contenders.items():
        answers = timings[label].answers.items()
        # Exact BM25 needs the lexemes that memdb stored.
        if mode == "vector" or "memdb" in run.stores:
            overlaps = (run.truth.overlap(mode, queries[turn], _filter(share, turn), found) for turn, found in answers)
            lines[label][RECALL if mode == "vector" else OVERLAP] = fmean(overlaps)
        if mode != "vector" and not any(share for _, share in contenders.values()):
            lines[label][SOURCE] = fmean(queries[turn].source in found for turn, found in answers)
    return lines


def _unfiltered(run: Run, mode: str, words: int, stores: Mapping[str, Store], note: str = "") -> Table:
    lines = _compare(run, mode, words, {title: (store, None) for title, store in stores.items()}, run.turns)
    return Table(f"{mode.capitalize()} search, {words} words", lines, note, chart=P50)


def keyword(run: Run) -> Iterator[Table]:
    with run.opened("memdb", "lancedb", "sql") as stores:
        stores = {"ts_rank" if title == "plain SQL" else title: store for title, store in stores.items()}
        for words in WORDS:
            table = _unfiltered(run, "keyword", words, stores)
            table.expect_ratio("memdb", "LanceDB", at_most=0.75)
            if words == 40:
                table.expect_ratio("ts_rank", "memdb", at_least=20)
            table.expect_floor("memdb", OVERLAP, OVERLAP_FLOOR)
            yield table


def vector(run: Run) -> Iterator[Table]:
    note = "Every peer searches an HNSW graph with `ef` 100, which is Chroma's default."
    with run.opened("memdb", "chroma", "lancedb", "langchain", "llamaindex", "mem0") as stores:
        for words in WORDS:
            table = _unfiltered(run, "vector", words, stores, note if words == WORDS[0] else "")
            table.expect_ratio("memdb", "Chroma", at_most=1)
            table.expect_floor("memdb", RECALL, RECALL_FLOOR)
            yield table


def hybrid(run: Run) -> Iterator[Table]:
    note = "memdb fuses 50 hits of each kind, and the peers 10 at most. LanceDB searches its graph with `ef` 70."
    if run.among("langchain", "llamaindex"):
        note += (
            " langchain-postgres requires every word of the query to match, which makes its keyword half cheap. "
            "LlamaIndex lists five hits of each kind without fusing them. Both search with `ef` 100."
        )
    with run.opened("memdb", "lancedb", "langchain", "llamaindex") as stores:
        for words in WORDS:
            table = _unfiltered(run, "hybrid", words, stores, note if words == WORDS[0] else "")
            table.expect_ratio("memdb", "LanceDB", at_most=0.75)
            table.expect_ratio("langchain-postgres", "memdb", at_least=3)
            table.expect_ratio("LlamaIndex", "memdb", at_least=3)
            table.expect_floor("memdb", OVERLAP, OVERLAP_FLOOR)
            yield table


def filtered_vector(run: Run) -> Iterator[Table]:
    with run.opened("memdb", "chroma", "lancedb") as stores:
        for share in FILTERS:
            contenders = {title: (store, share) for title, store in stores.items()}
            lines = _compare(run, "vector", WORDS[0], contenders, run.turns // 2)
            table = Table(f"Vector search, filter passing {share}", lines, chart=P50 if share == "1%" else None)
            if share in HELD_FILTERS:
                table.expect_ratio("memdb", "LanceDB", at_most=1)
            table.expect_floor("memdb", RECALL, RECALL_FLOOR)
            yield table


def filtered(mode: str, run: Run) -> Iterator[Table]:
    with run.opened("memdb", "lancedb") as stores:
        contenders = {
            f"{title} ({share or 'no filter'})": (store, share)
            for title, store in stores.items()
            for share in (None, *FILTERS)
        }
        for words in WORDS:
            lines = _compare(run, mode, words, contenders, run.turns // 2)
            table = Table(f"{mode.capitalize()} search with filters, {words} words", lines)
            for share in FILTERS:
                if share in HELD_FILTERS:
                    table.expect_ratio(f"memdb ({share})", f"LanceDB ({share})", at_most=1)
                table.expect_floor(f"memdb ({share})", OVERLAP, OVERLAP_FLOOR)
            yield table


def with_source(timings: Mapping[str, Timing], source: Callable[[int], int]) -> dict[str, dict[str, float]]:
    return {
        label: timing.figures() | {SOURCE: fmean(source(turn) in found for turn, found in timing.answers.items())}
        for label, timing in timings.items()
    }


def text_in(run: Run) -> Iterator[Table]:
    queries, peer = run.queries[WORDS[0]], "sentence-transformers + Chroma"
    with run.opened("memdb", "chroma") as stores:
        calls: dict[str, Callable[[int], Any]] = {}
        if "memdb" in stores:
            calls["memdb (vector)"] = lambda turn: stores["memdb"].search_text(queries[turn].text, "vector")
            calls["memdb (hybrid)"] = lambda turn: stores["memdb"].search_text(queries[turn].text, "hybrid")
        if "Chroma" in stores:
            from sentence_transformers import SentenceTransformer

            model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
            calls[peer] = lambda turn: stores["Chroma"].search("vector", Query("", model.encode(queries[turn].text), 0))
        lines = with_source(interleave(calls, run.turns), lambda turn: queries[turn].source)
    table = Table("Text in, hits out", lines, f"The time includes embedding a query of {WORDS[0]} words.", chart=P50)
    table.expect_ratio(peer, "memdb (vector)", at_least=2)
    yield table


def lookup(run: Run) -> Iterator[Table]:
    def row(turn: int) -> int:
        return turn * 7919 % run.rows

    def get(store: Any, turn: int) -> Any:
        return store.get(row(turn))

    def exact(store: Store, turn: int) -> list[int]:
        return store.search("exact", Query(run.passages[row(turn)], run.vectors[row(turn)], row(turn)))

    # Slower stores taking turns would cool the caches, slow the bare lookup, and so flatter the ratio.
    with run.opened("memdb", "sql") as stores:
        calls = {f"{title} (by key)": partial(get, store) for title, store in stores.items()}
        if "memdb" in stores:
            calls["memdb (exact text)"] = partial(exact, stores["memdb"])
        table = Table("Lookup", with_source(interleave(calls, 5 * run.turns), row))
    table.expect_ratio("memdb (by key)", "plain SQL (by key)", at_most=3)
    table.expect_ratio("memdb (exact text)", "plain SQL (by key)", at_most=3)
    yield table
