"""Giving their pieces to records that came with only the vector of the whole text: from an export, or release 0.2.0.

`vector_sets.unsplit_through` marks them. It is lowered as they are done, so a run that is killed resumes.
"""

import itertools
import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from memdb.connections.connection import Connection, Row
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog
from memdb.engine.reference import Reference, StaleCatalog
from memdb.engine.upkeep import tasks
from memdb.engine.vectors import filling, sets
from memdb.engine.vectors.embedding import EMBEDDING_BATCH, WHOLE, Vector, embed_texts, pieces_to_embed
from memdb.engine.vectors.filling import Filling
from memdb.engine.vectors.pieces import piece_spans
from memdb.engine.writing.spool import Spool
from memdb.errors import EmbedderMismatchError

logger = logging.getLogger("memdb")

# One model's vectors for one text are at least this similar, whatever processor made them.
_SAME_FROM = 0.98


def mark_restored(connection: Connection, collection: int, spool: Spool) -> None:
    """Mark the collection's entries, if the export had a text of several pieces. The caller holds the lock alone."""
    rows = (row for batch in spool.batches(itertools.repeat(EMBEDDING_BATCH)) for row in batch)
    if not any(row.vector is not None and len(piece_spans(row.text)) > 1 for row in rows):
        return
    connection.rows(
        """update memdb.vector_sets
           set unsplit_through = (select max(id) from memdb.entries where collection_id = :collection::bigint)
           where collection_id = :collection::bigint and state = 'active' and embedder is not null""",
        collection=collection,
    )


def unsplit_through(connection: Connection, collection: int) -> int | None:
    """The highest id of an entry that may lack its pieces, if there is one."""
    sql = "select unsplit_through from memdb.vector_sets where collection_id = :collection::bigint and state = 'active'"
    return next((row[0] for row in connection.rows(sql, collection=collection)), None)


def split_after_restore(ref: Reference[Any], provider: Provider) -> None:
    if catalog := add_pieces(replace(ref, provider=provider)):
        assert catalog.vectors is not None
        tasks.BuildIndex(catalog.id, catalog.vectors.id, may_build=True)(provider)


def add_pieces(ref: Reference[Any]) -> Catalog | None:
    """Embed the pieces that are lacking, while writers go on. Returns the collection if it had marked entries."""
    provider, catalog = ref.provider, ref.refresh(primary=True)
    if catalog is None or catalog.vectors is None:
        return None
    read_mark = partial(provider.read, partial(unsplit_through, collection=catalog.id), primary=True)
    if read_mark() is None:
        return None
    try:
        job = Filling(catalog, catalog.vectors, ref.choice.embedder_for(catalog.vectors.source, ref.label))
    except EmbedderMismatchError as error:
        logger.warning("Long records are not yet searched by their pieces; optimize() adds those. %s", error)
        return None
    with suppress(StaleCatalog):
        while (through := read_mark()) is not None:
            ids = provider.read(partial(_newest_ids, catalog.id, through), primary=True)
            left = ids
            while left and (rows := provider.read(partial(filling.first_texts, catalog.id, left), primary=True)):
                _split(ref, job, [row for row in rows if pieces_to_embed(job.embedder, row[2])])
                left = [id_ for id_ in left if id_ > rows[-1][0]]
            lowered = min(ids) - 1 if len(ids) == EMBEDDING_BATCH else None
            provider.write(partial(_lower_mark, ref, catalog, through, lowered))
    return catalog


def _newest_ids(collection: int, through: int, connection: Connection) -> list[int]:
    rows = connection.rows(
        """select id from memdb.entries where collection_id = :collection::bigint and id <= :through::bigint
           order by id desc limit :most::int""",
        collection=collection,
        through=through,
        most=EMBEDDING_BATCH,
    )
    return [id_ for (id_,) in rows]


def _lower_mark(
    ref: Reference[Any], catalog: Catalog, through: int, lowered: int | None, connection: Connection
) -> None:
    filling.lock_set(ref, catalog, connection)
    connection.rows(
        """update memdb.vector_sets set unsplit_through = :lowered::bigint
           where collection_id = :collection::bigint and state = 'active' and unsplit_through = :through::bigint""",
        collection=catalog.id,
        through=through,
        lowered=lowered,
    )


def _split(ref: Reference[Any], job: Filling, rows: list[Row]) -> None:
    """A stored vector that is not the embedder's for its text was supplied by the caller, and gets no pieces."""
    catalog = job.catalog

    def read_stored(connection: Connection) -> dict[int, Vector]:
        by_key = sets.read_vectors(connection, catalog, [row[3] for row in rows], unsplit_only=True)
        return {id_: by_key[key].astype(np.float32) for id_, _, _, key in rows if key in by_key}

    def read_if_current(connection: Connection) -> dict[int, Vector]:
        filling.lock_set(ref, catalog, connection)
        return read_stored(connection)

    stored = ref.provider.write(read_if_current) if rows else {}
    rows = [row for row in rows if row[0] in stored]
    wholes = embed_texts(job.embedder, [row[2] for row in rows], job.vectors.source.dimensions)
    rows = [row for row, whole in zip(rows, wholes, strict=True) if stored[row[0]] @ whole >= _SAME_FROM]
    made = job.embed(rows, wholes=False)

    def store(connection: Connection) -> None:
        filling.lock_set(ref, catalog, connection)
        unchanged = filling.lock_unchanged(connection, catalog.id, made)
        # A writer may have given the same text another vector meanwhile.
        current = read_stored(connection)
        vectors = (
            (id_, each)
            for id_ in unchanged
            if id_ in current and np.array_equal(current[id_], stored[id_])
            for each in (made[id_][0]._replace(span=WHOLE, vector=stored[id_]), *made[id_])
        )
        sets.store_vectors(connection, catalog.id, job.vectors.id, vectors)

    if made:
        ref.provider.write(store)
