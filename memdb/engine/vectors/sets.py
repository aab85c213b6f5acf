"""Storing vectors, and giving a large set its own table and HNSW index."""

import numpy as np
import numpy.typing as npt

from memdb.connections.connection import Connection
from memdb.engine.catalog import Catalog

# Below this size an exact scan takes up to about 15 ms, misses nothing, and spares each add a graph to grow.
INDEX_FROM_ROWS = 10_000
# The widest halfvec that pgvector indexes. Wider ones are always scanned.
MAX_INDEXED_DIMENSIONS = 4_000


def store_vectors(
    connection: Connection,
    collection: int,
    vector_set: int,
    ids: list[int],
    hashes: list[bytes],
    vectors: npt.NDArray[np.float32],
    *,
    deferred: bool = False,
) -> None:
    connection.rows(
        """select 1 from memdb.store_vectors(:collection::bigint, :vector_set::bigint, :ids::bigint[],
             :hashes::bytea[], :numbers::real[], :deferred::boolean)""",
        collection=collection,
        vector_set=vector_set,
        ids=ids,
        hashes=hashes,
        numbers=vectors,
        deferred=deferred,
    )


def stored_texts(connection: Connection, catalog: Catalog, keys: list[str]) -> dict[str, bytes | None]:
    """For each key that exists, the hash of its text if that text has a vector."""
    rows = connection.rows(
        """with found as materialized (
             select key, id, text_hash from memdb.entries
             where collection_id = :collection::bigint and key = any (:keys::text[]))
           select key, case when id in (select memdb.embedded_entries(
             :collection::bigint, :vector_set::bigint, array(select id from found))) then text_hash end from found""",
        collection=catalog.id,
        vector_set=catalog.identity[1],
        keys=keys,
    )
    return {key: text_hash and bytes(text_hash) for key, text_hash in rows}


def index_vectors(connection: Connection, collection: int, vector_set: int, *, wait: bool) -> bool:
    """Build the set's index if it needs one, in a transaction of its own. Returns whether one was built."""
    [(built,)] = connection.rows(
        "select memdb.index_vectors(:collection::bigint, :vector_set::bigint, :from_rows::int, :wait::boolean)",
        collection=collection,
        vector_set=vector_set,
        from_rows=INDEX_FROM_ROWS,
        wait=wait,
    )
    return bool(built)


def drop_retired_tables(connection: Connection) -> None:
    connection.rows("select 1 from memdb.drop_retired_tables()")


def vacuum(connection: Connection) -> None:
    """Clear dead rows out of the search indexes, and let searches read postings from their index alone.

    For a role that does not own the tables PostgreSQL passes over this, and autovacuum does it a little later.
    """
    connection.rows("vacuum (skip_locked, truncate false) memdb.postings, memdb.counts, memdb.numbers, memdb.entries")
    # Truncating may wait a few seconds for readers. It pays only here, where a set that moves out leaves all its room.
    connection.rows("vacuum (skip_locked) memdb.embeddings")
