"""One `add`: check every item, embed what is new outside any transaction, then write all of it in one."""

import itertools
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import numpy as np

from memdb.connections.connection import Connection
from memdb.engine.catalog import Catalog, VectorSource
from memdb.engine.kind import Entry, Kind
from memdb.engine.reference import Scope
from memdb.engine.upkeep import tasks as upkeep
from memdb.engine.values import is_blank
from memdb.engine.vectors import sets as vector_sets
from memdb.engine.vectors.embedding import MadeVectors, embed_texts, unit_vector
from memdb.engine.writing import entries as writes
from memdb.engine.writing.spool import Spool, Waiting
from memdb.errors import ConflictError, EmbedderMismatchError, InvalidInputError, MemdbError
from memdb.records import R, Record

T = TypeVar("T")
# Told the stage ("embedding" or "writing"), the rows done, and the rows in all.
Progress = Callable[[str, int, int], None]

# A write of up to this many rows shares the collection with other writers.
SHARED_ROWS = 1000
_EMBEDDING_BATCH = 128
# Later batches are larger, once the tables have been analyzed with the first in them.
_WRITE_BATCHES = (SHARED_ROWS, 1000, 2000), 4000
# Adds of fewer rows than these leave analyzing (unless the collection has doubled), and vacuuming, to autovacuum.
_ANALYZE_FROM_ROWS = 50
_VACUUM_FROM_ROWS = 4000
# Inserting into an HNSW index costs about this many times as much, for each row, as building one.
_INSERT_COST = 5
_ATTEMPTS = 5
_ENDED = object()


class _Stale(Exception):
    """The collection changed between embedding and writing."""


def entries_of(kind: Kind[R], items: Iterable[R]) -> Iterator[Entry]:
    if isinstance(items, Record | str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InvalidInputError(f"Pass a list or other iterable of records, not one {type(items).__name__}.")
    for position, item in enumerate(items):
        try:
            entry = kind.to_entry(item)
        except InvalidInputError as error:
            raise InvalidInputError(f"items[{position}]: {error}") from None
        yield entry


@contextmanager
def adding(
    scope: Scope[R],
    items: Iterable[R],
    vectors: Iterable[Any] | None = None,
    on_conflict: str = "replace",
    progress: Progress | None = None,
) -> Iterator["Addition[R]"]:
    """Check and spool the items. Nothing is embedded or written before `commit`."""
    with spooling(on_conflict) as spool:
        made_by = vectors.source if isinstance(vectors, MadeVectors) else None
        dimensions = _fill(spool, entries_of(scope.kind, items), vectors)
        yield Addition(scope, spool, dimensions, on_conflict == "replace", progress or (lambda *_: None), made_by)


@contextmanager
def spooling(on_conflict: str) -> Iterator[Spool]:
    if on_conflict not in ("replace", "skip"):
        raise InvalidInputError(f'on_conflict must be "replace" or "skip", not {on_conflict!r}.')
    spool = Spool(last_wins=on_conflict == "replace")
    try:
        yield spool
    except sqlite3.OperationalError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}:
            raise
        raise MemdbError(f"Cannot hold the rows in a temporary file ({error}). Point TMPDIR at more room.") from error
    finally:
        spool.close()


def _fill(spool: Spool, entries: Iterator[Entry], vectors: Iterable[Any] | None) -> int | None:
    """Returns the dimensions of the vectors, if any were given."""
    if vectors is not None and not isinstance(vectors, Iterable):
        raise InvalidInputError(f"vectors must be a list of vectors, not {type(vectors).__name__}.")
    given = None if vectors is None else iter(vectors)
    dimensions = None
    for position, entry in enumerate(entries):
        vector = None
        if given is not None:
            value = next(given, _ENDED)
            if value is _ENDED:
                raise InvalidInputError(f"There are more items than vectors: vectors ended after {position}.")
            if value is not None or not is_blank(entry.text):
                vector = unit_vector(value, f"vectors[{position}]")
                dimensions = dimensions or len(vector)
                if len(vector) != dimensions:
                    raise InvalidInputError(f"vectors[{position}] has {len(vector)} dimensions, not {dimensions}.")
        spool.put(entry, vector)
    if given is not None and next(given, _ENDED) is not _ENDED:
        raise InvalidInputError("There are more vectors than items.")
    return dimensions


class Addition(Generic[R]):
    def __init__(
        self,
        scope: Scope[R],
        spool: Spool,
        dimensions: int | None,
        replace: bool,
        progress: Progress,
        made_by: VectorSource | None,
    ) -> None:
        self._scope = scope
        self._spool = spool
        self._supplied_dimensions = dimensions
        self._replace = replace
        self._progress = progress
        self._source = made_by
        self._upkeep: list[Any] = []
        # If set, it finds stored vectors by their texts' hashes, so that a text with a new key is not embedded again.
        self.known_vectors: Callable[[Catalog, list[bytes]], Mapping[bytes, list[float]]] | None = None
        self.rows = spool.count()[0]

    def commit(self, operation: Callable[[Connection, Catalog], T], *, exclusive: bool = False) -> T:
        """Embed, then run `operation`, which calls `write`, in one transaction under the collection's lock."""
        scope = self._scope

        def prepared(connection: Connection) -> T:
            catalog = scope.lock_or_create(connection, self._source, exclusive=exclusive)
            stored, planned = catalog.source, self._source
            if not (stored.matches(planned) if stored and planned else stored is planned):
                raise _Stale
            return operation(connection, catalog)

        def unprepared(connection: Connection) -> T:
            if (catalog := scope.lock(connection, exclusive=exclusive)) is None:
                raise _Stale
            self._prepare(catalog, embed_all=False)
            return operation(connection, catalog)

        for attempt in range(_ATTEMPTS):
            # With the vectors given nothing is embedded, so the catalog that comes with the lock is soon enough.
            direct = attempt == 0 and self._supplied_dimensions is not None and scope.remembered() is not None
            if not direct:
                # From the third try on, the texts are changing under us, so none is taken to be unchanged.
                self._prepare(scope.refresh(primary=True), embed_all=attempt >= 2)
            exclusive = exclusive or len(next(self._spool.batches([SHARED_ROWS]), [])) < self.rows
            try:
                result = scope.provider.write(unprepared if direct else prepared)
            except _Stale:
                continue
            for task in self._upkeep:
                scope.provider.after_commit(task)
            return result
        raise ConflictError(f"The embedder of {scope.label} kept changing during this add. Run it again.")

    def write(self, connection: Connection, catalog: Catalog) -> int:
        """Store the rows and their vectors. Returns how many were written."""
        vectors = catalog.vectors
        with_vectors = self._spool.count()[1]
        deferred = self._scope.provider.commits and with_vectors * _INSERT_COST > catalog.entries + with_vectors
        written = done = 0
        for batch in self._spool.batches(itertools.chain(_WRITE_BATCHES[0], itertools.repeat(_WRITE_BATCHES[1]))):
            rows = [row.json for row in self._wanted(batch)]
            ids = writes.upsert_entries(connection, self._scope.kind, catalog, rows, replace=self._replace)
            if vectors is not None:
                self._write_vectors(connection, catalog, vectors.id, [r for r in batch if r.key in ids], ids, deferred)
            size = catalog.entries + written + len(ids)
            doubled = size.bit_length() > catalog.entries.bit_length()
            if len(batch) >= _ANALYZE_FROM_ROWS or (doubled and size >= _ANALYZE_FROM_ROWS):
                writes.analyze_grown_tables(connection)
            written += len(ids)
            done += len(batch)
            self._progress("writing", done, self.rows)

        self._upkeep = []
        if vectors is not None and vectors.source.dimensions <= vector_sets.MAX_INDEXED_DIMENSIONS:
            large = catalog.entries + written >= vector_sets.INDEX_FROM_ROWS
            if deferred if vectors.table_name else large:
                self._upkeep.append(upkeep.BuildIndex(catalog.id, vectors.id))
        if written >= _VACUUM_FROM_ROWS:
            self._upkeep.append(upkeep.vacuum)
        return written

    def key_batches(self) -> Iterator[list[str]]:
        """The keys of all the rows, whether or not `write` skips them."""
        return ([row.key for row in batch] for batch in self._spool.batches(itertools.repeat(_WRITE_BATCHES[1])))

    def _wanted(self, batch: list[Waiting]) -> list[Waiting]:
        """The rows to write. A restore leaves out the passages of a document that it skips."""
        return batch

    def _write_vectors(
        self,
        connection: Connection,
        catalog: Catalog,
        set_id: int,
        rows: list[Waiting],
        ids: dict[str, int],
        deferred: bool,
    ) -> None:
        if new := [row for row in rows if row.vector is not None]:
            numbers = np.frombuffer(b"".join(row.vector or b"" for row in new), dtype=np.float32)
            new_ids, hashes = [ids[row.key] for row in new], [row.text_hash for row in new]
            vector_sets.store_vectors(connection, catalog.id, set_id, new_ids, hashes, numbers, deferred=deferred)
        unchanged = [row.key for row in rows if row.vector is None and not row.blank]
        if unchanged and None in vector_sets.stored_texts(connection, catalog, unchanged).values():
            raise _Stale

    def _prepare(self, catalog: Catalog | None, *, embed_all: bool) -> None:
        """Settle where the vectors come from, and make those that are missing."""
        scope, supplied = self._scope, self._supplied_dimensions
        if catalog is None:
            source = scope.choice.new_source(supplied)
        else:
            scope.check_language(catalog)
            source = catalog.source
        earlier, self._source = self._source, source
        if source is None:
            if supplied or (scope.choice.embedder is not None and not scope.choice.inherited):
                raise scope.choice.no_vectors(scope.label)
            return
        scope.choice.check(source, scope.label)
        changed = earlier is not None and not source.matches(earlier)
        if supplied is None:
            if changed:
                self._spool.forget_vectors()
            self._embed(source, None if embed_all else catalog)
            return
        if changed or supplied != source.dimensions:
            origin = f' from "{source.embedder}"' if source.embedder else ""
            raise EmbedderMismatchError(
                f"The vectors given ({supplied} dimensions) do not suit {scope.label}, which takes vectors{origin} "
                f"of {source.dimensions} dimensions. Use another collection, or change this one's with reembed."
            )

    def _embed(self, source: VectorSource, catalog: Catalog | None) -> None:
        embedder, done = None, 0
        for batch in self._spool.batches(itertools.repeat(_EMBEDDING_BATCH)):
            rows = self._new_texts([row for row in batch if row.vector is None and not row.blank], catalog)
            if rows and catalog is not None and self.known_vectors is not None:
                known = self.known_vectors(catalog, [row.text_hash for row in rows])
                found = [row for row in rows if row.text_hash in known]
                self._spool.set_vectors(found, [np.array(known[row.text_hash], dtype=np.float32) for row in found])
                rows = [row for row in rows if row.text_hash not in known]
            if rows:
                embedder = embedder or self._scope.choice.embedder_for(source, self._scope.label)
                self._spool.set_vectors(rows, embed_texts(embedder, [row.text for row in rows], source.dimensions))
            done += len(batch)
            self._progress("embedding", done, self.rows)

    def _new_texts(self, rows: list[Waiting], catalog: Catalog | None) -> list[Waiting]:
        if not rows or catalog is None:
            return rows
        keys = [row.key for row in rows]
        stored = self._scope.provider.read(lambda c: vector_sets.stored_texts(c, catalog, keys), primary=True)
        if self._replace:
            return [row for row in rows if stored.get(row.key) != row.text_hash]
        return [row for row in rows if row.key not in stored]
