"""Where the rows of an `add` wait, in bounded memory, between being checked and being written."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memdb.engine.kind import Entry, text_hash
from memdb.engine.values import is_blank
from memdb.engine.vectors.embedding import Vector

# A batch ends at this size, however few rows it has.
BATCH_BYTES = 8 * 2**20


class Waiting(NamedTuple):
    position: int
    key: str
    json: str
    text_hash: bytes
    blank: bool
    vector: bytes | None

    @property
    def text(self) -> str:
        return str(json.loads(self.json)["body"])


class Spool:
    """Holds one row for each key. SQLite keeps a nameless database in memory until it outgrows its cache."""

    def __init__(self, *, last_wins: bool) -> None:
        # An async session's operations run on the loop's thread, while the thread that made the spool waits.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("create table waiting (key text unique, hash blob, blank int, vector blob, json text)")
        self._insert = f"insert or {'replace' if last_wins else 'ignore'} into waiting values (?, ?, ?, ?, ?)"

    def close(self) -> None:
        self._db.close()

    def put(self, entry: Entry, vector: Vector | None) -> None:
        packed = None if vector is None else vector.tobytes()
        self._db.execute(
            self._insert, (entry.key, text_hash(entry.text), is_blank(entry.text), packed, entry.to_json())
        )

    def count(self) -> tuple[int, int]:
        """How many rows there are, and how many of them have a vector."""
        rows, vectors = self._db.execute("select count(*), count(length(vector)) from waiting").fetchone()
        return rows, vectors

    def set_vectors(self, rows: list[Waiting], vectors: list[Vector | None]) -> None:
        pairs = [(v.tobytes(), row.position) for row, v in zip(rows, vectors, strict=True) if v is not None]
        self._db.executemany("update waiting set vector = ? where rowid = ?", pairs)

    def forget_vectors(self) -> None:
        self._db.execute("update waiting set vector = null")

    def batches(self, sizes: Iterable[int]) -> Iterator[list[Waiting]]:
        """The rows in the order given, in batches of at most these sizes."""
        position = 0
        for size in sizes:
            batch, total = [], 0
            cursor = self._db.execute(
                "select rowid, key, json, hash, blank, vector from waiting where rowid > ? order by rowid limit ?",
                (position, size),
            )
            for row in map(Waiting._make, cursor):
                batch.append(row)
                total += len(row.json) + len(row.vector or b"")
                if total > BATCH_BYTES:
                    break
            cursor.close()
            if not batch:
                return
            position = batch[-1].position
            yield batch
