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
}
ON_POSTGRESQL = ("mem0", "langchain", "llamaindex")


class Store(Protocol):
    """A peer has `search` or `add`, whichever it is compared in."""

    def load(self, rows: Iterable[Row]) -> None:
        """Fill an empty store, and return once its indexes are built."""

    def search(self, mode: str, query: Query, where: Filter | None = None) -> list[int]:
        """Fetch the best `K` rows with their text and metadata, and return their ids."""

    def add(self, row: Row) -> None:
        """Store one row, committed."""

    def close(self) -> None: ...


def open_store(name: str, place: Place) -> Store:
    store: Store = import_module(f"{__name__}.{name}").Adapter(place)
    return store
