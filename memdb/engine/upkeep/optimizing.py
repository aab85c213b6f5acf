"""`optimize`: repair what `doctor` finds, build the indexes that are due, and tidy."""

import logging
from contextlib import suppress
from functools import partial
from typing import Any

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog, VectorSet
from memdb.engine.reference import Reference, StaleCatalog
from memdb.engine.upkeep import indexes, keyword_index, tasks
from memdb.engine.vectors import filling, sets
from memdb.errors import EmbedderMismatchError

logger = logging.getLogger("memdb")


def optimize(ref: Reference[Any]) -> None:
    ref.refuse_in_transaction("optimize")
    provider = ref.provider
    _restore_indexes(provider)
    if (found := ref.refresh(primary=True)) is not None:
        _repair(ref, found)

    def tidy(connection: Connection, catalog: Catalog) -> Catalog:
        keyword_index.merge_counts(connection, catalog.id)
        return catalog

    catalog = ref.write(tidy, exclusive=True)
    if catalog is not None and (vectors := catalog.vectors) is not None:
        provider.write(lambda connection: sets.index_vectors(connection, catalog.id, vectors.id, wait=True))
    tasks.drop_retired_tables(provider)
    provider.write(tasks.analyze_grown_tables)
    tasks.vacuum(provider)


def _restore_indexes(provider: Provider) -> None:
    for index in provider.read(indexes.broken_indexes, primary=True):
        if index.allowed:
            provider.write(partial(indexes.restore, name=index.name))
            logger.warning("Rebuilt index %s, which was %s.", index.name, index.state)
        else:
            logger.warning("Index %s is %s. Run optimize as the owner of memdb's tables.", index.name, index.state)


def _repair(ref: Reference[Any], catalog: Catalog) -> None:
    """A healthy collection is only read, and its writers do not wait."""
    provider, hooks = ref.provider, ref.kind.hooks
    if catalog.vectors is not None and catalog.vectors.table_name is not None:
        provider.write(lambda connection: indexes.forget_lost_vector_tables(connection, catalog.id))
    if not provider.read(lambda c: keyword_index.agrees_with_rows(c, catalog.id), primary=True):
        ref.write(lambda c, locked: keyword_index.rebuild(c, locked.id), exclusive=True)
        logger.warning("Rebuilt the BM25 index of %s, which disagreed with its rows.", ref.label)
    if drifted := provider.read(lambda c: hooks.drift(c, catalog.id), primary=True):
        ref.write(lambda c, locked: hooks.repair(c, locked.id), exclusive=True)
        logger.warning("Repaired the %s of %s, which disagreed with its rows.", drifted, ref.label)
    if catalog.vectors is not None:
        with suppress(StaleCatalog):
            _embed_missing(ref, catalog, catalog.vectors)


def _embed_missing(ref: Reference[Any], catalog: Catalog, vectors: VectorSet) -> None:
    def lock(connection: Connection) -> None:
        current = ref.lock(connection, exclusive=False)
        if current is None or current.identity != catalog.identity:
            raise StaleCatalog(f"{ref.label} was cleared, or given another embedder.")

    if not ref.provider.read(lambda c: filling.unembedded_entries(c, catalog.id, vectors.id, 1), primary=True):
        return
    try:
        embedder = ref.choice.embedder_for(vectors.source, ref.label)
    except EmbedderMismatchError as error:
        logger.warning("Some records still have no vector. %s", error)
        return
    embedded = filling.Filling(catalog, vectors, embedder).catch_up(ref.provider, lock)
    logger.warning("Embedded the records of %s that had no vector: %d.", ref.label, embedded)
