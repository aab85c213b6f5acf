"""The verbs that every kind of collection has."""

import dataclasses
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from typing import Any, ClassVar, Generic

from memdb.arguments import Mode, OnConflict, Order, Progress, Where, no_progress
from memdb.backup import exporting, restoring
from memdb.connections.provider import Provider
from memdb.connections.twins import offload, twin
from memdb.engine import paging, reads, values
from memdb.engine.catalog import Address
from memdb.engine.filters import compile_filter
from memdb.engine.kind import Kind
from memdb.engine.reference import Reference
from memdb.engine.search import searching
from memdb.engine.search.searching import RerankerArgument
from memdb.engine.upkeep import optimizing
from memdb.engine.vectors import reembedding
from memdb.engine.vectors.choice import EmbedderArgument, EmbedderChoice
from memdb.engine.vectors.embedding import MadeVectors, embed_texts
from memdb.engine.writing import entries
from memdb.engine.writing.adding import store
from memdb.engine.writing.selecting import change_selected, remove_all
from memdb.engine.writing.validating import entries_of, spooled
from memdb.errors import InvalidInputError
from memdb.formats.rows import File
from memdb.records import Hit, R


class Collection(Generic[R]):
    """Records of one kind under one name. Each write is atomic, and each verb has an `a`-prefixed async twin."""

    kind: ClassVar[Kind[Any]]

    def __init__(self, provider: Provider, name: str, choice: EmbedderChoice, language: str | None) -> None:
        if not values.clean_key(name, "name"):
            raise InvalidInputError("A collection's name cannot be empty.")
        if language is not None:
            language = values.clean_key(language, "language").lower().replace('"', "").removeprefix("pg_catalog.")
        self._ref: Reference[R] = Reference(provider, self.kind, Address(self.kind.name, name), choice, language)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    @property
    def name(self) -> str:
        return self._ref.address.name

    def add(
        self,
        items: Iterable[R],
        *,
        vectors: Iterable[Any] | None = None,
        on_conflict: OnConflict = "replace",
        progress: Progress | None = None,
    ) -> int:
        """Store records by key, and return how many were written. Unchanged text is not embedded again."""
        with spooled(self.kind, items, vectors, on_conflict) as spool:
            return store(self._ref, spool, progress=progress or no_progress) if spool.count().rows else 0

    def embed(self, items: Iterable[R]) -> list[list[float] | None] | None:
        """The `vectors` for `add`, to make before a transaction opens. None for a keyword-only collection."""
        ref = self._ref
        texts = [entry.text for entry in entries_of(ref.kind, items)]
        catalog = ref.refresh(primary=True)
        source = ref.choice.new_source() if catalog is None else catalog.source
        if source is None:
            return None
        vectors = embed_texts(ref.choice.embedder_for(source, ref.label), texts, source.dimensions)
        return MadeVectors(source, [None if vector is None else vector.tolist() for vector in vectors])

    def get(self, key: str) -> R | None:
        """The record with this key, equal to what was added."""
        ref, key = self._ref, values.clean_key(key)
        return ref.provider.read(lambda connection: reads.get_record(connection, ref.kind, ref.address, key))

    def search(
        self,
        query: str,
        k: int = 5,
        *,
        mode: Mode = "hybrid",
        where: Where | None = None,
        min_similarity: float | None = None,
        vector: Any = None,
        rerank: RerankerArgument = None,
    ) -> list[Hit[R]]:
        """The `k` best records among those that pass `where`, best first."""
        return searching.search(self._ref, query, k, mode, where, min_similarity, vector, rerank)

    def scan(self, where: Where | None = None, *, order_by: Order = "key", limit: int | None = None) -> Iterator[R]:
        """The records that pass `where`, read a page at a time."""
        return (record for page in self._pages(where, order_by, limit) for record in page)

    def ascan(
        self, where: Where | None = None, *, order_by: Order = "key", limit: int | None = None
    ) -> AsyncIterator[R]:
        """`scan`, for `async for`."""
        pages = self._pages(where, order_by, limit)

        async def records() -> AsyncIterator[R]:
            while page := await offload(self._ref.provider, lambda: next(pages, None)):
                for record in page:
                    yield record

        return records()

    def count(self, where: Where | None = None) -> int:
        """The exact number of records that pass `where`."""
        ref, compiled = self._ref, compile_filter(self.kind, where)
        return ref.provider.read(lambda connection: reads.count_entries(connection, ref.address, compiled))

    def update(self, keys: Iterable[str] | None = None, *, where: Where | None = None, set: Mapping[str, Any]) -> int:
        """Change fields other than the key and the searched text, and return how many records matched."""
        self.kind.check_changes(set)
        return change_selected(
            self._ref, keys, where, lambda c, id_, ids: entries.update_entries(c, self.kind, id_, ids, set)
        )

    def delete(self, keys: Iterable[str] | None = None, *, where: Where | None = None) -> int:
        """Remove the records that have one of the keys and pass `where`, and return how many there were."""
        return change_selected(self._ref, keys, where, entries.delete_entries)

    def clear(self) -> int:
        """Remove every record, and return how many there were. The collection keeps its language and embedder."""
        return remove_all(self._ref, keep_collection=True)

    def drop(self) -> None:
        """Remove the collection itself."""
        remove_all(self._ref, keep_collection=False)

    def optimize(self) -> None:
        """Build the indexes that the collection's size calls for, and tidy what deletes leave behind."""
        optimizing.optimize(self._ref)

    def reembed(self, embedder: EmbedderArgument, *, progress: Progress | None = None) -> None:
        """Give the collection another embedder's vectors. It stays in use meanwhile, and a killed run resumes."""
        choice = reembedding.reembed(self._ref, embedder, progress or no_progress)
        self._ref = dataclasses.replace(self._ref, choice=choice)

    def export(self, file: File, *, progress: Progress | None = None) -> int:
        """Write one snapshot as JSON Lines, to a path or an open file, and return how many records it has."""
        return exporting.export(self._ref, file, progress or no_progress)

    def restore(
        self,
        file: File | Iterable[dict[str, Any]],
        *,
        on_conflict: OnConflict = "replace",
        progress: Progress | None = None,
    ) -> int:
        """Add an export, whole or not at all, from a path, an open file or its parsed lines. Returns as `add` does."""
        return restoring.restore(self._ref, file, on_conflict, progress or no_progress)

    aadd = twin(add)
    aembed = twin(embed)
    aget = twin(get)
    asearch = twin(search)
    acount = twin(count)
    aupdate = twin(update)
    adelete = twin(delete)
    aclear = twin(clear)
    adrop = twin(drop)
    aoptimize = twin(optimize)
    areembed = twin(reembed)
    aexport = twin(export)
    arestore = twin(restore)

    def _pages(self, where: Where | None, order_by: str, limit: int | None) -> Iterator[list[R]]:
        order = paging.ordering(order_by)
        limit = None if limit is None else values.clean_integer(limit, "limit", 0)
        compiled = compile_filter(self.kind, where)
        return paging.pages(self._ref.provider.read, self.kind, self._ref.address, order, compiled, limit)
