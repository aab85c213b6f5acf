"""What the measurements of one run share: the corpus, the queries, the stores and their worker processes."""

import json
import select
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple

import psutil

from benchmarks.speed import WORK
from benchmarks.speed.corpus import FULL_ROWS, make_queries, prepare
from benchmarks.speed.places import Place
from benchmarks.speed.stores import TITLES, open_store
from benchmarks.speed.timing import WARM_UP
from benchmarks.speed.truth import Truth


class Size(NamedTuple):
    rows: int
    fewer_rows: tuple[int, ...]
    """The other row counts, at which only loading and the unfiltered searches are measured."""
    turns: int
    tenants: int


SIZES = {"small": Size(5_000, (), 50, 3), "full": Size(FULL_ROWS, (1_000, 9_000), 200, 300)}
WORDS = (8, 40)


class Run:
    def __init__(self, size: str, rows: int, server: str, stores: list[str]) -> None:
        self.size, self.rows, self.server, self.stores = size, rows, server, stores
        self.turns = SIZES[size].turns
        self.largest = rows == SIZES[size].rows
        self.passages, self.vectors = prepare(self.rows)
        self.queries = {words: make_queries(self.passages, words, WARM_UP + self.turns) for words in WORDS}

    @cached_property
    def truth(self) -> Truth:
        queries = [query for words in WORDS for query in self.queries[words]]
        return Truth(self.place("memdb").url, "default", queries, [self.vectors])

    def place(self, name: str) -> Place:
        return Place(self.server, f"{self.size}_{name}" if self.largest else f"{self.size}_{self.rows}_{name}")

    def among(self, *names: str) -> list[str]:
        return [name for name in names if name in self.stores]

    @contextmanager
    def opened(self, *names: str) -> Iterator[dict[str, Any]]:
        """The named stores that take part in this run, by title. Chroma must be closed before a worker opens it."""
        with ExitStack() as stack:
            yield {
                TITLES[name]: stack.enter_context(closing(open_store(name, self.place(name))))
                for name in self.among(*names)
            }


class Worker:
    """A job of `benchmarks.speed.worker`, whose process ends with the `with` block."""

    def __init__(self, job: str, name: str, place: Place, *arguments: Any) -> None:
        self.title = f"The {job} job of {TITLES[name]}"
        order = json.dumps([job, name, place.server, place.name, *arguments])
        self.process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.speed.worker", order],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=WORK.parent.parent,
        )

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.kill()

    def go(self) -> None:
        print(file=self.process.stdin, flush=True)

    def peak_mib(self) -> float:
        """Wait until there is an answer, and return the most memory that the process held meanwhile."""
        peak = 0
        # Sampled from outside, because on Linux a child's own `ru_maxrss` starts at its parent's.
        while not select.select([self.process.stdout], [], [], 0.05)[0]:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, psutil.Process(self.process.pid).memory_info().rss)
        return peak / 2**20

    def answer(self) -> Any:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise SystemExit(f"{self.title} failed with status {self.process.wait()}; its error is above.")
        return json.loads(line)
