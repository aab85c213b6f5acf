"""Bare psycopg: `ts_rank` over any word of the query under a GIN index, and a lookup by primary key."""

from collections.abc import Iterable

import psycopg
from psycopg.types.json import Jsonb

from benchmarks.speed.corpus import Query
from benchmarks.speed.places import Place
from benchmarks.speed.rows import Filter, Row
from benchmarks.speed.stores import K

CREATE = """create table passages (
    id bigint primary key, body text, metadata jsonb,
    lexemes tsvector generated always as (to_tsvector('english', body)) stored)"""
RANK = """select id, body, metadata
    from passages, cast(replace(plainto_tsquery('english', %s)::text, ' & ', ' | ') as tsquery) words
    where lexemes @@ words order by ts_rank(lexemes, words) desc limit %s"""


class Adapter:
    def __init__(self, place: Place) -> None:
        self.connection = psycopg.connect(place.url, autocommit=True)

    def load(self, rows: Iterable[Row]) -> None:
        self.connection.execute(CREATE)
        with self.connection.cursor().copy("copy passages (id, body, metadata) from stdin") as copy:
            for row in rows:
                copy.write_row((row.id, row.text, Jsonb(row.metadata)))
        self.connection.execute("create index on passages using gin (lexemes)")
        self.connection.execute("vacuum analyze passages")

    def search(self, mode: str, query: Query, where: Filter | None = None) -> list[int]:
        return [row[0] for row in self.connection.execute(RANK, (query.text, K))]

    def get(self, row: int) -> list[int]:
        found = self.connection.execute("select id, body, metadata from passages where id = %s", (row,))
        return [key for key, _, _ in found]

    def close(self) -> None:
        self.connection.close()
