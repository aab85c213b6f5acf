"""memdb, with its defaults."""

from collections.abc import Iterable
from itertools import tee

import memdb
from benchmarks.speed.corpus import Query
from benchmarks.speed.places import Place
from benchmarks.speed.rows import Filter, Row
from benchmarks.speed.stores import K


def _record(row: Row) -> memdb.Text:
    return memdb.Text(key=str(row.id), text=row.text, metadata=row.metadata)


class Adapter:
    def __init__(self, place: Place, collection: str = "default", db: memdb.Database | None = None) -> None:
        self.place, self.collection = place, collection
        self.db = db or memdb.connect(place.url)
        if db is None:
            self.db.migrate()
        self.texts = self.db.texts(collection)

    def beside(self, collection: str) -> "Adapter":
        """Another collection, through the same connections."""
        return Adapter(self.place, collection, self.db)

    def load(self, rows: Iterable[Row]) -> None:
        items, vectors = tee(rows)
        self.texts.add(map(_record, items), vectors=(row.vector for row in vectors))

    def add(self, row: Row) -> None:
        self.texts.add([_record(row)], vectors=[row.vector])

    def search(self, mode: str, query: Query, where: Filter | None = None) -> list[int]:
        vector = query.vector if mode in ("vector", "hybrid") else None
        passing = {f"metadata.{where.field}": where.value} if where else None
        hits = self.texts.search(query.text, K, mode=mode, where=passing, vector=vector)
        return [int(hit.item.key) for hit in hits]

    def close(self) -> None:
        self.db.close()
