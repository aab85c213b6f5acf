"""Filling the tables of the peers that sit on pgvector.

They insert row by row, which at full size would take longer than the rest of the benchmark. So each makes its own table
and indexes, the rows that it would write go in by COPY, and no bulk rate is reported for it.
"""

from collections.abc import Iterable

import psycopg
from pgvector.psycopg import register_vector

from benchmarks.speed.places import Place, execute
from benchmarks.speed.rows import Row


def tune(place: Place) -> None:
    """Follow pgvector's advice, which these peers leave to their user. It holds for connections made afterwards."""
    execute(place.url, "create extension vector", f"alter database {place.name} set maintenance_work_mem = '1GB'")


def fill(place: Place, rows: Iterable[Row], insert: str) -> None:
    """Copy the rows to a temporary table `staged`, and run `insert`, which reads it."""
    with psycopg.connect(place.url) as connection:
        register_vector(connection)
        connection.execute("create temporary table staged (id bigint, body text, embedding vector, metadata jsonb)")
        with connection.cursor().copy("copy staged from stdin (format binary)") as copy:
            copy.set_types(["bigint", "text", "vector", "jsonb"])
            for row in rows:
                copy.write_row(row)
        connection.execute(insert)
