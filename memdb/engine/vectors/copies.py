"""Copies of the sets that this process searches often, which spare the server its scan of them or its walk.

A copy only proposes candidates. The search's own statement checks that the copy is current, in that statement's
snapshot, and scores the candidates itself, so hits are those of a scan. See engine/sql/37_vector_stamps.sql.
"""

import itertools
import math
import os
import threading
import weakref
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from memdb import settings
from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog
from memdb.engine.filters import Filter
from memdb.engine.reference import Reference
from memdb.engine.vectors.embedding import Vector
from memdb.engine.vectors.rounded import Rounded, bytes_for
from memdb.errors import MemdbError

# Scanning fewer vectors takes the server no longer than checking a copy does.
COPY_FROM_ROWS = 500
# Scanning a larger copy takes longer than walking the set's graph.
_LARGEST = 64 * 2**20
# Copying a set that has no graph takes about as long as this many scans, so a set is copied only after that many.
SCANS_BEFORE_COPY = 16
# Beside a graph, a copy saves a search about as long as it takes to copy this many vectors.
_SAVED_FROM_A_WALK = 250
# A set whose copy did not pay, or that seemed unfit for one, waits longer: up to this many times as long.
_MOST_PATIENCE = 16
_MOST_WATCHED, _MOST_FILTERS = 2000, 32
# One search reads vectors of at most this many numbers in all, so that none waits long for a large set's copy.
NUMBERS_AT_ONCE = 2**22
# As in memdb.nearest: how many that tie with the last are told apart.
_TIES = 200
# The server scans the vectors that were added since the copy. Past this many, the copy takes them in.
MOST_ADDED = 64

# A provider, and a `Catalog.identity`.
_Key = tuple[weakref.ref[Provider], int, int | None]


@dataclass(frozen=True)
class _Copy:
    # A number that the server changes with every write to the set, and the set's highest id, at one moment.
    stamp: int
    through: int
    vectors: Rounded
    # After how many searches it has saved the time that it took.
    price: int

    @property
    def is_whole(self) -> bool:
        return int(self.vectors.ids[-1]) == self.through

    @property
    def size(self) -> int:
        return bytes_for(*self.vectors.codes.shape)


@dataclass
class _Watched:
    """A set that has been searched. Times are numbers from `_Cache.clock`."""

    since: int
    # The number of searches at which vectors are read next.
    due: float
    used: int = 0
    searches: int = 0
    patience: int = 1
    copy: _Copy | None = None
    # The share of the entries that passed each of the latest filters, by `_filter_keys`.
    shares: dict[int, float] = field(default_factory=dict)

    def restart(self, *, paid: bool) -> None:
        """Give up the copy, and wait for the next."""
        price = max(1, self.copy.price // SCANS_BEFORE_COPY) if self.copy else 1
        self.patience = 1 if paid else min(2 * max(self.patience, price), _MOST_PATIENCE * price)
        self.copy, self.searches, self.since = None, 0, next(_cache.clock)
        self.due = self.patience * SCANS_BEFORE_COPY


class _Cache:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.clock = itertools.count()
        # The least recently used first.
        self.watched: OrderedDict[_Key, _Watched] = OrderedDict()

    def visit(self, key: _Key) -> _Watched:
        now = next(self.clock)
        watched = self.watched.setdefault(key, _Watched(now, SCANS_BEFORE_COPY))
        watched.used = now
        self.watched.move_to_end(key)
        if len(self.watched) > _MOST_WATCHED:
            self.watched.popitem(last=False)
        return watched

    def make_room(self, size: int, newcomer: _Watched) -> bool:
        """Only copies that went unused while the newcomer was searched give way, so that equals do not take turns."""
        copied = [(each, each.copy.size) for each in self.watched.values() if each.copy and each is not newcomer]
        room = settings.cache_bytes() - sum(taken for _, taken in copied)
        if size > _LARGEST or room + sum(taken for each, taken in copied if each.used < newcomer.since) < size:
            return False
        for each, taken in copied:
            if room < size:
                each.restart(paid=True)
                room += taken
        return True


_cache = _Cache()
os.register_at_fork(after_in_child=lambda: setattr(_cache, "lock", threading.Lock()))


@dataclass(frozen=True)
class Shortlist:
    """For memdb.shortlist and memdb.vector_hits."""

    ids: list[int]
    complete_from: float
    copy: _Copy
    watched: _Watched

    def answered(self, length: int | None) -> None:
        """Take in the length of what memdb.shortlist returned, which is None if the copy is stale."""
        watched = self.watched
        if length is None or length - len(self.ids) > MOST_ADDED:
            with _cache.lock:
                if watched.copy is self.copy and length is None:
                    watched.restart(paid=watched.searches > self.copy.price)
                elif watched.copy is self.copy and watched.due == math.inf:
                    watched.due = 0


def shortlist(
    ref: Reference[Any], catalog: Catalog, vector: Vector, wanted: int, where: Filter | None
) -> Shortlist | None:
    """Candidates for the `wanted` nearest, if the set has a copy. The search waits for a part that is due."""
    if ref.provider.joined or catalog.vectors is None:
        return None
    with _cache.lock:
        watched = _cache.visit((weakref.ref(ref.provider), *catalog.identity))
        same, alike = _filter_keys(where)
        # A wrong guess only costs time: if too few pass, the server searches without the shortlist.
        if not (share := watched.shares.get(same, watched.shares.get(alike, 0.5 if where else 1))):
            return None
        watched.searches += 1
        if due := watched.searches >= watched.due:
            # Other threads go on without it meanwhile.
            watched.due = watched.searches + _MOST_PATIENCE * SCANS_BEFORE_COPY
    if due:
        _read_more(ref, catalog, watched)
    copy, most = watched.copy, wanted if share >= 1 else math.ceil((1.3 * wanted + 10) / share)
    if copy is None or not copy.is_whole:
        return None
    if len(copy.vectors.centre) != len(vector) or most > len(copy.vectors.firsts) // 2:
        return None
    ids, complete_from = copy.vectors.nearest(vector, most)
    return Shortlist(ids, complete_from, copy, watched) if len(ids) <= 2 * most - wanted + _TIES else None


def note_share(ref: Reference[Any], catalog: Catalog, where: Filter | None, share: float) -> None:
    """Remember about what share of the entries pass. It is 0 if they are so few that the server scores them all."""
    with _cache.lock:
        if watched := _cache.watched.get((weakref.ref(ref.provider), *catalog.identity)):
            if len(watched.shares) > _MOST_FILTERS:
                watched.shares.clear()
            watched.shares |= dict.fromkeys(_filter_keys(where), share)


def forget(provider: Provider) -> None:
    with _cache.lock:
        for key in [key for key in _cache.watched if key[0]() in (provider, None)]:
            del _cache.watched[key]


def _filter_keys(where: Filter | None) -> tuple[int, int]:
    """For the filter with its values, and with any."""
    return (hash((where.every, where.arguments)), hash(where.every)) if where else (0, 0)


def _read_more(ref: Reference[Any], catalog: Catalog, watched: _Watched) -> None:
    earlier, copy = watched.copy, None
    # The search does not need a copy. If the server is gone, it will say so itself.
    with suppress(MemdbError):
        if price := earlier.price if earlier else _price(ref, catalog, watched):
            copy = ref.provider.read(lambda connection: _read(connection, catalog, earlier, price))
    with _cache.lock:
        if watched.copy is not earlier:
            return
        # Again, since another thread may have taken the room.
        if copy is None or not _cache.make_room(copy.size, watched):
            watched.restart(paid=False)
        else:
            watched.copy, watched.due = copy, math.inf if copy.is_whole else 0
            watched.searches *= earlier is not None


def _price(ref: Reference[Any], searched: Catalog, watched: _Watched) -> int | None:
    """None if the set is not fit for a copy. The catalog may be old, so even a set that seems too small is counted."""
    catalog = ref.refresh()
    if catalog is None or catalog.identity != searched.identity or catalog.vectors is None:
        return None
    each = bytes_for(1, catalog.vectors.source.dimensions)
    [(count,)] = ref.provider.read(
        lambda connection: connection.rows(
            "select memdb.count_vectors(:collection::bigint, :vector_set::bigint, :most::int)",
            collection=catalog.id,
            vector_set=catalog.identity[1],
            most=1 + min(_LARGEST, settings.cache_bytes()) // each,
        )
    )
    with _cache.lock:
        if count < COPY_FROM_ROWS or not _cache.make_room(count * each, watched):
            return None
    return max(SCANS_BEFORE_COPY, count // _SAVED_FROM_A_WALK if catalog.vectors.table_name else 0)


def _read(connection: Connection, catalog: Catalog, earlier: _Copy | None, price: int) -> _Copy | None:
    """With the next part of the set. None if the earlier part turns out to be stale.

    Parts are read at different times, but any change to them since the stamp shows when the copy is used.
    """
    assert catalog.source is not None
    dimensions, grown = catalog.source.dimensions, earlier if earlier and earlier.is_whole else None
    [(stamp, through, packed_ids, vectors, current)] = connection.rows(
        """select *, memdb.shortlist(:collection::bigint, :vector_set::bigint, :stamp::bigint, :after::bigint, '{}')
           from memdb.stamped_vectors(:collection::bigint, :vector_set::bigint, :after::bigint, :most::int)""",
        collection=catalog.id,
        vector_set=catalog.identity[1],
        stamp=grown and grown.stamp,
        after=int(earlier.vectors.ids[-1]) if earlier else -1,
        most=max(1, NUMBERS_AT_ONCE // dimensions),
    )
    if packed_ids is None or (grown and current is None):
        return None
    if earlier and not grown:
        stamp, through = earlier.stamp, earlier.through
    ids = np.frombuffer(packed_ids, ">i8").astype(np.int64)
    # Each vector comes after four bytes of its own header.
    if len(vectors) != len(ids) * (4 + 2 * dimensions) or not (kept := int(np.searchsorted(ids, through, "right"))):
        return None
    matrix = np.frombuffer(vectors, ">f2").reshape(-1, 2 + dimensions)[:kept, 2:].astype(np.float32)
    return _Copy(stamp, through, Rounded.of(ids[:kept], matrix, earlier.vectors if earlier else None), price)
