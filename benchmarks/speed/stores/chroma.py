"""Chroma's persistent client, with its default HNSW settings. It indexes metadata by itself."""

from collections.abc import Iterable
from typing import Any

import chromadb
import numpy as np

from benchmarks.speed.corpus import Query
from benchmarks.speed.places import Place
from benchmarks.speed.rows import EXTRA, Equals, Filter, Row, batches
from benchmarks.speed.stores import BATCH, K


def _where(where: Filter | None) -> dict[str, Any] | None:
    if where is None:
        return None
    if isinstance(where, Equals):
        return {where.field: where.value}
    return {"$and": [{"position": {"$gte": where.low}}, {"position": {"$lt": where.high}}]}


def _client(place: Place) -> chromadb.ClientAPI:
    return chromadb.PersistentClient(place.folder, chromadb.Settings(anonymized_telemetry=False))


def _created(client: chromadb.ClientAPI, name: str) -> chromadb.Collection:
    return client.get_or_create_collection(name, configuration={"hnsw": {"space": "cosine"}}, embedding_function=None)


class _Collection:
    def __init__(self, collection: chromadb.Collection) -> None:
        self.collection = collection

    def load(self, rows: Iterable[Row]) -> None:
        for batch in batches(rows, BATCH):
            self.add(*batch)

    def add(self, *rows: Row) -> None:
        self.collection.add(
            ids=[str(row.id) for row in rows],
            documents=[row.text for row in rows],
            embeddings=np.array([row.vector for row in rows]),
            metadatas=[row.metadata for row in rows],
        )

    def remove_extras(self) -> None:
        self.collection.delete(where={"author": EXTRA})

    def search(self, mode: str, query: Query, where: Filter | None = None) -> list[int]:
        found = self.collection.query(query_embeddings=[query.vector], n_results=K, where=_where(where))
        return [int(key) for key in found["ids"][0]]

    def get(self, row: int) -> list[int]:
        return [int(key) for key in self.collection.get(ids=[str(row)])["ids"]]


class Adapter(_Collection):
    def __init__(self, place: Place) -> None:
        self.client = _client(place)
        super().__init__(_created(self.client, "passages"))

    def close(self) -> None:
        self.client.close()


class Tenants:
    """A collection for each tenant."""

    def __init__(self, place: Place) -> None:
        self.client = _client(place)

    def load(self, tenants: Iterable[tuple[str, Iterable[Row]]]) -> None:
        for tenant, rows in tenants:
            _Collection(_created(self.client, tenant)).load(rows)

    def open(self, tenant: str) -> _Collection:
        return _Collection(self.client.get_collection(tenant, embedding_function=None))

    def remove_extras(self, tenants: Iterable[str]) -> None:
        for tenant in tenants:
            self.open(tenant).remove_extras()

    def close(self) -> None:
        self.client.close()
