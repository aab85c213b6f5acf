"""Vectors rounded to one byte for each dimension, and the scan that finds all which may be nearest to a query.

Each number is rounded up or down by chance, in proportion to how near those are. So the errors in a cosine cancel out
whatever the vectors are like, and Hoeffding's inequality bounds what is left.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from memdb.engine.vectors.embedding import Vector

# A cosine is taken to be within this many steps of rounding. That is over six standard deviations of its error.
_STEPS = 2.5
# The scan's first cut is made by the best of each group of this many entries.
_GROUP = 16


class Nearest(NamedTuple):
    ids: list[int]
    # Every entry whose cosine is at least this is among them.
    complete_from: float


@dataclass(frozen=True)
class Rounded:
    # What was taken from each unit vector before rounding. Some embedders put all vectors close to one point.
    centre: Vector
    # A row for each vector, in the order of the entries' ids.
    ids: npt.NDArray[np.int64]
    codes: npt.NDArray[np.int8]
    steps: Vector
    # The row at which each entry begins.
    firsts: npt.NDArray[np.intp]

    @classmethod
    def of(cls, ids: npt.NDArray[np.int64], vectors: Vector, earlier: "Rounded | None") -> "Rounded":
        """The earlier ones, followed by these."""
        units = vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        centre = earlier.centre if earlier else units.mean(axis=0)
        codes, steps = _round(units - centre, seed=0)
        if earlier:
            ids, steps = np.concatenate([earlier.ids, ids]), np.concatenate([earlier.steps, steps])
            codes = np.concatenate([earlier.codes, codes])
        return cls(centre, ids, codes, steps, _firsts(ids))

    def nearest(self, vector: Vector, most: int) -> Nearest:
        """All entries that the server could rank among the `most` nearest. There must be that many."""
        # NumPy has no fast product of bytes.
        import simsimd

        query = vector.astype(np.float16).astype(np.float32)
        query /= np.linalg.norm(query)
        # Each side's sums may be off by one rounding for each dimension.
        slack = 4 * (len(query) + 4) * 2.0**-24
        code, [step] = _round(query[None], seed=1)
        rough = np.asarray(simsimd.cdist(code, self.codes, "dot", out_dtype="float32"))[0] * self.steps
        best = np.maximum.reduceat(rough, self.firsts) if len(rough) > len(self.firsts) else rough
        if len(best) > 8 * _GROUP * most:
            best = best[: len(best) // _GROUP * _GROUP].reshape(_GROUP, -1).max(axis=0)
        # The query's step counts twice, since a unit vector can be 2 from the centre.
        error = _STEPS * (float(self.steps.max()) + 2 * step) + slack
        cut = float(np.partition(best, -most)[-most]) * step - error
        rows = np.flatnonzero(rough >= (cut - error) / step)

        # These few are compared with the query as it is, which leaves only their own rounding.
        ids, steps = self.ids[rows], self.steps[rows]
        cosines = np.einsum("ij,j->i", self.codes[rows].astype(np.float32), query) * steps
        errors = _STEPS * steps + slack
        cut = max(cut, float(np.partition(np.maximum.reduceat(cosines - errors, _firsts(ids)), -most)[-most]))
        ids = ids[cosines + errors >= cut]
        return Nearest(ids[_firsts(ids)].tolist(), cut + float(query @ self.centre))


def bytes_for(vectors: int, dimensions: int) -> int:
    return vectors * (dimensions + 20)


def _round(vectors: Vector, seed: int) -> tuple[npt.NDArray[np.int8], Vector]:
    steps = np.maximum(np.abs(vectors).max(axis=1), 1e-6) / np.float32(126)
    scaled = vectors / steps[:, None]
    scaled += _chances(vectors.shape[1], seed)
    return np.floor(scaled, out=scaled).astype(np.int8), steps


@lru_cache(maxsize=16)
def _chances(dimensions: int, seed: int) -> Vector:
    return np.random.default_rng(seed).random(dimensions, np.float32)


def _firsts(ids: npt.NDArray[np.int64]) -> npt.NDArray[np.intp]:
    return np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]]))
