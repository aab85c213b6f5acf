"""LanceDB, with full-text, vector and scalar indexes, and its default fusion (reciprocal rank)."""

from collections.abc import Iterable

import lancedb
import pyarrow as pa
from lancedb.index import FTS, Bitmap, BTree, IvfHnswSq

from benchmarks.speed.corpus import DIMENSIONS, Query
from benchmarks.speed.places import Place
from benchmarks.speed.rows import LABELS, Filter, Row, batches
from benchmarks.speed.stores import BATCH, K

SCHEMA = pa.schema(
    {"id": pa.int64(), "text": pa.string(), "vector": pa.list_(pa.float32(), DIMENSIONS), "position": pa.int64()}
    | dict.fromkeys(LABELS, pa.string())
)
FETCHED = [name for name in SCHEMA.names if name != "vector"]
SCORES = {"keyword": ["_score"], "hybrid": []}


def _arrow(rows: Iterable[Row]) -> pa.RecordBatch:
    records = [{"id": row.id, "text": row.text, "vector": row.vector, **row.metadata} for row in rows]
    return pa.RecordBatch.from_pylist(records, SCHEMA)


class Adapter:
    def __init__(self, place: Place) -> None:
        self.table = lancedb.connect(place.folder).create_table("passages", schema=SCHEMA, exist_ok=True)

    def load(self, rows: Iterable[Row]) -> None:
        self.table.add(pa.RecordBatchReader.from_batches(SCHEMA, map(_arrow, batches(rows, BATCH))))
        self.table.create_index("vector", config=IvfHnswSq(distance_type="cosine", ef_construction=150))
        self.table.create_index("text", config=FTS())
        for column in ("id", "position"):
            self.table.create_index(column, config=BTree())
        for column in LABELS:
            self.table.create_index(column, config=Bitmap())

    def search(self, mode: str, query: Query, where: Filter | None = None) -> list[int]:
        if mode == "keyword":
            search = self.table.search(query.text, query_type="fts")
        else:
            search = self.table.search(query_type="hybrid").vector(query.vector).text(query.text)
            search = search.distance_type("cosine").ef(70)  # as in memdb's hybrid search
        if where:
            search = search.where(f"{where.field} = '{where.value}'", prefilter=True)
        return [hit["id"] for hit in search.select(FETCHED + SCORES[mode]).limit(K).to_list()]

    def close(self) -> None:
        del self.table
