"""What `optimize` puts right, of the things that `memdb doctor` finds."""

import logging
from functools import partial
from typing import Any

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog, VectorSet
from memdb.engine.reference import Scope
from memdb.engine.upkeep import indexes, keyword_index
from memdb.engine.vectors import filling as reembedding
from memdb.engine.vectors.embedding import embed_texts
from memdb.errors import EmbedderMismatchError
from memdb.inference.embedders import Embedder

logger = logging.getLogger("memdb")

_BATCH = 128
# How many ids one pass holds in memory.
_PASS = 200_000


def repair(scope: Scope[Any]) -> None:
    """A healthy collection is only read, and its writers do not wait."""
    _restore_indexes(scope.provider)
    catalog = scope.refresh(primary=True)
    if catalog is None:
        return
    if catalog.vectors is not None and catalog.vectors.table_name is not None:
        scope.provider.write(lambda connection: indexes.forget_lost_vector_tables(connection, catalog.id))
    if not scope.provider.read(lambda c: keyword_index.agrees_with_rows(c, catalog.id), primary=True):
        scope.provider.write(partial(_rebuild, scope))
        logger.warning("Rebuilt the BM25 index of %s, which disagreed with its rows.", scope.label)
    if catalog.vectors is not None:
        _embed_missing(scope, catalog, catalog.vectors)


def _restore_indexes(provider: Provider) -> None:
    for index in provider.read(indexes.broken_indexes, primary=True):
        if index.allowed:
            provider.write(partial(indexes.restore, name=index.name))
            logger.warning("Rebuilt index %s, which was %s.", index.name, index.state)
        else:
            logger.warning("Index %s is %s. Run optimize as the owner of memdb's tables.", index.name, index.state)


def _rebuild(scope: Scope[Any], connection: Connection) -> None:
    if (catalog := scope.lock(connection, exclusive=True)) is not None:
        keyword_index.rebuild(connection, catalog.id)


def _embed_missing(scope: Scope[Any], catalog: Catalog, vectors: VectorSet) -> None:
    while ids := scope.provider.read(
        lambda connection: reembedding.unembedded_entries(connection, catalog.id, vectors.id, _PASS), primary=True
    ):
        try:
            embedder = scope.choice.embedder_for(vectors.source, scope.label)
        except EmbedderMismatchError as error:
            logger.warning("Some records still have no vector. %s", error)
            return
        for start in range(0, len(ids), _BATCH):
            if not _embed_batch(scope, catalog, vectors, embedder, ids[start : start + _BATCH]):
                return
        logger.warning("Embedded the records of %s that had no vector: %d.", scope.label, len(ids))
        if len(ids) < _PASS:
            return


def _embed_batch(scope: Scope[Any], catalog: Catalog, vectors: VectorSet, embedder: Embedder, ids: list[int]) -> bool:
    """False if the collection has been cleared, or given another embedder."""
    rows = scope.provider.read(lambda connection: reembedding.texts_of(connection, catalog.id, ids), primary=True)
    embedded = embed_texts(embedder, [row[2] for row in rows], vectors.source.dimensions)
    made = {(row[0], bytes(row[1])): vector for row, vector in zip(rows, embedded, strict=True) if vector is not None}

    def store(connection: Connection) -> bool:
        now = scope.lock(connection, exclusive=False)
        if now is None or now.identity != catalog.identity:
            return False
        reembedding.store_if_unchanged(connection, catalog.id, vectors.id, made)
        return True

    return scope.provider.write(store)
