"""Times memdb's searches as a collection grows, as others crowd around it, and as its rows are replaced."""

import argparse
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.speed import WORK, corpus
from benchmarks.speed.corpus import FULL_ROWS, Query, make_queries, prepare
from benchmarks.speed.places import Place, running_server
from benchmarks.speed.results import Results, Table
from benchmarks.speed.rows import Row, batches, recombine
from benchmarks.speed.run import WORDS
from benchmarks.speed.stores import BATCH
from benchmarks.speed.stores.memdb import Adapter
from benchmarks.speed.timing import P50, WARM_UP, interleave
from benchmarks.speed.truth import Truth
from memdb import Text

Lines = dict[str, dict[str, float]]

SEARCHES = [(mode, words) for mode in ("keyword", "vector", "hybrid") for words in WORDS]
PARTS = ("churn", "crowd", "size")
TURNS = 100
SMALL_ROWS, NEIGHBOUR_ROWS = 1_000, 20
QUALITY = "recall@10 or overlap"
METHOD = (
    f"{corpus.METHOD} Each row here joins the first half of one passage to the second half of another, and its "
    "vector is the normalised mean of theirs, not the model's. Vector search is judged against exact cosine, keyword "
    "search against exact BM25, and hybrid search against the exact fusion."
)


class Subject:
    """A collection under test, and the recipe for each of its rows."""

    def __init__(self, growth: "Growth", place: Place, rows: int, collection: str = "default") -> None:
        self.growth, self.size = growth, rows
        self.store = growth.cleanup.enter_context(closing(Adapter(place, collection)))
        self.half_replaced = False
        print(f"Loading {rows:,} rows into {place.name}", file=sys.stderr)
        self.store.db.migrate()
        self.store.add_all(self.rows())

    def rows(self, step: int = 1) -> Iterator[Row]:
        for row in range(0, self.size, step):
            edition = int(self.half_replaced and row % 2 == 0)
            yield recombine(self.growth.passages, self.growth.vectors, row, edition)

    def replace_half(self) -> None:
        self.half_replaced = True
        self.store.add_all(self.rows(step=2))

    def search(self, mode: str, queries: list[Query], turn: int) -> list[int]:
        return self.store.search(mode, queries[turn])

    def truth(self, queries: list[Query]) -> Truth:
        vectors = (np.array([row.vector for row in batch]) for batch in batches(self.rows(), BATCH))
        return Truth(self.store.place.url, self.store.collection, queries, vectors)


def _label(mode: str, words: int, subject: str) -> str:
    return f"{mode}, {words} words ({subject})"


class Growth:
    def __init__(self, server: str, cleanup: ExitStack, base_rows: int) -> None:
        self.server, self.cleanup = server, cleanup
        self.passages, self.vectors = prepare(min(base_rows, FULL_ROWS))
        self.queries = {words: make_queries(self.passages, words, WARM_UP + TURNS) for words in WORDS}

    def database(self, name: str, *, keep: bool) -> Place:
        place = Place(self.server, f"growth_{name}")
        place.renew()
        if not keep:
            self.cleanup.callback(place.remove)
        return place

    def measure(self, subjects: Mapping[str, Subject]) -> Lines:
        """Time the subjects in turns. The hits are judged afterwards, lest autovacuum get time to tidy first."""
        timings = {
            (mode, words): interleave(
                {name: partial(subject.search, mode, self.queries[words]) for name, subject in subjects.items()}, TURNS
            )
            for mode, words in SEARCHES
        }
        lines = {_label(*search, name): timings[search][name].figures() for search in SEARCHES for name in subjects}
        for name, subject in subjects.items():
            truth = subject.truth([query for words in WORDS for query in self.queries[words]])
            for mode, words in SEARCHES:
                answers = timings[mode, words][name].answers.items()
                overlaps = (truth.overlap(mode, self.queries[words][turn], None, found) for turn, found in answers)
                lines[_label(mode, words, name)][QUALITY] = fmean(overlaps)
        return lines

    def compare(self, title: str, subjects: Mapping[str, Subject], at_most: float) -> Table:
        """Hold each subject's time to a multiple of the first one's."""
        table = Table(title, self.measure(subjects))
        first, *others = subjects
        for search in SEARCHES:
            for other in others:
                table.expect_ratio(_label(*search, other), _label(*search, first), at_most=at_most)
        return table

    def churn(self, subject: Subject) -> Table:
        optimize = subject.store.texts.optimize
        lines = self.measure({"just loaded": subject})
        steps = {"optimised": optimize, "half replaced": subject.replace_half, "optimised again": optimize}
        for state, step in steps.items():
            step()
            lines |= self.measure({state: subject})
        labels = [[_label(*search, state) for state in ("just loaded", *steps)] for search in SEARCHES]
        note = "One collection goes through these states in order, so they are not timed in turns."
        table = Table(f"Loading and replacing {subject.size:,} rows", {}, note)
        for group in labels:
            table.lines |= {label: lines[label] for label in group}
            best = min(lines[label][P50] for label in group)
            for label in group[::2]:
                table.expect(f"{P50}, {label} ÷ its best", lines[label][P50] / best, at_most=2)
        return table

    def crowd(self, subject: Subject, neighbours: int) -> None:
        print(f"Adding {neighbours:,} collections", file=sys.stderr)
        for number in range(neighbours):
            ids = range(number * NEIGHBOUR_ROWS, (number + 1) * NEIGHBOUR_ROWS)
            rows = [recombine(self.passages, self.vectors, row, edition=2) for row in ids]
            items = [Text(key=str(row.id), text=row.text, metadata=row.metadata) for row in rows]
            subject.store.db.texts(f"neighbour {number}").add(items, vectors=[row.vector for row in rows])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.growth", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="the large size, compared with a tenth of it")
    parser.add_argument("--neighbours", type=int, default=5_000, help=f"collections of {NEIGHBOUR_ROWS} rows")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the measurements to make")
    parser.add_argument("--keep", action="store_true", help="leave the databases on the server, for profiling")
    parser.add_argument("--output", type=Path, default=WORK / "growth.json", help="the JSON file to write")
    arguments = parser.parse_args()
    if arguments.rows < 10 * SMALL_ROWS:
        parser.error(f"--rows must be at least {10 * SMALL_ROWS}")
    rows, base_rows, parts = arguments.rows, arguments.rows // 10, arguments.only

    with running_server() as server, ExitStack() as cleanup:
        growth = Growth(server, cleanup, base_rows)
        database = partial(growth.database, keep=arguments.keep)
        results = Results(arguments.output, server, METHOD)
        alone = Subject(growth, database(f"alone_{'_'.join(parts)}"), SMALL_ROWS)
        if "churn" in parts:
            results.add(growth.churn(Subject(growth, database("churn"), base_rows)))
        if "crowd" in parts:
            among = Subject(growth, database("among"), SMALL_ROWS)
            growth.crowd(among, arguments.neighbours)
            crowded = {"alone": alone, f"among {arguments.neighbours:,}": among}
            title = f"{SMALL_ROWS:,} rows among other collections, of {NEIGHBOUR_ROWS} rows each"
            results.add(growth.compare(title, crowded, at_most=1.5))
        if "size" in parts:
            large, base = Subject(growth, database("large"), rows), Subject(growth, database("base"), base_rows)
            beside = {"alone": alone, f"beside {rows:,}": Subject(growth, large.store.place, SMALL_ROWS, "small")}
            results.add(growth.compare(f"{SMALL_ROWS:,} rows beside a large collection", beside, at_most=1.5))
            sizes = {f"{base_rows:,} rows": base, f"{rows:,} rows": large}
            results.add(growth.compare("Ten times the rows", sizes, at_most=3))
    print(results.summary())


if __name__ == "__main__":
    main()
