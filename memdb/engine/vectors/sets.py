"""Storing and reading vectors, and removing those that no entry has."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import numpy.typing as npt

from memdb.connections.connection import Connection, Statement
from memdb.engine.catalog import Catalog
from memdb.engine.kind import LIVE
from memdb.engine.reads import ENTRIES_BY_KEY
from memdb.engine.vectors.embedding import TextVector

# Below this many vectors an exact scan takes up to about 15 ms, misses nothing, and no add pays for an HNSW insert.
INDEX_FROM_ROWS = 10_000
# The widest halfvec that pgvector indexes. Wider ones are always scanned.
MAX_INDEXED_DIMENSIONS = 4_000
# One statement stores about 8 MiB of vectors.
_NUMBERS_AT_ONCE = 2**21
# Counting reads the whole set, so chance has small adds do it about this many times while a set grows to its index.
_COUNTS = 100
IDS_OF_KEYS = "memdb.ids_of_keys(:collection::bigint, :keys::text[])"


def store_vectors(
    connection: Connection, collection: int, vector_set: int, vectors: Iterable[tuple[int, TextVector]]
) -> None:
    """Store vectors for the entries with these ids, that of a whole text before those of its pieces."""
    for sql, parameters in _storing(collection, vector_set, vectors, deferred=False):
        connection.rows(sql, **parameters)


def send_vectors(
    connection: Connection,
    collection: int,
    vector_set: int,
    vectors: Iterable[tuple[str, TextVector]],
    counted: Callable[[int], object],
    *,
    deferred: bool,
) -> None:
    """The same by keys, with `Connection.send`.

    If there are pieces and the set has no index, `counted` may be told about how many vectors it has, and else gets 0.
    """
    for number, statement in enumerate(_storing(collection, vector_set, vectors, deferred=deferred)):
        if number:
            connection.flush()  # or all of them would be in memory at once
        connection.send(statement, lambda rows: counted(rows[0][0]))


def _storing(
    collection: int, vector_set: int, vectors: Iterable[tuple[int | str, TextVector]], *, deferred: bool
) -> Iterator[Statement]:
    rest = iter(vectors)
    for first in rest:
        batch = [first, *itertools.islice(rest, _NUMBERS_AT_ONCE // len(first[1].vector))]
        name, ids = ("keys", IDS_OF_KEYS) if isinstance(first[0], str) else ("ids", ":ids::bigint[]")
        counts = len(batch) * _COUNTS > INDEX_FROM_ROWS * random.SystemRandom().random()
        # The set may be gone if the statement travels with the lock, whose answer then undoes the transaction.
        yield Statement(
            f"""select memdb.store_vectors(:collection::bigint, id, {ids}, :hashes::bytea[], :starts::int[],
                  :stops::int[], :pieces::int[], :numbers::real[], :deferred::boolean, :most::int)
                from memdb.vector_sets where (collection_id, id) = (:collection::bigint, :vector_set::bigint)""",
            {
                "collection": collection,
                "vector_set": vector_set,
                name: [owner for owner, _ in batch],
                "hashes": [each.text_hash for _, each in batch],
                "starts": [each.span[0] for _, each in batch],
                "stops": [each.span[1] for _, each in batch],
                "pieces": [each.pieces for _, each in batch],
                "numbers": np.concatenate([each.vector for _, each in batch]),
                "deferred": deferred,
                "most": 2 * INDEX_FROM_ROWS if counts else 0,
            },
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
    connection.rows(
        """select 1 from memdb.vector_sets, memdb.change_stamp(:collection::bigint, id, memdb.random_stamp())
           where collection_id = :collection::bigint and table_name is not null""",
        collection=collection,
    )


def outdate_snapshots(connection: Connection, collection: int) -> None:
    """Make writers with an older snapshot fail at the collection's lock, because they cannot see what follows."""
    sql = "update memdb.vector_sets set state = state where collection_id = :collection::bigint"
    connection.rows(sql, collection=collection)


def vectors_of_texts(connection: Connection, catalog: Catalog, hashes: list[bytes]) -> list[TextVector]:
    """The vectors that the collection already has for the texts with these hashes, and for their pieces."""
    rows = connection.rows(
        "select * from memdb.vectors_of_texts(:collection::bigint, :vector_set::bigint, :hashes::bytea[])",
        collection=catalog.id,
        vector_set=catalog.vectors and catalog.vectors.id,
        hashes=list(set(hashes)),
    )
    return [
        TextVector(bytes(text_hash), (start, stop), pieces, np.array(numbers, dtype=np.float32))
        for text_hash, start, stop, pieces, numbers in rows
    ]


def read_vectors(
    connection: Connection, catalog: Catalog, keys: list[str], *, unsplit_only: bool = False
) -> dict[str, npt.NDArray[np.float16]]:
    """The vectors of these keys' whole texts, in half precision as stored. `unsplit_only` omits those with pieces."""
    [(query,)] = connection.rows(
        """select memdb.vectors_query(row(v.*)) from memdb.vector_sets v
           where (collection_id, id) = (:collection::bigint, :vector_set::bigint)""",
        collection=catalog.id,
        vector_set=catalog.identity[1],
    )
    rows = connection.rows(
        f"""select wanted.key, v.embedding::real[] from {ENTRIES_BY_KEY},
              lateral (select embedding, pieces from ({query}) v
                       where (v.entry_id, v.piece_start, v.text_hash) = (e.id, -1, e.text_hash) limit 1) v
            where v.pieces = 1 or not :unsplit_only::boolean""",
        collection=catalog.id,
        keys=keys,
        unsplit_only=unsplit_only,
    )
    return {key: np.array(numbers, dtype=np.float16) for key, numbers in rows}
