"""Chroma's persistent client, with its default HNSW settings."""

from collections.abc import Iterable

import chromadb
import numpy as np

from benchmarks.speed.corpus import Query
from benchmarks.speed.places import Place
from benchmarks.speed.rows import Row, batches
from benchmarks.speed.stores import BATCH, K


class Adapter:
    def __init__(self, place: Place, collection: str = "passages") -> None:
        self.client = chromadb.PersistentClient(place.folder, chromadb.Settings(anonymized_telemetry=False))
        self.collection = self.client.create_collection(
            collection, configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )

    def load(self, rows: Iterable[Row]) -> None:
        for batch in batches(rows, BATCH):
            self.collection.add(
                ids=[str(row.id) for row in batch],
                documents=[row.text for row in batch],
                embeddings=np.array([row.vector for row in batch]),
                metadatas=[row.metadata for row in batch],
            )

    def search(self, mode: str, query: Query, where: None = None) -> list[int]:
        return [int(key) for key in self.collection.query(query_embeddings=[query.vector], n_results=K)["ids"][0]]

    def close(self) -> None:
        self.client.close()
