"""Work that follows a commit: building a vector index, dropping a retired one, vacuuming."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog
from memdb.engine.vectors import sets
from memdb.errors import MemdbError

# A smaller add leaves vacuuming to autovacuum.
_VACUUM_FROM_ROWS = 4000
# After a build fails, adds leave the set alone for this long instead of each paying for another try.
_REST_SECONDS = 60
_failed_at: WeakKeyDictionary[Provider, dict["BuildIndex", float]] = WeakKeyDictionary()


@dataclass(frozen=True)
class BuildIndex:
    collection: int
    vector_set: int

    def __call__(self, provider: Provider) -> None:
        failed_at = _failed_at.setdefault(provider, {})
        if self in failed_at and time.monotonic() < failed_at[self] + _REST_SECONDS:
            return
        try:
            built = provider.write(lambda c: sets.index_vectors(c, self.collection, self.vector_set, wait=False))
        except MemdbError:
            failed_at[self] = time.monotonic()
            raise
        if built:
            drop_retired_tables(provider)
            vacuum(provider)


def drop_retired_tables(provider: Provider) -> None:
    provider.write(sets.drop_retired_tables)


def vacuum(provider: Provider) -> None:
    provider.read(_vacuum, primary=True)


def after_add(catalog: Catalog, written: int, *, deferred: bool) -> Iterator[Callable[[Provider], None]]:
    """What an add calls for. `catalog` is from before it, and `deferred` says that its vectors skipped the index."""
    vectors = catalog.vectors
    if vectors is not None and vectors.source.dimensions <= sets.MAX_INDEXED_DIMENSIONS:
        large = catalog.entries + written >= sets.INDEX_FROM_ROWS
        if deferred if vectors.table_name else large:
            yield BuildIndex(catalog.id, vectors.id)
    if written >= _VACUUM_FROM_ROWS:
        yield vacuum


def _vacuum(connection: Connection) -> None:
    """Clear dead rows out of the search indexes, and let searches read postings from their index alone.

    For a role that does not own the tables PostgreSQL passes over this, and autovacuum does it a little later.
    """
    connection.rows("vacuum (skip_locked, truncate false) memdb.postings, memdb.counts, memdb.numbers, memdb.entries")
    # Truncating may wait a few seconds for readers. It pays only here: a set that gets its own table
    # leaves many empty pages.
    connection.rows("vacuum (skip_locked) memdb.embeddings")


def analyze_grown_tables(connection: Connection) -> None:
    connection.rows("select 1 from memdb.analyze_grown_tables()")
