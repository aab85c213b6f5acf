"""LlamaIndex's PGVectorStore, with HNSW and its own GIN index."""

import asyncio
from collections.abc import Iterable
from typing import Any

from llama_index.core.schema import TextNode
from llama_index.core.vector_stores.utils import node_to_metadata_dict
from llama_index.vector_stores.postgres import PGVectorStore

from benchmarks.speed.corpus import DIMENSIONS
from benchmarks.speed.places import Place, execute
from benchmarks.speed.rows import Row
from benchmarks.speed.stores.filling import fill, tune

INSERT = """insert into data_passages (node_id, text, embedding, metadata_)
    select id, body, embedding, metadata from staged"""


def _as_stored(row: Row) -> Row:
    node = TextNode(id_=str(row.id), text=row.text, metadata=row.metadata)
    return row._replace(metadata=node_to_metadata_dict(node, remove_text=True, flat_metadata=False))


def _node(row: Row) -> TextNode:
    return TextNode(id_=str(row.id), text=row.text, embedding=row.vector.tolist(), metadata=row.metadata)


class Adapter:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.store = self._open({"hnsw_m": 16, "hnsw_ef_construction": 64, "hnsw_ef_search": 100})

    def _open(self, hnsw: dict[str, Any] | None) -> PGVectorStore:
        return PGVectorStore.from_params(
            connection_string=self.place.url_for("psycopg2"),
            async_connection_string=self.place.url_for("asyncpg"),
            table_name="passages",
            embed_dim=DIMENSIONS,
            hybrid_search=True,
            hnsw_kwargs=hnsw,
        )

    def load(self, rows: Iterable[Row]) -> None:
        tune(self.place)
        # pgvector advises building the graph after the load. The indexed store builds it on its first call.
        unindexed = self._open(None)
        unindexed.add([])
        asyncio.run(unindexed.close())
        fill(self.place, map(_as_stored, rows), INSERT)
        self.store.add([])
        # The store only logs a failure to build the index, and this cast fails if it is missing.
        execute(self.place.url, "select 'data_passages_embedding_idx'::regclass", "vacuum analyze data_passages")

    def add(self, row: Row) -> None:
        self.store.add([_node(row)])

    def close(self) -> None:
        asyncio.run(self.store.close())
