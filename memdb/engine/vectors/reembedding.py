"""Changing a collection's embedder while it is searched and written.

The new vectors fill a second set, batch by batch, so a run that is killed resumes. One transaction then switches.
"""

from dataclasses import dataclass
from typing import Any

from memdb.connections.connection import Connection, Row
from memdb.engine import catalog as catalogs
from memdb.engine.catalog import Catalog, VectorSource
from memdb.engine.reference import Scope
from memdb.engine.upkeep import tasks as upkeep
from memdb.engine.vectors import filling as storage
from memdb.engine.vectors import sets as vector_sets
from memdb.engine.vectors.choice import EmbedderArgument, EmbedderChoice
from memdb.engine.vectors.embedding import Vector, embed_texts
from memdb.engine.writing import entries as writes
from memdb.engine.writing.adding import Progress
from memdb.errors import ConflictError, InvalidInputError, NotFoundError
from memdb.inference.embedders import Embedder

_BATCH = 128
# How many ids one pass holds in memory.
_PASS = 200_000


class _Restart(Exception):
    """The collection was cleared, or another run finished first."""


def reembed(scope: Scope[Any], embedder: EmbedderArgument, progress: Progress | None = None) -> EmbedderChoice:
    """Returns the choice of embedder that suits the collection afterwards."""
    if scope.provider.joined:
        raise InvalidInputError("reembed() runs transactions of its own. Call it outside transaction() and using().")
    choice = EmbedderChoice.of(embedder)
    if choice.embedder is None:
        raise InvalidInputError("reembed() needs an embedder: a model's name or folder, or an object.")
    if scope.refresh(primary=True) is None:
        raise _not_found(scope)
    source = choice.new_source()
    assert source is not None
    restarted = False
    while (run := _begin(scope, choice.embedder, source, restarted, progress)) is not None:
        try:
            run.finish()
            break
        except _Restart:
            restarted = True
    scope.provider.after_commit(upkeep.drop_retired_tables)
    scope.provider.after_commit(upkeep.vacuum)
    return choice


def _not_found(scope: Scope[Any]) -> NotFoundError:
    return NotFoundError(f"There is no collection {scope.label} to reembed.")


def _begin(
    scope: Scope[Any], embedder: Embedder, source: VectorSource, restarted: bool, progress: Progress | None
) -> "_Run | None":
    def locked(connection: Connection) -> _Run | None:
        catalog = scope.lock(connection, exclusive=True)
        if catalog is None:
            raise _not_found(scope)
        if restarted and catalog.vectors and catalog.vectors.source.matches(source):
            return None
        building = storage.building_set(connection, catalog.id)
        if building is not None and building.source.matches(source):
            set_id = building.id
        else:
            storage.remove_set(connection, catalog.id, "building")
            set_id = catalogs.create_vector_set(connection, catalog.id, source, "building")
        return _Run(scope, catalog, set_id, embedder, source, progress or (lambda *_: None))

    return scope.provider.write(locked)


@dataclass(frozen=True)
class _Run:
    scope: Scope[Any]
    catalog: Catalog
    set_id: int
    embedder: Embedder
    source: VectorSource
    progress: Progress

    def finish(self) -> None:
        provider = self.scope.provider
        self._catch_up()
        provider.write(writes.analyze_grown_tables)
        provider.write(lambda c: vector_sets.index_vectors(c, self.catalog.id, self.set_id, wait=True))
        self._catch_up()
        provider.write(self._switch)

    def _catch_up(self) -> None:
        """Embed what is missing, until little is left or writers add as fast as this embeds."""
        before = _PASS + 1
        while True:
            ids = self.scope.provider.read(self._missing, primary=True)
            total = max(self.catalog.entries, len(ids))
            for start in range(0, len(ids), _BATCH):
                self._embed_batch(ids[start : start + _BATCH])
                self.progress("embedding", min(total, total - len(ids) + start + _BATCH), total)
            if len(ids) <= _BATCH or before <= len(ids) < _PASS:
                return
            before = len(ids)

    def _missing(self, connection: Connection) -> list[int]:
        return storage.unembedded_entries(connection, self.catalog.id, self.set_id, _PASS)

    def _embed_batch(self, ids: list[int]) -> None:
        made = self._embed(self.scope.provider.read(lambda c: storage.texts_of(c, self.catalog.id, ids), primary=True))

        def store(connection: Connection) -> None:
            self._lock(connection, exclusive=False)
            storage.store_if_unchanged(connection, self.catalog.id, self.set_id, made)

        self.scope.provider.write(store)

    def _embed(self, rows: list[Row]) -> dict[tuple[int, bytes], Vector]:
        vectors = embed_texts(self.embedder, [row[2] for row in rows], self.source.dimensions)
        return {(row[0], bytes(row[1])): v for row, v in zip(rows, vectors, strict=True) if v is not None}

    def _switch(self, connection: Connection) -> None:
        self._lock(connection, exclusive=True)
        # The last few are embedded with writers held back, or a busy collection might never be switched.
        while ids := self._missing(connection):
            for start in range(0, len(ids), _BATCH):
                made = self._embed(storage.texts_of(connection, self.catalog.id, ids[start : start + _BATCH]))
                storage.store_if_unchanged(connection, self.catalog.id, self.set_id, made)
        storage.activate_building_set(connection, self.catalog.id, loadable=self.source.loadable)

    def _lock(self, connection: Connection, *, exclusive: bool) -> None:
        catalog = self.scope.lock(connection, exclusive=exclusive)
        if catalog is None or catalog.id != self.catalog.id or catalog.identity[1] == self.set_id:
            raise _Restart
        building = storage.building_set(connection, catalog.id)
        if building is None or building.id != self.set_id:
            raise ConflictError(f"Another reembed of {self.scope.label}, to another embedder, has taken over.")
