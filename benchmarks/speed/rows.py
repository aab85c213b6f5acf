"""The rows that every store is given, as streams, and the filters over their metadata."""

import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed.corpus import DIMENSIONS, PASSAGES, VECTORS, Vectors

# How many equally common values each metadata field has. The passages are shuffled, so no field follows the text.
LABELS = {"author": 1000, "topic": 100, "side": 2}
POSITIONS = 10_000
# The author of the rows that a measurement adds, and removes when it ends.
EXTRA = "extra"
# A client that searches and adds makes this many searches for each add.
READS_PER_WRITE = 9


class Row(NamedTuple):
    id: int
    text: str
    vector: Vectors
    metadata: dict[str, Any]


def position(ids: Any) -> Any:
    return ids * 7919 % POSITIONS


def metadata(row: int) -> dict[str, Any]:
    return {field: f"v{row % values}" for field, values in LABELS.items()} | {"position": position(row)}


@dataclass(frozen=True)
class Equals:
    field: str
    number: int

    @property
    def value(self) -> str:
        return f"v{self.number}"

    def passes(self, ids: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.equal(ids % LABELS[self.field], self.number)


@dataclass(frozen=True)
class Between:
    """`low <= position < high`"""

    low: int
    high: int

    def passes(self, ids: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.logical_and(position(ids) >= self.low, position(ids) < self.high)


Filter = Equals | Between
FILTERS = ("0.1%", "1%", "50%", "1% range")


def make_filter(name: str, turn: int) -> Filter:
    """A filter that passes the named share of rows. Its value changes with each turn, so no cache can hold it."""
    if name == "1% range":
        width = POSITIONS // 100
        low = turn * 397 % (POSITIONS - width)
        return Between(low, low + width)
    field = {"0.1%": "author", "1%": "topic", "50%": "side"}[name]
    return Equals(field, turn * 37 % LABELS[field])


def batches(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    stream = iter(rows)
    while batch := list(islice(stream, size)):
        yield batch


def stream_corpus(count: int) -> Iterator[Row]:
    """Read rows from disk one at a time, so that a loader's memory is the store's and not the input's."""
    with PASSAGES.open() as passages, VECTORS.open("rb") as vectors:
        np.lib.format.read_magic(vectors)
        np.lib.format.read_array_header_1_0(vectors)
        for row, line in enumerate(islice(passages, 1, count + 1)):
            vector = np.frombuffer(vectors.read(4 * DIMENSIONS), np.float32)
            yield Row(row, json.loads(line.rstrip(",\n")), vector, metadata(row))


def recombine(passages: list[str], vectors: Vectors, row: int, edition: int = 0) -> Row:
    """The first half of one passage and the second half of another. Its vector is the mean of theirs, normalised."""
    first, second = random.Random(f"{edition} {row}").sample(range(len(passages)), 2)
    head, tail = passages[first].split(), passages[second].split()
    vector = vectors[first] + vectors[second]
    text = " ".join(head[: len(head) // 2] + tail[len(tail) // 2 :])
    return Row(row, text, vector / np.linalg.norm(vector), metadata(row))


def extra_rows(ids: Iterable[int]) -> Iterator[Row]:
    """New rows for the measurements that write."""
    sample = list(stream_corpus(1000))
    passages, vectors = [row.text for row in sample], np.array([row.vector for row in sample])
    for number in ids:
        row = recombine(passages, vectors, number)
        yield row._replace(metadata=row.metadata | {"author": EXTRA})
