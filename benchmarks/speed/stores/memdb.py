"""memdb, with its defaults."""

from collections.abc import Iterable
from itertools import tee
from typing import Any

import memdb
from benchmarks.speed.corpus import Query
from benchmarks.speed.places import Place
from benchmarks.speed.rows import EXTRA, Equals, Filter, Row
from benchmarks.speed.stores import K


def _where(where: Filter | None) -> dict[str, Any] | None:
    if where is None:
        return None
    if isinstance(where, Equals):
        return {f"metadata.{where.field}": where.value}
    return {"metadata.position": {"$gte": where.low, "$lt": where.high}}


def _record(row: Row) -> memdb.Text:
    return memdb.Text(key=str(row.id), text=row.text, metadata=row.metadata)


def migrate(place: Place) -> None:
    with memdb.connect(place.url) as db:
        db.migrate()


class Adapter:
    def __init__(
        self, place: Place, collection: str = "default", db: memdb.Database | None = None, scope: str | None = None
    ) -> None:
        self.place, self.collection = place, collection
        self.db = db or memdb.connect(place.url)
        self.texts = (self.db.scope(scope) if scope else self.db).texts(collection)

    def beside(self, collection: str) -> "Adapter":
        """Another collection, through the same connections."""
        return Adapter(self.place, collection, self.db)

    def load(self, rows: Iterable[Row]) -> None:
        self.add_all(rows)  # which builds the indexes

    def add_all(self, rows: Iterable[Row]) -> None:
        items, vectors = tee(rows)
        self.texts.add(map(_record, items), vectors=(row.vector for row in vectors))

    def add(self, row: Row) -> None:
        self.texts.add([_record(row)], vectors=[row.vector])

    def remove_extras(self) -> None:
        self.texts.delete(where={"metadata.author": EXTRA})

    def search(self, mode: str, query: Query, where: Filter | None = None) -> list[int]:
        vector = query.vector if mode in ("vector", "hybrid") else None
        hits = self.texts.search(query.text, K, mode=mode, where=_where(where), vector=vector)
        return [int(hit.item.key) for hit in hits]

    def search_text(self, text: str, mode: str) -> list[int]:
        return [int(hit.item.key) for hit in self.texts.search(text, K, mode=mode)]

    def get(self, row: int) -> list[int]:
        item = self.texts.get(str(row))
        return [int(item.key)] if item else []

    def close(self) -> None:
        self.db.close()


class Tenants:
    """A scope for each tenant."""

    def __init__(self, place: Place) -> None:
        self.place, self.db = place, memdb.connect(place.url)

    def load(self, tenants: Iterable[tuple[str, Iterable[Row]]]) -> None:
        for tenant, rows in tenants:
            self.open(tenant).load(rows)

    def open(self, tenant: str) -> Adapter:
        return Adapter(self.place, db=self.db, scope=tenant)

    def remove_extras(self, tenants: Iterable[str]) -> None:
        for tenant in tenants:
            self.open(tenant).remove_extras()

    def close(self) -> None:
        self.db.close()
