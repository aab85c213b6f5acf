"""Storing vectors, and giving a large set its own table and HNSW index."""

import numpy as np
import numpy.typing as npt

from memdb.connections.connection import Connection
from memdb.engine.catalog import Catalog
from memdb.engine.reads import ENTRIES_BY_KEY

# Below this size an exact scan takes up to about 15 ms, misses nothing, and no add pays for an HNSW insert.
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


def vectors_of_texts(connection: Connection, catalog: Catalog, hashes: list[bytes]) -> dict[bytes, list[float]]:
    """The vectors that the collection already has for the texts with these hashes."""
    rows = connection.rows(
        "select * from memdb.vectors_of_texts(:collection::bigint, :vector_set::bigint, :hashes::bytea[])",
        collection=catalog.id,
        vector_set=catalog.vectors and catalog.vectors.id,
        hashes=hashes,
    )
    return {bytes(text_hash): numbers for text_hash, numbers in rows}


def read_vectors(connection: Connection, catalog: Catalog, keys: list[str]) -> dict[str, npt.NDArray[np.float16]]:
    """The vectors of these keys, in the half precision in which they are stored."""
    [(query,)] = connection.rows(
        """select memdb.vectors_query(v) from memdb.vector_sets v
           where (collection_id, id) = (:collection::bigint, :vector_set::bigint)""",
        collection=catalog.id,
        vector_set=catalog.identity[1],
    )
    rows = connection.rows(
        f"""select wanted.key, v.embedding::real[] from {ENTRIES_BY_KEY},
              lateral (select embedding from ({query}) v
                       where v.entry_id = e.id and v.text_hash = e.text_hash limit 1) v""",
        collection=catalog.id,
        keys=keys,
    )
    return {key: np.array(numbers, dtype=np.float16) for key, numbers in rows}
