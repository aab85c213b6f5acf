"""Giving a vector to every record that has none in a set. `reembed` and `optimize` both do it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from memdb.arguments import Progress, no_progress
from memdb.connections.connection import Connection, Row
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog, VectorSet
from memdb.engine.vectors.embedding import EMBEDDING_BATCH, Vector, embed_texts
from memdb.engine.vectors.sets import store_vectors
from memdb.inference.embedders import Embedder

# How many ids one pass holds in memory.
_PASS = 200_000
# A batch ends with the text that takes it past this size.
_BATCH_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Filling:
    catalog: Catalog
    vectors: VectorSet
    embedder: Embedder

    def catch_up(self, provider: Provider, lock: Callable[[Connection], None], progress: Progress = no_progress) -> int:
        """Embed with no connection held, until little is left or writers add as fast. Returns how many it embedded.

        `lock` starts each write: it takes the collection's lock, and raises if the set is not wanted any more.
        """

        def store(made: dict[tuple[int, bytes], Vector], connection: Connection) -> None:
            lock(connection)
            _store_if_unchanged(connection, self.catalog.id, self.vectors.id, made)

        before, embedded = _PASS + 1, 0
        while True:
            ids = provider.read(self._missing, primary=True)
            total = max(self.catalog.entries, len(ids))
            done = 0
            while batch := ids[done : done + EMBEDDING_BATCH]:
                rows = provider.read(partial(_first_texts, self.catalog.id, batch), primary=True)
                provider.write(partial(store, self._embed(rows)))
                done += batch.index(rows[-1][0]) + 1 if rows else len(batch)
                progress("embedding", total - len(ids) + done, total)
            embedded += len(ids)
            if len(ids) <= EMBEDDING_BATCH or before <= len(ids) < _PASS:
                return embedded
            before = len(ids)

    def finish(self, connection: Connection) -> None:
        """Embed what is left, in a transaction that holds the collection's lock exclusively."""
        while ids := self._missing(connection)[:EMBEDDING_BATCH]:
            made = self._embed(_first_texts(self.catalog.id, ids, connection))
            _store_if_unchanged(connection, self.catalog.id, self.vectors.id, made)

    def _missing(self, connection: Connection) -> list[int]:
        return unembedded_entries(connection, self.catalog.id, self.vectors.id, _PASS)

    def _embed(self, rows: list[Row]) -> dict[tuple[int, bytes], Vector]:
        vectors = embed_texts(self.embedder, [row[2] for row in rows], self.vectors.source.dimensions)
        return {(row[0], bytes(row[1])): v for row, v in zip(rows, vectors, strict=True) if v is not None}


def unembedded_entries(connection: Connection, collection: int, vector_set: int, most: int) -> list[int]:
    sql = "select memdb.unembedded_entries(:collection::bigint, :vector_set::bigint, :most::int)"
    return sorted(connection.rows(sql, collection=collection, vector_set=vector_set, most=most)[0][0])


def _first_texts(collection: int, ids: list[int], connection: Connection) -> list[Row]:
    """The id, hash and text of these entries, in order of id, for as many as fit a batch."""
    return connection.rows(
        """select id, text_hash, text from (
             select id, text_hash, text, sum(octet_length(text)) over (order by id) - octet_length(text) bytes_before
             from memdb.entries where collection_id = :collection::bigint and id = any (:ids::bigint[])) e
           where bytes_before < :most::int order by id""",
        most=_BATCH_BYTES,
        collection=collection,
        ids=ids,
    )


def _store_if_unchanged(
    connection: Connection, collection: int, vector_set: int, made: dict[tuple[int, bytes], Vector]
) -> None:
    """Store vectors, given by entry id and text hash, for the entries that still have that text."""
    # Locked in key order, as by every writer. Sorting by an expression keeps the planner on the index of ids.
    current = connection.rows(
        """select id, text_hash from memdb.entries
           where collection_id = :collection::bigint and id = any (:ids::bigint[]) order by key || '' for share""",
        collection=collection,
        ids=[id_ for id_, _ in made],
    )
    if kept := [pair for id_, text_hash in current if (pair := (id_, bytes(text_hash))) in made]:
        ids, hashes = [pair[0] for pair in kept], [pair[1] for pair in kept]
        store_vectors(connection, collection, vector_set, ids, hashes, np.stack([made[pair] for pair in kept]))
