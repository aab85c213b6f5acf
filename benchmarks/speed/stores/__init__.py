"""One adapter for each store. An adapter's library is imported only when that store is opened."""

from collections.abc import Iterable
from importlib import import_module
from typing import Protocol

from benchmarks.speed.corpus import Query
from benchmarks.speed.places import Place
from benchmarks.speed.rows import Filter, Row

K = 10
BATCH = 5_000

# Each key names a module of this package.
TITLES = {
    "memdb": "memdb",
    "chroma": "Chroma",
    "lancedb": "LanceDB",
    "langchain": "langchain-postgres",
    "llamaindex": "LlamaIndex",
    "mem0": "mem0",
    "sql": "plain SQL",
}
# These are measured at every size, and their modules have a class `Tenants` too.
MAIN_STORES = ("memdb", "chroma", "lancedb")


class Store(Protocol):
    def load(self, rows: Iterable[Row]) -> None:
        """Fill an empty store, and return once its indexes are built."""

    def search(self, mode: str, query: Query, where: Filter | None = None) -> list[int]:
        """Fetch the best `K` rows with their text and metadata, and return their ids."""

    def close(self) -> None: ...


class WritableStore(Store, Protocol):
    def add(self, row: Row) -> None:
        """Store one row, committed."""

    def remove_extras(self) -> None:
        """Take out what `add` put in."""


class Tenants(Protocol):
    """A store that keeps each tenant's rows apart, in the way that its makers intend. Threads may share it."""

    def load(self, tenants: Iterable[tuple[str, Iterable[Row]]]) -> None: ...

    def open(self, tenant: str) -> WritableStore:
        """One tenant's rows, for `search` and `add`."""

    def remove_extras(self, tenants: Iterable[str]) -> None: ...

    def close(self) -> None: ...


def install(name: str, place: Place) -> None:
    """Create memdb's tables, before a load is timed. Chroma and LanceDB create theirs when they are opened."""
    if name == "memdb":
        import_module(f"{__name__}.{name}").migrate(place)


def open_tenants(name: str, place: Place) -> Tenants:
    tenants: Tenants = import_module(f"{__name__}.{name}").Tenants(place)
    return tenants


def open_store(name: str, place: Place) -> Store:
    store: Store = import_module(f"{__name__}.{name}").Adapter(place)
    return store
