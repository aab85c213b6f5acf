"""Times memdb as a collection grows, as others crowd around it, and as its rows are replaced."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from statistics import fmean

from benchmarks.speed.corpus import FULL_ROWS, Query, prepare
from benchmarks.speed.places import Place, running_server
from benchmarks.speed.results import Table
from benchmarks.speed.rows import batches
from benchmarks.speed.stores.memdb import Adapter
from benchmarks.speed.subjects import TURNS, UNFILTERED, Material, Search, Subject, compare
from benchmarks.speed.timing import WARM_UP, interleave

SMALL_ROWS, NEIGHBOUR_ROWS = 1_000, 20
FILTERED: list[Search] = [
    (mode, 8, share) for mode in ("keyword", "vector", "hybrid") for share in ("0.1%", "1%", "50%")
]


class Growth:
    def __init__(self, server: str, cleanup: ExitStack, rows: int, neighbours: int, *, keep: bool) -> None:
        self.server, self.cleanup, self.keep = server, cleanup, keep
        self.rows, self.base_rows, self.neighbours = rows, rows // 10, neighbours
        self.note = ""
        self.material = Material(*prepare(min(self.base_rows, FULL_ROWS)))

    def database(self, name: str) -> Place:
        place = Place(self.server, f"growth_{name}")
        place.renew()
        if not self.keep:
            self.cleanup.callback(place.remove)
        return place

    def loaded(self, place: Place, rows: int, collection: str = "default") -> Subject:
        subject = Subject(self.material, place, rows, collection)
        self.cleanup.callback(subject.store.close)
        subject.load()
        return subject

    @cached_property
    def alone(self) -> Subject:
        return self.loaded(self.database("alone"), SMALL_ROWS)

    def kept_or_loaded(self, name: str, rows: int) -> Subject:
        place = Place(self.server, f"growth_{name}")
        if self.keep and place.folder.exists():
            subject = Subject(self.material, place, rows)
            self.cleanup.callback(subject.store.close)
            if subject.store.texts.count() == rows:
                self.note += f"**The {rows:,} rows were loaded in an earlier run, with its migrations.** "
                return subject
        return self.loaded(self.database(name), rows)

    @cached_property
    def base(self) -> Subject:
        """A tenth of the large size, at its best."""
        subject = self.kept_or_loaded("base", self.base_rows)
        subject.store.texts.optimize()
        return subject

    def crowd(self) -> Iterator[Table]:
        among = self.loaded(self.database("among"), SMALL_ROWS)
        print(f"Adding {self.neighbours:,} collections", file=sys.stderr)
        rows = (self.material.row(number, 2) for number in range(self.neighbours * NEIGHBOUR_ROWS))
        for number, batch in enumerate(batches(rows, NEIGHBOUR_ROWS)):
            among.store.beside(f"neighbour {number}").load(batch)
        title = f"{SMALL_ROWS:,} rows among other collections, of {NEIGHBOUR_ROWS} rows each"
        yield compare(title, {"alone": self.alone, f"among {self.neighbours:,}": among}, at_most=1.5)

    def size(self) -> Iterator[Table]:
        sizes = {f"{self.base_rows:,} rows": self.base}
        large = sizes[f"{self.rows:,} rows"] = self.kept_or_loaded("large", self.rows)
        for subject in sizes.values():
            subject.warm()
        yield replace(compare("Ten times the rows", sizes, at_most=3, searches=UNFILTERED + FILTERED), note=self.note)
        yield _exact_lookups(sizes)
        small = self.loaded(large.store.place, SMALL_ROWS, "small")
        beside = {"alone": self.alone, f"beside {self.rows:,}": small}
        yield compare(f"{SMALL_ROWS:,} rows beside a large collection", beside, at_most=1.5)
        small.store.texts.drop()
        yield _single_adds({f"{SMALL_ROWS:,} rows": self.alone, **sizes})

    def churn(self) -> Iterator[Table]:
        best, subject = self.base, self.loaded(self.database("churn"), self.base_rows)

        def against_best(state: str) -> Table:
            return compare(f"{subject.size:,} rows, {state}", {"optimised": best, state: subject}, at_most=2)

        yield against_best("just loaded")
        subject.store.load(subject.next_edition(0))
        yield against_best("half replaced in one add")
        for batch in batches(subject.next_edition(1), subject.size // 100):
            subject.store.load(batch)
        yield against_best("half replaced in 50 adds")


def _exact_lookups(subjects: dict[str, Subject]) -> Table:
    def look_up(store: Adapter, queries: list[Query], turn: int) -> bool:
        return queries[turn].source in store.search("exact", queries[turn])

    calls = {}
    for name, subject in subjects.items():
        rows = [subject.row(turn * 7919 % subject.size) for turn in range(WARM_UP + TURNS)]
        calls[name] = partial(look_up, subject.store, [Query(row.text, row.vector, row.id) for row in rows])
    timings = interleave(calls, TURNS)
    table = Table(
        "Exact lookup", {name: t.figures() | {"source found": fmean(t.answers.values())} for name, t in timings.items()}
    )
    smaller, larger = subjects
    table.expect_ratio(larger, smaller, at_most=3)
    return table


def _single_adds(subjects: dict[str, Subject]) -> Table:
    def add(subject: Subject, turn: int) -> None:
        subject.store.add(subject.row(subject.size + turn))

    timings = interleave({name: partial(add, subject) for name, subject in subjects.items()}, TURNS)
    for subject in subjects.values():
        subject.store.texts.delete([str(subject.size + turn) for turn in range(WARM_UP + TURNS)])
    return Table("One add, committed", {name: timing.figures() for name, timing in timings.items()})


# Churn comes last, because it leaves autovacuum busy.
PARTS = {"crowd": Growth.crowd, "size": Growth.size, "churn": Growth.churn}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.growth", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="the large size, compared with a tenth of it")
    parser.add_argument("--neighbours", type=int, default=5_000, help=f"collections of {NEIGHBOUR_ROWS} rows")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the measurements to make")
    parser.add_argument("--keep", action="store_true", help="leave the databases, and reuse the two large ones if left")
    arguments = parser.parse_args()
    if arguments.rows < 10 * SMALL_ROWS:
        parser.error(f"--rows must be at least {10 * SMALL_ROWS}")

    with running_server() as server, ExitStack() as cleanup:
        growth = Growth(server, cleanup, arguments.rows, arguments.neighbours, keep=arguments.keep)
        for name, part in PARTS.items():
            if name in arguments.only:
                for table in part(growth):
                    print(table, flush=True)


if __name__ == "__main__":
    main()
