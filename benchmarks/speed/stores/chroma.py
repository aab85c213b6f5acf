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


class Adapter:
    def __init__(self, place: Place) -> None:
        self.client = chromadb.PersistentClient(place.folder, chromadb.Settings(anonymized_telemetry=False))
        self.collection = self.client.get_or_create_collection(
            "passages", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )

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

    def close(self) -> None:
        self.client.close()
