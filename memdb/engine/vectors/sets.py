"""Storing and reading vectors, and removing those that no entry has."""

import numpy as np
import numpy.typing as npt

from memdb.connections.connection import Connection
from memdb.engine.catalog import Catalog
from memdb.engine.kind import LIVE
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
    """For each key that exists, the hash of its text if that text has a vector and the entry has not expired."""
    rows = connection.rows(
        f"""with found as materialized (
             select key, id, case when {LIVE} then text_hash end text_hash from memdb.entries e
             where collection_id = :collection::bigint and key = any (:keys::text[]))
           select key, case when id in (select memdb.embedded_entries(
             :collection::bigint, :vector_set::bigint, array(select id from found))) then text_hash end from found""",
        collection=catalog.id,
        vector_set=catalog.identity[1],
        keys=keys,
    )
    return {key: text_hash and bytes(text_hash) for key, text_hash in rows}


def _strays(vectors: str) -> str:
    return f"""{vectors} v where collection_id = :collection::bigint and not exists (
                 select from memdb.entries e where e.collection_id = :collection::bigint
                 and (e.id, e.text_hash) = (v.entry_id, v.text_hash))"""


def _stray_rows(connection: Connection, collection: int) -> list[str]:
    """FROM and WHERE for the stray vectors in each table of the active set."""
    rows = connection.rows(
        """select id, case when to_regclass(own) is not null then own end
           from memdb.vector_sets, lateral (select 'memdb.' || quote_ident(table_name)) n(own)
           where collection_id = :collection::bigint and state = 'active'""",
        collection=collection,
    )
    shared = [f"{_strays('memdb.embeddings')} and set_id = {id_}" for id_, _ in rows]
    return shared + [_strays(own) for _, own in rows if own]


def has_strays(connection: Connection, collection: int) -> bool:
    """Whether the active set has a vector whose entry is gone or has another text. Each costs a search one hit."""
    counts = (f"select count(*) from {strays}" for strays in _stray_rows(connection, collection))
    return any(connection.rows(count, collection=collection)[0][0] for count in counts)


def remove_strays(connection: Connection, collection: int) -> None:
    """The caller holds the collection's lock exclusively."""
    for strays in _stray_rows(connection, collection):
        connection.rows(f"delete from {strays}", collection=collection)


def outdate_snapshots(connection: Connection, collection: int) -> None:
    """Make writers with an older snapshot fail at the collection's lock, because they cannot see what follows."""
    sql = "update memdb.vector_sets set state = state where collection_id = :collection::bigint"
    connection.rows(sql, collection=collection)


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
        """select memdb.vectors_query(row(v.*)) from memdb.vector_sets v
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
