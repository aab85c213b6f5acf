"""Work that follows a commit: building a vector index, dropping a retired one, packing postings, vacuuming."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import COLLECTION_ID, Address, Catalog
from memdb.engine.upkeep import packing, vector_index
from memdb.engine.vectors import sets

# A smaller add leaves vacuuming to autovacuum.
_VACUUM_FROM_ROWS = 4000


@dataclass(frozen=True)
class BuildIndex:
    """Bring a built index into use. With `may_build`, build it first if there is none."""

    collection: int
    vector_set: int
    may_build: bool

    def __call__(self, provider: Provider) -> None:
        if vector_index.advance(provider, self.collection, self.vector_set, may_build=self.may_build):
            drop_retired_tables(provider)
            vacuum(provider)


@dataclass(frozen=True)
class FinishIndex:
    """The same for an index that this pool has left waiting. Otherwise it sends nothing to the server."""

    collection: int
    vector_set: int

    def __call__(self, provider: Provider) -> None:
        if vector_index.left_waiting(provider, self.vector_set):
            BuildIndex(self.collection, self.vector_set, may_build=False)(provider)


@dataclass(frozen=True)
class Analyze:
    address: Address

    def __call__(self, provider: Provider) -> None:
        provider.write(lambda connection: analyze_grown_tables(connection, self.address))


def drop_retired_tables(provider: Provider) -> None:
    provider.write(lambda connection: connection.rows("select 1 from memdb.drop_retired_tables()"))


def vacuum(provider: Provider) -> None:
    provider.read(_vacuum, primary=True)


def after_add(
    address: Address, catalog: Catalog, written: int, tokens: int, counted_vectors: int, *, deferred: bool
) -> Iterator[Callable[[Provider], None]]:
    """What an add calls for. `catalog` is from before it, and `deferred` says that its vectors skipped the index.

    `counted_vectors` is the size of the set, if the add counted it. Otherwise each entry is taken to have one vector.
    """
    vectors, size = catalog.vectors, catalog.entries + written
    if steps := packing.steps_after(size, tokens):
        yield packing.Pack(address, steps)
    if vectors is not None and vectors.source.dimensions <= sets.MAX_INDEXED_DIMENSIONS:
        size = max(size, counted_vectors)
        if deferred if vectors.table_name else size >= sets.INDEX_FROM_ROWS:
            # A small add does not pay for indexing a collection that is far past the threshold.
            yield BuildIndex(catalog.id, vectors.id, may_build=deferred or size < 2 * sets.INDEX_FROM_ROWS)
        elif vectors.table_name:
            yield FinishIndex(catalog.id, vectors.id)
    if written >= _VACUUM_FROM_ROWS:
        yield vacuum


def _vacuum(connection: Connection) -> None:
    """Clear dead rows out of the search indexes, and let searches read postings from their index alone.

    For a role that may not maintain the tables PostgreSQL passes over this, and autovacuum does it a little later.
    """
    tables = "memdb.postings, memdb.posting_blocks, memdb.counts, memdb.numbers, memdb.entries"
    connection.rows(f"vacuum (skip_locked, truncate false) {tables}")
    # Truncating may wait a few seconds for readers. It pays only here: a set that gets its own table
    # leaves many empty pages.
    connection.rows("vacuum (skip_locked) memdb.embeddings")


def analyze_grown_tables(connection: Connection, address: Address) -> None:
    """On Citus, those on the collection's worker."""
    connection.rows(f"select 1 from memdb.analyze_grown_tables() where {COLLECTION_ID} is not null", **address.lookup)
