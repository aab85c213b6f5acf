"""Work that follows a commit: building a vector index, dropping a retired one, vacuuming."""

import time
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog
from memdb.engine.reference import Scope
from memdb.engine.upkeep.repairs import repair
from memdb.engine.vectors import sets as vector_sets
from memdb.engine.writing import entries as writes
from memdb.errors import InvalidInputError, MemdbError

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
            built = provider.write(lambda c: vector_sets.index_vectors(c, self.collection, self.vector_set, wait=False))
        except MemdbError:
            failed_at[self] = time.monotonic()
            raise
        if built:
            drop_retired_tables(provider)
            vacuum(provider)


def drop_retired_tables(provider: Provider) -> None:
    provider.write(vector_sets.drop_retired_tables)


def vacuum(provider: Provider) -> None:
    provider.read(vector_sets.vacuum, primary=True)


def optimize(scope: Scope[Any]) -> None:
    provider = scope.provider
    if provider.joined:
        raise InvalidInputError("optimize() runs transactions of its own. Call it outside transaction() and using().")

    def tidy(connection: Connection) -> Catalog | None:
        catalog = scope.lock(connection, exclusive=True)
        if catalog is not None:
            writes.merge_counts(connection, catalog.id)
        return catalog

    repair(scope)
    catalog = provider.write(tidy)
    if catalog is not None and (vectors := catalog.vectors) is not None:
        provider.write(lambda connection: vector_sets.index_vectors(connection, catalog.id, vectors.id, wait=True))
    drop_retired_tables(provider)
    provider.write(writes.analyze_grown_tables)
    vacuum(provider)
