"""LanceDB, with full-text, vector and scalar indexes, and its default fusion (reciprocal rank)."""

from collections.abc import Iterable

import lancedb
import pyarrow as pa
from lancedb.index import FTS, Bitmap, BTree, IvfHnswSq

from benchmarks.speed.corpus import DIMENSIONS, Query
from benchmarks.speed.places import Place
from benchmarks.speed.rows import LABELS, Equals, Filter, Row, batches
from benchmarks.speed.stores import BATCH, K

SCHEMA = pa.schema(
    {"id": pa.int64(), "text": pa.string(), "vector": pa.list_(pa.float32(), DIMENSIONS), "position": pa.int64()}
    | dict.fromkeys(LABELS, pa.string())
)
TENANTS_SCHEMA = SCHEMA.append(pa.field("tenant", pa.string()))
FETCHED = [name for name in SCHEMA.names if name != "vector"]
SCORES = {"keyword": ["_score"], "vector": ["_distance"], "hybrid": []}


def _arrow(rows: Iterable[Row], tenant: str | None = None) -> pa.RecordBatch:
    records = [{"id": row.id, "text": row.text, "vector": row.vector, "tenant": tenant, **row.metadata} for row in rows]
    return pa.RecordBatch.from_pylist(records, TENANTS_SCHEMA if tenant else SCHEMA)


def _where(where: Filter) -> str:
    if isinstance(where, Equals):
        return f"{where.field} = '{where.value}'"
    return f"position >= {where.low} AND position < {where.high}"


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
        self.table.tags.create("loaded", self.table.version)

    def add(self, row: Row) -> None:
        self.table.add(pa.Table.from_batches([_arrow([row])]))

    def remove_extras(self) -> None:
        # A delete would leave fragments behind that slow later searches.
        self.table.restore("loaded")

    def search(self, mode: str, query: Query, where: Filter | None = None) -> list[int]:
        if mode == "keyword":
            search = self.table.search(query.text, query_type="fts")
        elif mode == "vector":
            search = self.table.search(query.vector).distance_type("cosine").ef(100)
        else:
            search = self.table.search(query_type="hybrid").vector(query.vector).text(query.text)
            search = search.distance_type("cosine").ef(70)  # as in memdb's hybrid search
        if where:
            search = search.where(_where(where), prefilter=True)
        return [hit["id"] for hit in search.select(FETCHED + SCORES[mode]).limit(K).to_list()]

    def get(self, row: int) -> list[int]:
        return [hit["id"] for hit in self.table.search().where(f"id = {row}").select(FETCHED).to_list()]

    def close(self) -> None:
        del self.table


class _Tenant:
    def __init__(self, table: lancedb.table.Table, tenant: str) -> None:
        self.table, self.tenant = table, tenant

    def add(self, row: Row) -> None:
        self.table.add(pa.Table.from_batches([_arrow([row], self.tenant)]))

    def search(self, mode: str, query: Query, where: Filter | None = None) -> list[int]:
        search = self.table.search(query.vector).distance_type("cosine")
        search = search.where(f"tenant = '{self.tenant}'", prefilter=True)
        return [hit["id"] for hit in search.select(FETCHED + SCORES[mode]).limit(K).to_list()]


class Tenants:
    """One table, with an index on its column `tenant`. It has no vector index: a search scans one tenant's rows."""

    def __init__(self, place: Place) -> None:
        self.table = lancedb.connect(place.folder).create_table("passages", schema=TENANTS_SCHEMA, exist_ok=True)

    def load(self, tenants: Iterable[tuple[str, Iterable[Row]]]) -> None:
        arrows = (_arrow(rows, tenant) for tenant, rows in tenants)
        self.table.add(pa.RecordBatchReader.from_batches(TENANTS_SCHEMA, arrows))
        self.table.create_index("tenant", config=Bitmap())
        self.table.tags.create("loaded", self.table.version)

    def open(self, tenant: str) -> _Tenant:
        return _Tenant(self.table, tenant)

    def remove_extras(self, tenants: Iterable[str]) -> None:
        self.table.restore("loaded")

    def close(self) -> None:
        del self.table
