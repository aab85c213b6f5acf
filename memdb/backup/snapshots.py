"""Reading a whole collection as it was at one moment."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import numpy.typing as npt

from memdb.connections.connection import Connection
from memdb.kinds.knowledge import documents
from memdb.kinds.knowledge.documents import StoredDocument

_ENTRIES = """unnest(:keys::text[]) wanted(key), lateral (
    select id, text_hash from memdb.entries
    where (collection_id, key) = (:collection::bigint, wanted.key) offset 0) e"""


@contextmanager
def snapshot(connection: Connection) -> Iterator[Connection]:
    """A transaction in which every statement sees the same rows. It blocks no writer."""
    with connection.atomic():
        connection.rows("set transaction isolation level repeatable read, read only")
        yield connection


def vectors_query(connection: Connection, collection: int, vector_set: int) -> str:
    [(query,)] = connection.rows(
        """select memdb.vectors_query(v) from memdb.vector_sets v
           where (collection_id, id) = (:collection::bigint, :vector_set::bigint)""",
        collection=collection,
        vector_set=vector_set,
    )
    return str(query)


def read_vectors(
    connection: Connection, collection: int, query: str, keys: list[str]
) -> dict[str, npt.NDArray[np.float16]]:
    """The vectors of these keys, in the half precision in which they are stored. `query` is from `vectors_query`."""
    rows = connection.rows(
        f"""select wanted.key, v.embedding::real[] from {_ENTRIES},
              lateral (select embedding from ({query}) v
                       where v.entry_id = e.id and v.text_hash = e.text_hash limit 1) v""",
        collection=collection,
        keys=keys,
    )
    return {key: np.array(numbers, dtype=np.float16) for key, numbers in rows}


def read_children(connection: Connection, collection: int, keys: list[str]) -> dict[str, list[str]]:
    rows = connection.rows(
        f"""select wanted.key, array(
              select child.key from memdb.edges edge, lateral (
                select key from memdb.entries
                where (collection_id, id) = (edge.collection_id, edge.child_id) offset 0) child
              where (edge.collection_id, edge.parent_id) = (:collection::bigint, e.id) order by child.key)
            from {_ENTRIES}""",
        collection=collection,
        keys=keys,
    )
    return {key: children for key, children in rows if children}


def read_documents(connection: Connection, collection: int, name: str, keys: list[str]) -> dict[str, StoredDocument]:
    """Each document is found under just one of its passages' keys: these are the ones under `keys`."""
    rows = connection.rows(
        f"""select key, source from (
              select array_agg(wanted.key) keys, array_agg(e.id) ids, p.source from {_ENTRIES}, lateral (
                select source from memdb.passages
                where (collection_id, entry_id) = (:collection::bigint, e.id) offset 0) p
              group by p.source) page,
              lateral (select min(id) id from unnest(memdb.source_entries(:collection::bigint, source)) id) first,
              lateral (select keys[array_position(ids, first.id)] as key) carrier
            where key is not null""",
        collection=collection,
        keys=keys,
    )
    found = ((key, documents.read_source(connection, name, source).document) for key, source in rows)
    return {key: document for key, document in found if document is not None}


def read_empty_documents(connection: Connection, collection: int, name: str) -> list[StoredDocument]:
    rows = connection.rows(
        """select source from memdb.documents
           where collection_id = :collection::bigint and memdb.source_entries(collection_id, source) = '{}'
           order by source collate "C" asc""",
        collection=collection,
    )
    return [document for (source,) in rows if (document := documents.read_source(connection, name, source).document)]
