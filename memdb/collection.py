"""The verbs that every kind of collection has."""

import dataclasses
import functools
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, Generic, Literal

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.connections.twins import offload, twin
from memdb.engine import catalog as catalogs
from memdb.engine import reads, values
from memdb.engine.filters import Where, compile_filter
from memdb.engine.kind import Kind
from memdb.engine.reference import Scope
from memdb.engine.search import searching
from memdb.engine.search.searching import Mode, RerankerArgument
from memdb.engine.upkeep import tasks as upkeep
from memdb.engine.vectors import reembedding
from memdb.engine.vectors.choice import EmbedderArgument, EmbedderChoice
from memdb.engine.vectors.embedding import MadeVectors, embed_texts
from memdb.engine.writing import entries as writes
from memdb.engine.writing.adding import SHARED_ROWS, adding, entries_of
from memdb.errors import InvalidInputError
from memdb.records import Hit, R

OnConflict = Literal["replace", "skip"]
Order = Literal["key", "created_at", "-created_at"]

# `scan` starts with a small page, and grows it toward these.
_PAGE_ROWS = 1000
_PAGE_CHARACTERS = 4 * 2**20


class Collection(Generic[R]):
    """Records of one kind under one name. Each write is atomic, and each verb has an `a`-prefixed async twin."""

    kind: ClassVar[Kind[Any]]

    def __init__(self, provider: Provider, name: str, choice: EmbedderChoice, language: str | None) -> None:
        if not values.clean_key(name, "name"):
            raise InvalidInputError("A collection's name cannot be empty.")
        if language is not None:
            language = values.clean_key(language, "language").lower().replace('"', "").removeprefix("pg_catalog.")
        self._scope: Scope[R] = Scope(provider, self.kind, name, choice, language)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    @property
    def name(self) -> str:
        return self._scope.name

    def add(
        self, items: Iterable[R], *, vectors: Iterable[Any] | None = None, on_conflict: OnConflict = "replace"
    ) -> int:
        """Store records by key, and return how many were written. Unchanged text is not embedded again."""
        with adding(self._scope, items, vectors, on_conflict) as addition:
            return addition.commit(addition.write) if addition.rows else 0

    def embed(self, items: Iterable[R]) -> list[list[float] | None] | None:
        """The `vectors` for `add`, to make before a transaction opens. None for a keyword-only collection."""
        scope = self._scope
        texts = [entry.text for entry in entries_of(scope.kind, items)]
        catalog = scope.refresh(primary=True)
        source = scope.choice.new_source() if catalog is None else catalog.source
        if source is None:
            return None
        vectors = embed_texts(scope.choice.embedder_for(source, scope.label), texts, source.dimensions)
        return MadeVectors(source, [None if vector is None else vector.tolist() for vector in vectors])

    def get(self, key: str) -> R | None:
        """The record with this key, equal to what was added."""
        scope, key = self._scope, values.clean_key(key)
        return scope.provider.read(lambda connection: reads.get_record(connection, scope.kind, scope.name, key))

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
        return searching.search(self._scope, query, k, mode, where, min_similarity, vector, rerank)

    def scan(self, where: Where | None = None, *, order_by: Order = "key", limit: int | None = None) -> Iterator[R]:
        """The records that pass `where`, read a page at a time."""
        next_page = self._pager(where, order_by, limit)
        return (record for page in iter(next_page, []) for record in page)

    def ascan(
        self, where: Where | None = None, *, order_by: Order = "key", limit: int | None = None
    ) -> AsyncIterator[R]:
        """`scan`, for `async for`."""
        next_page = self._pager(where, order_by, limit)

        async def records() -> AsyncIterator[R]:
            while page := await offload(self._scope.provider, next_page):
                for record in page:
                    yield record

        return records()

    def count(self, where: Where | None = None) -> int:
        """The exact number of records that pass `where`."""
        scope, compiled = self._scope, compile_filter(self.kind, where)
        return scope.provider.read(lambda connection: reads.count_entries(connection, scope.kind, scope.name, compiled))

    def update(self, keys: Iterable[str] | None = None, *, where: Where | None = None, set: Mapping[str, Any]) -> int:
        """Change fields other than the key and the searched text, and return how many records matched."""
        self.kind.check_changes(set)
        return self._change(keys, where, lambda c, id_, ids: writes.update_entries(c, self.kind, id_, ids, set))

    def delete(self, keys: Iterable[str] | None = None, *, where: Where | None = None) -> int:
        """Remove the records that have one of the keys and pass `where`, and return how many there were."""
        return self._change(keys, where, writes.delete_entries)

    def clear(self) -> int:
        """Remove every record, and return how many there were. The collection keeps its language and embedder."""
        return self._remove(keep=True)

    def drop(self) -> None:
        """Remove the collection itself."""
        self._remove(keep=False)

    def optimize(self) -> None:
        """Build the indexes that the collection's size calls for, and tidy what deletes leave behind."""
        upkeep.optimize(self._scope)

    def reembed(self, embedder: EmbedderArgument) -> None:
        """Give the collection another embedder's vectors. It stays in use meanwhile, and a killed run resumes."""
        self._scope = dataclasses.replace(self._scope, choice=reembedding.reembed(self._scope, embedder))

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

    def _pager(self, where: Where | None, order: str, limit: int | None) -> Callable[[], list[R]]:
        """A function that returns the next page each time, and `[]` after the last."""
        if not isinstance(order, str) or order not in reads.ORDERS:
            raise InvalidInputError(f"Unknown order_by {order!r}. The orders are: {', '.join(reads.ORDERS)}.")
        if limit is not None:
            limit = values.clean_integer(limit, "limit", 0)
        scope, compiled = self._scope, compile_filter(self.kind, where)

        def pages() -> Iterator[list[R]]:
            left, after, size = limit, None, 16
            while size := size if left is None else min(size, left):
                read = functools.partial(
                    reads.read_page,
                    kind=scope.kind,
                    name=scope.name,
                    where=compiled,
                    order=order,
                    after=after,
                    size=size,
                )
                page, after, characters = scope.provider.read(read)
                yield page
                if len(page) < size:
                    return
                left = None if left is None else left - size
                size = max(1, min(4 * size, _PAGE_ROWS, size * _PAGE_CHARACTERS // (characters + 1)))

        return functools.partial(next, pages(), [])

    def _change(
        self, keys: Iterable[str] | None, where: Where | None, change: Callable[[Connection, int, list[int]], int]
    ) -> int:
        compiled = compile_filter(self.kind, where)
        if compiled is None and (keys is None or where is not None):
            raise InvalidInputError(
                "Give keys, or a where filter that is not empty. To remove everything, use clear()."
            )
        if isinstance(keys, str | bytes) or not isinstance(keys, Iterable | None):
            raise InvalidInputError(f"keys must be a list of keys, not one {type(keys).__name__}.")
        listed = None if keys is None else [values.clean_key(key) for key in keys]
        if listed == []:
            return 0

        def locked(connection: Connection) -> int:
            exclusive = compiled is not None or len(listed or []) > SHARED_ROWS
            catalog = self._scope.lock(connection, exclusive=exclusive)
            if catalog is None:
                return 0
            return change(connection, catalog.id, writes.lock_entries(connection, catalog.id, listed, compiled))

        return self._scope.provider.write(locked)

    def _remove(self, *, keep: bool) -> int:
        scope = self._scope

        def locked(connection: Connection) -> int | None:
            catalog = scope.lock(connection, exclusive=True)
            if catalog is None:
                return None
            # A new collection in its place is far quicker than taking each entry out of the indexes.
            catalogs.drop_collection(connection, catalog.id)
            if keep:
                source = catalog.source
                catalogs.create_collection(connection, scope.kind.name, scope.name, catalog.language, source)
            return catalog.entries

        removed = scope.provider.write(locked)
        if removed is not None:
            scope.provider.after_commit(upkeep.drop_retired_tables)
        return removed or 0
