"""mem0's pgvector store, with HNSW and its own GIN index, and mem0 itself on top of it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from langchain_core.embeddings import Embeddings
from mem0 import Memory
from mem0.configs.vector_stores.pgvector import PGVectorConfig
from mem0.vector_stores.pgvector import PGVector

from benchmarks.speed.corpus import DIMENSIONS, Vectors
from benchmarks.speed.places import Place, execute
from benchmarks.speed.rows import Row
from benchmarks.speed.stores.filling import fill, tune

INSERT = """insert into passages (id, vector, payload)
    select lpad(to_hex(id), 32, '0')::uuid, embedding,
      metadata || jsonb_build_object('data', body, 'text_lemmatized', body)
    from staged"""


class Adapter:
    def __init__(self, place: Place) -> None:
        self.place = place
        config = PGVectorConfig(
            connection_string=place.url, collection_name="passages", embedding_model_dims=DIMENSIONS, hnsw=False
        )
        self.store = PGVector(**config.model_dump())

    def load(self, rows: Iterable[Row]) -> None:
        tune(self.place)
        self.store.create_col()
        fill(self.place, rows, INSERT)
        # pgvector advises building the graph after the load, and only new connections have the tuned settings.
        indexed = Adapter(self.place)
        indexed.store.use_hnsw = True
        indexed.store.create_col()
        indexed.close()
        execute(self.place.url, "vacuum analyze passages")

    def add(self, row: Row) -> None:
        payload = {"data": row.text, "text_lemmatized": row.text, **row.metadata}
        self.store.insert([row.vector.tolist()], [payload], [str(UUID(int=row.id))])

    def close(self) -> None:
        self.store.connection_pool.close()


class _Model(Embeddings):
    def __init__(self, embed: Callable[[str], Vectors]) -> None:
        self.embed = embed

    def embed_query(self, text: str) -> list[float]:
        return list(self.embed(text).tolist())

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


@contextmanager
def memory(url: str, embed: Callable[[str], Vectors], history: Path | str, *, hnsw: bool = True) -> Iterator[Memory]:
    """mem0 demands an LLM, which `search` and `add(infer=False)` never call."""
    store = {"connection_string": url, "embedding_model_dims": DIMENSIONS, "hnsw": hnsw}
    opened = Memory.from_config(
        {
            "vector_store": {"provider": "pgvector", "config": store},
            "embedder": {"provider": "langchain", "config": {"model": _Model(embed)}},
            "llm": {"provider": "openai", "config": {"api_key": "unused"}},
            "history_db_path": str(history),
        }
    )
    try:
        yield opened
    finally:
        opened.vector_store.connection_pool.close()
