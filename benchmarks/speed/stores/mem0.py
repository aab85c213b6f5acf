"""mem0's pgvector store, with HNSW."""

from collections.abc import Iterable
from uuid import UUID

from mem0.configs.vector_stores.pgvector import PGVectorConfig
from mem0.vector_stores.pgvector import PGVector

from benchmarks.speed.corpus import DIMENSIONS, Query
from benchmarks.speed.places import Place, execute
from benchmarks.speed.rows import EXTRA, Filter, Row
from benchmarks.speed.stores import K
from benchmarks.speed.stores.filling import fill, tune

INSERT = """insert into passages (id, vector, payload)
    select lpad(to_hex(id), 32, '0')::uuid, embedding, metadata || jsonb_build_object('data', body) from staged"""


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
        self.store.insert([row.vector.tolist()], [{"data": row.text, **row.metadata}], [str(UUID(int=row.id))])

    def remove_extras(self) -> None:
        execute(self.place.url, f"delete from passages where payload->>'author' = '{EXTRA}'")

    def search(self, mode: str, query: Query, where: Filter | None = None) -> list[int]:
        return [UUID(hit.id).int for hit in self.store.search(query.text, query.vector.tolist(), K)]

    def close(self) -> None:
        self.store.connection_pool.close()
