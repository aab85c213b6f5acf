"""langchain-postgres's PGVectorStore, with HNSW and a stored tsvector under GIN."""

import asyncio
from collections.abc import Iterable
from functools import cached_property

from langchain_core.embeddings import FakeEmbeddings
from langchain_postgres import Column, PGEngine, PGVectorStore
from langchain_postgres.v2.hybrid_search_config import HybridSearchConfig
from langchain_postgres.v2.indexes import HNSWIndex

from benchmarks.speed.corpus import DIMENSIONS
from benchmarks.speed.places import Place, execute
from benchmarks.speed.rows import Row
from benchmarks.speed.stores.filling import fill, tune

INSERT = """insert into passages (langchain_id, content, embedding, lexemes, langchain_metadata)
    select id, body, embedding, to_tsvector('english', body), metadata from staged"""


def _hybrid() -> HybridSearchConfig:
    return HybridSearchConfig(tsv_column="lexemes")


class Adapter:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.engine = PGEngine.from_connection_string(place.url_for("asyncpg"))

    @cached_property
    def store(self) -> PGVectorStore:
        # The store demands an embedder, which is never called: every vector is given.
        unused = FakeEmbeddings(size=DIMENSIONS)
        return PGVectorStore.create_sync(self.engine, unused, "passages", hybrid_search_config=_hybrid())

    def load(self, rows: Iterable[Row]) -> None:
        tune(self.place)
        self.engine.init_vectorstore_table(
            "passages", DIMENSIONS, id_column=Column("langchain_id", "TEXT"), hybrid_search_config=_hybrid()
        )
        fill(self.place, rows, INSERT)
        self.store.apply_vector_index(HNSWIndex())
        self.store.apply_hybrid_search_index()
        execute(self.place.url, "vacuum analyze passages")

    def add(self, row: Row) -> None:
        self.store.add_embeddings([row.text], [row.vector.tolist()], [row.metadata], [str(row.id)])

    def close(self) -> None:
        asyncio.run(self.engine.close())
