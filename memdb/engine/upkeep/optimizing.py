"""`optimize`: repair what `doctor` finds, build the indexes that are due, and tidy."""

import logging
from contextlib import suppress
from functools import partial
from typing import Any

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog, VectorSet
from memdb.engine.learning import queries
from memdb.engine.reference import Reference, StaleCatalog
from memdb.engine.upkeep import drift, indexes, keyword_index, packing, tasks, vector_index
from memdb.engine.vectors import filling, splitting
from memdb.errors import EmbedderMismatchError

logger = logging.getLogger("memdb")


def optimize(ref: Reference[Any]) -> None:
    ref.refuse_in_transaction("optimize")
    provider = ref.provider
    _restore_indexes(provider)
    if (found := ref.refresh(primary=True)) is not None:
        _repair(ref, found)

    def tidy(connection: Connection, catalog: Catalog) -> Catalog:
        vector_index.lift_time_limits(connection)
        keyword_index.merge_counts(connection, catalog.id)
        return catalog

    catalog = ref.write(tidy, exclusive=False)
    packing.pack_all(provider, ref.address)
    if catalog is not None and catalog.vectors is not None:
        vector_index.build(provider, catalog.id, catalog.vectors.id)
    tasks.drop_retired_tables(provider)
    tasks.Analyze(ref.address)(provider)
    # VACUUM cannot run in a transaction, so statement_timeout may end it. Autovacuum then does the rest.
    provider.after_commit(tasks.vacuum)
    provider.after_commit(packing.give_back_disk)


def _restore_indexes(provider: Provider) -> None:
    for index in provider.read(indexes.broken_indexes, primary=True):
        if not index.allowed:
            logger.warning("Index %s is %s. Run optimize as the owner of memdb's tables.", index.name, index.state)
            continue
        if not index.concurrent:
            provider.write(partial(indexes.restore, name=index.name))
        elif not provider.read(partial(indexes.restore_concurrently, name=index.name), primary=True):
            logger.warning("Index %s is left as it is, because another session is building one.", index.name)
            continue
        logger.warning("Rebuilt index %s, which was %s.", index.name, index.state)


def _repair(ref: Reference[Any], catalog: Catalog) -> None:
    """A healthy collection is only read, and its writers do not wait."""
    provider = ref.provider
    if catalog.vectors is not None and catalog.vectors.table_name is not None:
        provider.write(lambda connection: indexes.forget_lost_vector_tables(connection, catalog.id))
    for each in drift.drifts(ref.kind):
        if drifted := provider.write(partial(_find, each, catalog.id)):
            ref.upkeep(partial(_put_right, each))
            logger.warning("Repaired the %s of %s, which disagreed with its rows.", drifted, ref.label)
    for entry in provider.read(lambda c: keyword_index.lacking_later_words(c, catalog.id), primary=True):
        ref.write(partial(_add_later_words, entry), exclusive=False)
    if catalog.vectors is not None:
        with suppress(StaleCatalog):
            _embed_missing(ref, catalog, catalog.vectors)
        splitting.add_pieces(ref)
        # With the wrong embedder they stay as they are, and `doctor` goes on reporting them.
        with suppress(EmbedderMismatchError):
            if embedded := queries.embed_missing(ref):
                logger.warning("Embedded the kept queries of %s that had no vector: %d.", ref.label, embedded)


def _find(each: drift.Drift, collection: int, connection: Connection) -> str | None:
    drift.prepare_to_read_whole(connection)
    return each.find(connection, collection)


def _put_right(each: drift.Drift, connection: Connection, catalog: Catalog) -> None:
    drift.prepare_to_read_whole(connection)
    each.repair(connection, catalog.id)


def _add_later_words(entry: int, connection: Connection, catalog: Catalog) -> None:
    vector_index.lift_time_limits(connection)
    keyword_index.add_later_words(connection, catalog.id, entry)


def _embed_missing(ref: Reference[Any], catalog: Catalog, vectors: VectorSet) -> None:
    if not ref.provider.read(lambda c: filling.unembedded_entries(c, catalog.id, vectors.id, 1), primary=True):
        return
    try:
        embedder = ref.choice.embedder_for(vectors.source, ref.label)
    except EmbedderMismatchError as error:
        logger.warning("Some records still have no vector. %s", error)
        return
    embedded = filling.Filling(catalog, vectors, embedder).catch_up(
        ref.provider, partial(filling.lock_set, ref, catalog)
    )
    logger.warning("Embedded the records of %s that had no vector: %d.", ref.label, embedded)
