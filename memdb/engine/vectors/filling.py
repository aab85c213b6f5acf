"""Giving its vectors to every record that has none in a set. `reembed` and `optimize` both do it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from memdb.arguments import Progress, no_progress
from memdb.connections.connection import Connection, Row
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog, VectorSet
from memdb.engine.reference import Reference, StaleCatalog
from memdb.engine.vectors.embedding import EMBEDDING_BATCH, TextVector, embed_with_pieces
from memdb.engine.vectors.sets import outdate_snapshots, store_vectors
from memdb.inference.embedders import Embedder

# How many ids one pass holds in memory.
_PASS = 200_000
# A batch ends with the text that takes it past this size.
_BATCH_BYTES = 2**20

# The vectors of each entry, that of its whole text first.
Made = dict[int, list[TextVector]]


@dataclass(frozen=True)
class Filling:
    catalog: Catalog
    vectors: VectorSet
    embedder: Embedder

    def catch_up(self, provider: Provider, lock: Callable[[Connection], None], progress: Progress = no_progress) -> int:
        """Embed with no connection held, until little is left or writers add as fast. Returns how many it embedded.

        `lock` starts each write: it takes the collection's lock, and raises if the set is not wanted any more.
        """

        def store(made: Made, connection: Connection) -> None:
            lock(connection)
            _store_if_unchanged(connection, self.catalog.id, self.vectors.id, made)

        before, embedded = _PASS + 1, 0
        while True:
            ids = provider.read(self._missing, primary=True)
            total = max(self.catalog.entries, len(ids))
            done = 0
            while batch := ids[done : done + EMBEDDING_BATCH]:
                rows = provider.read(partial(first_texts, self.catalog.id, batch), primary=True)
                provider.write(partial(store, self.embed(rows)))
                done += batch.index(rows[-1][0]) + 1 if rows else len(batch)
                progress("embedding", total - len(ids) + done, total)
            embedded += len(ids)
            if len(ids) <= EMBEDDING_BATCH or before <= len(ids) < _PASS:
                return embedded
            before = len(ids)

    def finish(self, connection: Connection) -> None:
        """Embed what is left, in a transaction that holds the collection's lock exclusively."""
        while ids := self._missing(connection)[:EMBEDDING_BATCH]:
            made = self.embed(first_texts(self.catalog.id, ids, connection))
            _store_if_unchanged(connection, self.catalog.id, self.vectors.id, made)

    def _missing(self, connection: Connection) -> list[int]:
        return unembedded_entries(connection, self.catalog.id, self.vectors.id, _PASS)

    def embed(self, rows: list[Row], *, wholes: bool = True) -> Made:
        """`rows` are from `first_texts`. Without `wholes`, only pieces are embedded."""
        hashes, texts = {row[0]: bytes(row[1]) for row in rows}, {bytes(row[1]): row[2] for row in rows}
        by_hash: dict[bytes, list[TextVector]] = {}
        for each in embed_with_pieces(self.embedder, texts, self.vectors.source.dimensions, wholes=wholes):
            by_hash.setdefault(each.text_hash, []).append(each)
        return {id_: by_hash[text_hash] for id_, text_hash in hashes.items() if text_hash in by_hash}


def lock_set(ref: Reference[Any], catalog: Catalog, connection: Connection) -> None:
    """Start a write that adds vectors to the active set for entries that it does not change."""
    current = ref.lock(connection, exclusive=False)
    if current is None or current.identity != catalog.identity:
        raise StaleCatalog(f"{ref.label} was cleared, or given another embedder.")
    outdate_snapshots(connection, catalog.id)


def unembedded_entries(connection: Connection, collection: int, vector_set: int, most: int) -> list[int]:
    sql = "select memdb.unembedded_entries(:collection::bigint, :vector_set::bigint, :most::int)"
    return sorted(connection.rows(sql, collection=collection, vector_set=vector_set, most=most)[0][0])


def first_texts(collection: int, ids: list[int], connection: Connection) -> list[Row]:
    """The id, hash, text and key of these entries, in order of id, for as many as fit a batch."""
    return connection.rows(
        """select id, text_hash, text, key from (
             select id, text_hash, text, key,
               sum(octet_length(text)) over (order by id) - octet_length(text) bytes_before
             from memdb.entries where collection_id = :collection::bigint and id = any (:ids::bigint[])) e
           where bytes_before < :most::int order by id""",
        most=_BATCH_BYTES,
        collection=collection,
        ids=ids,
    )


def lock_unchanged(connection: Connection, collection: int, made: Made) -> list[int]:
    """Lock the entries, and return those that still have the text that was embedded."""
    # Locked in key order, as by every writer. Sorting by an expression keeps the planner on the index of ids.
    current = connection.rows(
        """select id, text_hash from memdb.entries
           where collection_id = :collection::bigint and id = any (:ids::bigint[]) order by key || '' for share""",
        collection=collection,
        ids=list(made),
    )
    return [id_ for id_, text_hash in current if bytes(text_hash) == made[id_][0].text_hash]


def _store_if_unchanged(connection: Connection, collection: int, vector_set: int, made: Made) -> None:
    ids = lock_unchanged(connection, collection, made)
    store_vectors(connection, collection, vector_set, ((id_, each) for id_ in ids for each in made[id_]))
