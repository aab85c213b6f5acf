"""The queries that a record keeps. Whoever changes them holds the lock of the record's entry or collection."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from memdb.connections.connection import Connection, Row
from memdb.engine import values
from memdb.engine.catalog import COLLECTION_ID, Address, Catalog
from memdb.engine.learning import tables as _tables  # noqa: F401 (it declares them for doctor and Alembic)
from memdb.engine.reference import Reference
from memdb.engine.vectors.embedding import EMBEDDING_BATCH, Vector, embed_query

# These two bound what a record costs, however much feedback it gets.
KEPT_QUERIES = 32
KEPT_CHARACTERS = 2000

_UNEMBEDDED = """memdb.kept_queries where collection_id = :collection::bigint
                 and set_id is distinct from :vector_set::bigint"""


def kept_part(text: str) -> str:
    return text.strip()[:KEPT_CHARACTERS].rstrip()


def kept_form(query: object) -> str:
    return kept_part(values.clean_text(query, "query"))


def vector_of(ref: Reference[Any], catalog: Catalog | None, text: str) -> Vector | None:
    """The query's vector, or None if the handle has no embedder. Then only the query's words are learned."""
    if catalog is None or (source := catalog.source) is None or not ref.choice.can_embed(source):
        return None
    return embed_query(ref.choice.embedder_for(source, ref.label), text, source.dimensions)


def keep(connection: Connection, catalog: Catalog, taught: Sequence[tuple[int, str, Vector | None]]) -> None:
    """Keep queries, oldest first, each given with its entry's id and its vector."""
    vectors = {text: vector for _, text, vector in taught if vector is not None}
    slots = {text: slot for slot, text in enumerate(vectors)}
    connection.rows(
        """select 1 from memdb.keep_queries(:collection::bigint, :vector_set::bigint, :ids::bigint[], :texts::text[],
             :slots::int[], :numbers::real[], :most::int)""",
        collection=catalog.id,
        vector_set=catalog.identity[1],
        ids=[id_ for id_, _, _ in taught],
        texts=[text for _, text, _ in taught],
        slots=[slots.get(text) for _, text, _ in taught],
        numbers=np.stack(list(vectors.values())) if vectors else None,
        most=KEPT_QUERIES,
    )


def drop(connection: Connection, collection: int, ids: list[int], text: str) -> int:
    """Returns how many of the entries had kept the query."""
    sql = "select memdb.drop_query(:collection::bigint, :ids::bigint[], :text::text)"
    return int(connection.rows(sql, collection=collection, ids=ids, text=text)[0][0])


def keys_keeping(connection: Connection, address: Address, text: str) -> list[str]:
    rows = connection.rows(
        f"""select (select key from memdb.entries where (collection_id, id) = (q.collection_id, q.entry_id))
            from memdb.kept_queries q
            where collection_id = {COLLECTION_ID} and text_hash = memdb.text_hash(:text::text)""",
        **address.lookup,
        text=text,
    )
    return [key for (key,) in rows]


def count_unembedded(connection: Connection, collection: int, vector_set: int) -> int:
    sql = f"select count(*) from {_UNEMBEDDED}"
    return int(connection.rows(sql, collection=collection, vector_set=vector_set)[0][0])


def embed_missing(ref: Reference[Any]) -> int:
    """Give kept queries the vectors that they lack, with no connection held meanwhile. Returns how many got one."""
    catalog, embedded, last = ref.refresh(primary=True), 0, (0, b"")
    if catalog is None or (source := catalog.source) is None or not ref.choice.can_embed(source):
        return 0
    if ref.choice.embedder is None and not source.loadable:
        return 0
    while rows := ref.provider.read(partial(_next_unembedded, catalog, last), primary=True):
        vectors = {text: vector_of(ref, catalog, text) for text in {row[2] for row in rows}}
        numbers = np.array([vectors[row[2]] for row in rows])
        embedded += ref.write(partial(_store_vectors, catalog, rows, numbers), exclusive=False) or 0
        last = rows[-1][0], bytes(rows[-1][1])
    return embedded


def _next_unembedded(catalog: Catalog, last: tuple[int, bytes], connection: Connection) -> list[Row]:
    return connection.rows(
        f"""select entry_id, text_hash, text from {_UNEMBEDDED}
            and (entry_id, text_hash) > (:entry::bigint, :hash::bytea) order by entry_id, text_hash limit :most::int""",
        collection=catalog.id,
        vector_set=catalog.identity[1],
        entry=last[0],
        hash=last[1],
        most=EMBEDDING_BATCH,
    )


def _store_vectors(used: Catalog, rows: list[Row], numbers: Vector, connection: Connection, catalog: Catalog) -> int:
    if catalog.identity != used.identity:
        return 0
    ids = [row[0] for row in rows]
    # Locked in key order, as by every writer. Sorting by an expression keeps the planner on the index of ids.
    connection.rows(
        """select 1 from memdb.entries where collection_id = :collection::bigint and id = any (:ids::bigint[])
           order by key || '' for no key update""",
        collection=catalog.id,
        ids=ids,
    )
    stored = connection.rows(
        """update memdb.kept_queries q set set_id = :vector_set::bigint,
             embedding = memdb.as_vector((:numbers::real[])[(n - 1) * :width::int + 1 : n * :width::int])
           from unnest(:ids::bigint[], :hashes::bytea[]) with ordinality given(id, hash, n)
           where collection_id = :collection::bigint and entry_id = any (:ids::bigint[])
             and (entry_id, text_hash) = (id, hash) returning 1""",
        collection=catalog.id,
        vector_set=catalog.identity[1],
        ids=ids,
        hashes=[bytes(row[1]) for row in rows],
        numbers=numbers,
        width=numbers.shape[1],
    )
    sql = "select 1 from memdb.sum_up_queries(:collection::bigint, :ids::bigint[])"
    connection.rows(sql, collection=catalog.id, ids=sorted(set(ids)))
    return len(stored)
