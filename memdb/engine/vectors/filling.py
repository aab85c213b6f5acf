"""The second vector set that a collection has while its model is being changed."""

import numpy as np
import numpy.typing as npt

from memdb.connections.connection import Connection, Row
from memdb.engine.catalog import VectorSet, VectorSource
from memdb.engine.vectors.sets import store_vectors


def building_set(connection: Connection, collection: int) -> VectorSet | None:
    rows = connection.rows(
        """select id, embedder, loadable, dimensions, table_name from memdb.vector_sets
           where collection_id = :collection::bigint and state = 'building'""",
        collection=collection,
    )
    return VectorSet(rows[0][0], VectorSource(*rows[0][1:4]), rows[0][4]) if rows else None


def remove_set(connection: Connection, collection: int, state: str) -> None:
    sql = "delete from memdb.vector_sets where collection_id = :collection::bigint and state = :state::text"
    connection.rows(sql, collection=collection, state=state)


def activate_building_set(connection: Connection, collection: int, *, loadable: bool) -> None:
    remove_set(connection, collection, "active")
    connection.rows(
        """update memdb.vector_sets set state = 'active', loadable = :loadable::boolean
           where collection_id = :collection::bigint""",
        collection=collection,
        loadable=loadable,
    )


def unembedded_entries(connection: Connection, collection: int, vector_set: int, most: int) -> list[int]:
    sql = "select memdb.unembedded_entries(:collection::bigint, :vector_set::bigint, :most::int)"
    return list(connection.rows(sql, collection=collection, vector_set=vector_set, most=most)[0][0])


def texts_of(connection: Connection, collection: int, ids: list[int]) -> list[Row]:
    """The id, hash and text of each of these entries that still exists."""
    return connection.rows(
        """select id, text_hash, text from memdb.entries
           where collection_id = :collection::bigint and id = any (:ids::bigint[])""",
        collection=collection,
        ids=ids,
    )


def store_if_unchanged(
    connection: Connection, collection: int, vector_set: int, made: dict[tuple[int, bytes], npt.NDArray[np.float32]]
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
