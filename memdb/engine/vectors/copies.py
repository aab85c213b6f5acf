"""Copies of the small sets that this process searches often, which spare the server its scan of them.

A copy only proposes candidates. The search's own statement checks that the copy is current, in that statement's
snapshot, and scores the candidates itself, so hits are the same without it. See engine/sql/37_vector_stamps.sql.
"""

import itertools
import os
import threading
import weakref
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from memdb import settings
from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog
from memdb.engine.reference import Reference
from memdb.engine.vectors import sets
from memdb.engine.vectors.embedding import Vector
from memdb.errors import MemdbError

# Scanning fewer vectors takes the server no longer than checking a copy does.
COPY_FROM_ROWS = 500
# Making a copy takes about as long as this many scans, so it is made only after that many.
SCANS_BEFORE_COPY = 16
# A set whose copy did not pay, or that seemed unfit for one, waits longer: up to this many times as long.
_MOST_PATIENCE = 16
_MOST_WATCHED = 2000
# As in memdb.nearest: how many that tie with the last are told apart.
_TIES = 200
# The server scans what was added since the copy. Past this share of it, the copy is made again.
_MOST_ADDED = 1 / 16

# A provider, and a `Catalog.identity`.
_Key = tuple[weakref.ref[Provider], int, int | None]


@dataclass(frozen=True)
class _Copy:
    # A number that the server changes with every write to the set, as it was when the copy was read.
    stamp: int
    ids: npt.NDArray[np.int64]
    # Where the vectors of each id begin.
    firsts: npt.NDArray[np.intp]
    # Each is a unit vector, as a matrix of one row. See `nearest`.
    vectors: npt.NDArray[np.float32]

    def nearest(self, vector: Vector, most: int) -> list[int] | None:
        """All that the server could rank among the `most` nearest. None if those are too many."""
        query = vector.astype(np.float16).astype(np.float32)
        # Row by row, because one large product would start BLAS's threads, which then spin beside the server.
        scores = np.matmul(self.vectors, query[:, None] / np.linalg.norm(query)).ravel()
        if len(scores) > len(self.ids):
            scores = np.maximum.reduceat(scores, self.firsts)
        # Each side's sums may be off by one rounding for each dimension.
        least = np.partition(scores, -most)[-most] - 8 * (len(query) + 4) * 2.0**-24
        ids: list[int] = self.ids[scores >= least].tolist()
        return ids if len(ids) <= most + _TIES else None


@dataclass
class _Watched:
    """A set that has been searched. Times are numbers from `_Cache.clock`."""

    since: int
    used: int = 0
    searches: int = 0
    patience: int = 1
    copy: _Copy | None = None

    def restart(self, copy: _Copy | None, now: int) -> None:
        self.copy, self.searches, self.since = copy, 0, now


class _Cache:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.clock = itertools.count()
        # The least recently used first.
        self.watched: OrderedDict[_Key, _Watched] = OrderedDict()

    def visit(self, key: _Key) -> _Watched:
        now = next(self.clock)
        watched = self.watched.setdefault(key, _Watched(now))
        watched.used, watched.searches = now, watched.searches + 1
        self.watched.move_to_end(key)
        if len(self.watched) > _MOST_WATCHED:
            self.watched.popitem(last=False)
        return watched

    def make_room(self, size: int, idle_since: int) -> bool:
        """Only copies that went unused while the newcomer was searched give way, so that equals do not take turns."""
        copied = [(each, each.copy.vectors.nbytes) for each in self.watched.values() if each.copy]
        room = settings.cache_bytes() - sum(taken for _, taken in copied)
        if room + sum(taken for each, taken in copied if each.used < idle_since) < size:
            return False
        for each, taken in copied:
            if room < size:
                each.restart(None, next(self.clock))
                room += taken
        return True


_cache = _Cache()
os.register_at_fork(after_in_child=lambda: setattr(_cache, "lock", threading.Lock()))


@dataclass(frozen=True)
class Shortlist:
    """The arguments of memdb.shortlist."""

    stamp: int
    through: int
    ids: list[int]
    watched: _Watched
    copy: _Copy

    def answered(self, length: int | None) -> None:
        """Take in the length of what memdb.shortlist returned, which is None if the copy is stale."""
        watched = self.watched
        if length is None or length - len(self.ids) > _MOST_ADDED * len(self.copy.vectors):
            with _cache.lock:
                if watched.copy is self.copy:
                    paid = watched.searches > SCANS_BEFORE_COPY
                    watched.patience = 1 if paid else min(2 * watched.patience, _MOST_PATIENCE)
                    watched.restart(None, next(_cache.clock))


def shortlist(ref: Reference[Any], catalog: Catalog, vector: Vector, most: int) -> Shortlist | None:
    """Candidates for the `most` nearest, if the set has a copy. The search that makes one due waits for it."""
    if ref.provider.joined or catalog.vectors is None or catalog.vectors.table_name is not None:
        return None
    with _cache.lock:
        watched = _cache.visit((weakref.ref(ref.provider), *catalog.identity))
        # The catalog may be old, so even a set that seems too small is looked at.
        since, due = watched.since, watched.copy is None and watched.searches >= watched.patience * SCANS_BEFORE_COPY
        if due:
            watched.restart(None, watched.used)
    if due:
        # The search does not need a copy. If the server is gone, it will say so itself.
        with suppress(MemdbError):
            _make_copy(ref, catalog, watched, since)
        if watched.copy is None:
            watched.patience = min(2 * watched.patience, _MOST_PATIENCE)
    copy = watched.copy
    if copy is None or copy.vectors.shape[2] != len(vector) or most > len(copy.ids) // 4:
        return None
    ids = copy.nearest(vector, most)
    return None if ids is None else Shortlist(copy.stamp, int(copy.ids[-1]), ids, watched, copy)


def forget(provider: Provider) -> None:
    with _cache.lock:
        for key in [key for key in _cache.watched if key[0]() in (provider, None)]:
            del _cache.watched[key]


def _make_copy(ref: Reference[Any], searched: Catalog, watched: _Watched, since: int) -> None:
    catalog = ref.refresh()
    if catalog is None or catalog.identity != searched.identity or catalog.source is None:
        return
    dimensions = catalog.source.dimensions
    count = ref.provider.read(lambda connection: _count(connection, catalog))
    with _cache.lock:
        fit = COPY_FROM_ROWS <= count <= 2 * sets.INDEX_FROM_ROWS
        if not (fit and _cache.make_room(4 * count * dimensions, since)):
            return
    copy = ref.provider.read(lambda connection: _read(connection, catalog, count, dimensions))
    with _cache.lock:
        # Again, since another thread may have taken the room.
        if copy is not None and _cache.make_room(copy.vectors.nbytes, since):
            watched.restart(copy, next(_cache.clock))


def _count(connection: Connection, catalog: Catalog) -> int:
    sql = "select memdb.count_embeddings(:collection::bigint, :vector_set::bigint, :most::int)"
    most = 2 * sets.INDEX_FROM_ROWS + 1
    return int(connection.rows(sql, collection=catalog.id, vector_set=catalog.identity[1], most=most)[0][0])


def _read(connection: Connection, catalog: Catalog, count: int, dimensions: int) -> _Copy | None:
    most = count + int(_MOST_ADDED * count)
    [(stamp, ids, vectors)] = connection.rows(
        "select * from memdb.stamped_vectors(:collection::bigint, :vector_set::bigint, :most::int)",
        collection=catalog.id,
        vector_set=catalog.identity[1],
        most=most,
    )
    # With `most` of them, there may be more.
    if ids is None or len(ids) == 8 * most:
        return None
    # Each vector comes after four bytes of its own header.
    matrix = np.frombuffer(vectors, ">f2").reshape(-1, 1, 2 + dimensions)[:, :, 2:].astype(np.float32)
    matrix /= np.sqrt(np.einsum("ijk,ijk->ij", matrix, matrix))[:, :, None]
    distinct, firsts = np.unique(np.frombuffer(ids, ">i8").astype(np.int64), return_index=True)
    return _Copy(stamp, distinct, firsts, matrix)
