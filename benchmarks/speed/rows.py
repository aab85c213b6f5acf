"""The rows that every store is given, as streams, and the filters over their metadata."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed.corpus import Vectors

# How many equally common values each metadata field has. The passages are shuffled, so no field follows the text.
LABELS = {"author": 1000, "topic": 100, "side": 2}
POSITIONS = 10_000


class Row(NamedTuple):
    id: int
    text: str
    vector: Vectors
    metadata: dict[str, Any]


def metadata(row: int) -> dict[str, Any]:
    return {field: f"v{row % values}" for field, values in LABELS.items()} | {"position": row * 7919 % POSITIONS}


@dataclass(frozen=True)
class Filter:
    field: str
    number: int

    @property
    def value(self) -> str:
        return f"v{self.number}"

    def passes(self, ids: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.equal(ids % LABELS[self.field], self.number)


def make_filter(name: str, turn: int) -> Filter:
    """A filter that passes the named share of rows. Its value changes with each turn."""
    field = {"0.1%": "author", "1%": "topic", "50%": "side"}[name]
    return Filter(field, turn * 37 % LABELS[field])


def batches(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    stream = iter(rows)
    while batch := list(islice(stream, size)):
        yield batch


def rows_of(passages: list[str], vectors: Vectors) -> Iterator[Row]:
    return (Row(row, text, vectors[row], metadata(row)) for row, text in enumerate(passages))


def recombine(passages: list[str], vectors: Vectors, row: int, edition: int = 0) -> Row:
    """The first half of one passage and the second half of another. Its vector is the mean of theirs, normalised."""
    first, second = random.Random(f"{edition} {row}").sample(range(len(passages)), 2)
    head, tail = passages[first].split(), passages[second].split()
    vector = vectors[first] + vectors[second]
    text = " ".join(head[: len(head) // 2] + tail[len(tail) // 2 :])
    return Row(row, text, vector / np.linalg.norm(vector), metadata(row))
