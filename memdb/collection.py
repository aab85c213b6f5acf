"""The verbs that every kind of collection has."""

import dataclasses
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from datetime import timedelta, tzinfo
from typing import Any, ClassVar, Generic
from uuid import UUID

from memdb.arguments import Keys, Mode, OnConflict, Order, Progress, Where, no_progress
from memdb.backup import exporting, restoring
from memdb.connections.long_calls import long_call
from memdb.connections.provider import Provider
from memdb.connections.twins import offload, twin
from memdb.engine import expiry, reads, reindexing, values
from memdb.engine.catalog import Address, Scope, clean_language
from memdb.engine.cursors import from_cursor, to_cursor
from memdb.engine.filters import compile_filter
from memdb.engine.kind import Kind
from memdb.engine.learning import outcomes, queries
from memdb.engine.paging import Listing, ordering
from memdb.engine.reference import Reference
from memdb.engine.search import searching
from memdb.engine.search.searching import RerankerArgument
from memdb.engine.upkeep import optimizing
from memdb.engine.vectors import reembedding
from memdb.engine.vectors.choice import EmbedderArgument, EmbedderChoice
from memdb.engine.vectors.embedding import MadeVectors
from memdb.engine.writing import entries
from memdb.engine.writing.adding import store
from memdb.engine.writing.changes import checked_changes
from memdb.engine.writing.selecting import change_selected, remove_all
from memdb.engine.writing.validating import entries_of, spooled
from memdb.errors import InvalidInputError
from memdb.formats.files import File
from memdb.records import Hit, Page, R, Usage
from memdb.settings import MAX_K
from memdb.tracing import Traced


class Collection(Traced, Generic[R]):
    """Records of one kind under one name. Each write is atomic, and each verb has an `a`-prefixed async twin."""

    kind: ClassVar[Kind[Any]]

    def __init__(
        self, provider: Provider, scope: Scope, name: str, choice: EmbedderChoice, language: str | None, zone: tzinfo
    ) -> None:
        if not (name := values.clean_key(name, "name")):
            raise InvalidInputError("A collection's name cannot be empty.")
        address = Address(self.kind.name, name, scope)
        self._ref: Reference[R] = Reference(provider, self.kind, address, choice, clean_language(language), zone)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    @property
    def name(self) -> str:
        return self._ref.address.name

    @property
    def label(self) -> str:
        """Its kind and name, as `Handle.collection` takes it."""
        return f"{self.kind.name}/{self.name}"

    @long_call(anew_after_erase=True)
    def add(
        self,
        items: R | str | Iterable[R | str],
        *,
        vectors: Iterable[Any] | None = None,
        on_conflict: OnConflict = "replace",
        ttl: timedelta | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Store records by key, and return how many were written. With `ttl`, they expire that long from now."""
        with spooled(self.kind, items, vectors, on_conflict, ttl) as spool:
            return store(self._ref, spool, progress=progress or no_progress) if spool.count().rows else 0

    def embed(self, items: R | str | Iterable[R | str]) -> list[list[float] | None] | None:
        """The `vectors` for `add`, to make before a transaction opens. None for a keyword-only collection."""
        ref = self._ref
        texts = [entry.text for entry in entries_of(ref.kind, items)]
        catalog = ref.refresh(primary=True)
        source = ref.choice.new_source() if catalog is None else catalog.source
        if source is None:
            return None
        return MadeVectors(source, ref.choice.embedder_for(source, ref.label), texts)

    def get(self, key: str | UUID) -> R | None:
        """The record with this key, equal to what was added."""
        return self.get_many([key])[0]

    def get_many(self, keys: Iterable[str | UUID]) -> list[R | None]:
        """The record of each key, in order, or None where there is none."""
        if isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
            raise values.wrong_type("keys", "a list of keys", keys)
        ref, listed = self._ref, [values.clean_key(key) for key in keys]
        return ref.provider.read(lambda c: reads.get_records(c, ref.kind, ref.address, listed)) if listed else []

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
        half_life: timedelta | None = None,
    ) -> list[Hit[R]]:
        """The `k` best records among those that pass `where`, best first. `half_life` favours the recent."""
        return searching.search(self._ref, query, k, mode, where, min_similarity, vector, rerank, half_life)

    def feedback(self, keys: str | Keys, *, helped: bool, query: str | None = None) -> None:
        """Count a use of each record. One that helped with a `query` learns to be found by such queries."""
        listed = values.clean_keys(keys if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys])
        outcomes.give_feedback(self._ref, listed or [], helped, query)

    def usage(self, key: str | UUID) -> Usage:
        """The record's counts, utility and kept queries. Raises `NotFoundError` for an unknown key."""
        ref, key = self._ref, values.clean_key(key)
        return ref.provider.read(lambda connection: outcomes.read_usage(connection, ref, key))

    def unlearn(self, keys: str | Keys | None = None, *, where: Where | None = None, query: str | None = None) -> int:
        """Forget these records' feedback or, with `query`, only that kept query. Returns how many records changed."""
        return outcomes.unlearn(self._ref, [keys] if isinstance(keys, str) else keys, where, query)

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

    def page(
        self, where: Where | None = None, *, order_by: Order = "key", limit: int = 100, after: str | None = None
    ) -> Page[R]:
        """Up to `limit` of the records that pass `where`, from where the page that gave `after` ended."""
        listing, limit = self._listing(where, order_by), values.clean_integer(limit, "limit", 1, MAX_K)
        query = listing.address.lookup, where or None, order_by
        position = None if after is None else from_cursor(after, query)
        # One more than is wanted tells whether this page is the last.
        rows = [row for page in listing.pages(self._ref.provider.read, limit + 1, position) for row in page]
        following = to_cursor(rows[limit - 1][-1], query) if len(rows) > limit else None
        return Page(items=[self.kind.to_record(row) for row in rows[:limit]], after=following)

    def count(self, where: Where | None = None) -> int:
        """The exact number of records that pass `where`."""
        ref, compiled = self._ref, compile_filter(self.kind, where)
        return ref.provider.read(lambda connection: reads.count_entries(connection, ref.address, compiled))

    def update(
        self,
        keys: Keys | None = None,
        *,
        where: Where | None = None,
        set: Mapping[str, Any] | None = None,
        increment: Mapping[str, float] | None = None,
    ) -> int:
        """Change fields other than the key and the searched text, and return how many records matched."""
        changes = checked_changes(self.kind, set, increment)
        return change_selected(
            self._ref, keys, where, lambda c, id_, ids: entries.update_entries(c, self.kind, id_, ids, changes)
        )

    def expire(self, keys: Keys | None = None, *, where: Where | None = None, ttl: timedelta) -> int:
        """Make records expire `ttl` from now, without changing `updated_at`, and return how many matched."""
        self.kind.check_expires()
        seconds = expiry.clean_ttl(ttl)
        return change_selected(self._ref, keys, where, lambda c, id_, ids: expiry.expire_entries(c, id_, ids, seconds))

    def delete(self, keys: Keys | None = None, *, where: Where | None = None) -> int:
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
        queries.embed_missing(self._ref)

    def reindex(self, language: str | None = None, *, progress: Progress | None = None) -> None:
        """Index the words anew with the newest analyzer, in `language` if given. Nothing is embedded.

        The collection stays in use meanwhile, and a killed run resumes.
        """
        language = clean_language(language)
        begun = reindexing.begin(self._ref, language)
        self._ref = dataclasses.replace(self._ref, language=language or self._ref.language)
        reindexing.finish(self._ref, begun, progress or no_progress)

    def export(self, file: File, *, progress: Progress | None = None) -> int:
        """Write one snapshot as JSON Lines, to a path or an open file, and return how many records it has."""
        return exporting.export(self._stored(), file, progress or no_progress)

    def restore(
        self,
        file: File | Iterable[dict[str, Any]],
        *,
        on_conflict: OnConflict = "replace",
        progress: Progress | None = None,
    ) -> int:
        """Add an export, whole or not at all, from a path, an open file or its parsed lines. Returns as `add` does."""
        return restoring.restore(self._stored(), file, on_conflict, progress or no_progress)

    aadd = twin(add)
    aembed = twin(embed)
    aget = twin(get)
    aget_many = twin(get_many)
    apage = twin(page)
    asearch = twin(search)
    afeedback = twin(feedback)
    ausage = twin(usage)
    aunlearn = twin(unlearn)
    acount = twin(count)
    aupdate = twin(update)
    aexpire = twin(expire)
    adelete = twin(delete)
    aclear = twin(clear)
    adrop = twin(drop)
    aoptimize = twin(optimize)
    areembed = twin(reembed)
    areindex = twin(reindex)
    aexport = twin(export)
    arestore = twin(restore)

    @property
    def _provider(self) -> Provider:
        return self._ref.provider

    @property
    def _subject(self) -> Address:
        """What its async calls queue by."""
        return self._ref.address

    def _stored(self) -> Reference[Any]:
        """The collection as its class declares it, whatever model an instance reads it through."""
        return dataclasses.replace(self._ref, kind=type(self).kind)

    def _listing(self, where: Where | None, order_by: str) -> Listing[R]:
        return Listing(self.kind, self._ref.address, ordering(order_by), compile_filter(self.kind, where))

    def _pages(self, where: Where | None, order_by: str, limit: int | None) -> Iterator[list[R]]:
        listing = self._listing(where, order_by)
        limit = None if limit is None else values.clean_integer(limit, "limit", 0)
        return ([self.kind.to_record(row) for row in page] for page in listing.pages(self._ref.provider.read, limit))
