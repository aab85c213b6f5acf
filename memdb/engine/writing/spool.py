"""Where the rows of an `add` wait, in bounded memory, between being checked and being written."""

import itertools
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from memdb.engine.catalog import VectorSource
from memdb.engine.kind import Entry, text_hash
from memdb.engine.values import is_blank
from memdb.engine.vectors.embedding import WHOLE, TextVector, Vector
from memdb.errors import FileError, InvalidInputError

# A batch ends at this size, however few rows it has.
BATCH_BYTES = 8 * 2**20
# Making a database takes a tenth of a small add, so a few are kept, if they have never outgrown SQLite's cache.
_MOST_IDLE, _KEPT_UP_TO_BYTES = 8, 2**18
_idle: list[sqlite3.Connection] = []
os.register_at_fork(after_in_child=_idle.clear)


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


class Counts(NamedTuple):
    rows: int
    vectors: int
    # Rows that are not blank, and have no vector yet.
    unembedded: int


def _empty_database() -> sqlite3.Connection:
    """Its rows are never committed, so a rollback empties it."""
    with suppress(IndexError):
        return _idle.pop()
    # An async session's operations run on the loop's thread, while the thread that made the spool waits.
    database = sqlite3.connect("", check_same_thread=False)
    database.execute("create table waiting (key text unique, hash blob, blank int, vector blob, json text)")
    database.execute(
        "create table pieces (hash blob, start int, stop int, pieces int, vector blob, unique (hash, start))"
    )
    return database


class Spool:
    """Holds one row for each key. SQLite keeps a nameless database in memory until it outgrows its cache."""

    def __init__(self, *, replace: bool) -> None:
        # Whether a row replaces an earlier one with its key, here and in the collection.
        self.replace = replace
        # The seconds after which every row expires, if the caller gave them.
        self.ttl: float | None = None
        # The embedder that made the rows' vectors, once that is known.
        self.source: VectorSource | None = None
        # The vectors' dimensions, if the caller gave them.
        self.supplied: int | None = None
        # Whether some rows have no vector because the collection had one for their text.
        self.reuses_stored = False
        # Whether the collection had none of the keys when its catalog was read.
        self.all_new = False
        # About how many bytes the rows have, without their vectors.
        self.size = 0
        # How many tokens the rows that were last written have.
        self.tokens = 0
        # How many vectors of pieces it holds. Rows with the same text share theirs.
        self.pieces = 0
        # What `sets.send_vectors` counted when the rows were last written.
        self.counted_vectors = 0
        self._vector_bytes = 0
        self._counts: Counts | None = None
        self._db = _empty_database()
        self._insert = f"insert or {'replace' if replace else 'ignore'} into waiting values (?, ?, ?, ?, ?)"

    def close(self, *, finished: bool) -> None:
        """Unless its add has `finished`, another thread may still be reading it, so it must not be used again."""
        database = self._db
        del self._db
        if finished and self.size + self._vector_bytes <= _KEPT_UP_TO_BYTES and len(_idle) < _MOST_IDLE:
            database.rollback()
            _idle.append(database)
        else:
            database.close()

    def put(self, entry: Entry, vector: Vector | None) -> None:
        packed, spelt = None if vector is None else vector.tobytes(), entry.to_json()
        self.size += len(spelt.encode())
        self._vector_bytes += len(packed or b"")
        self._counts = None
        self._db.execute(self._insert, (entry.key, text_hash(entry.text), is_blank(entry.text), packed, spelt))

    def row_of(self, key: str) -> dict[str, object] | None:
        found = self._db.execute("select json from waiting where key = ?", [key]).fetchone()
        return None if found is None else dict(json.loads(found[0]))

    def count(self) -> Counts:
        sql = "select count(*), count(length(vector)), total(not blank and length(vector) is null) from waiting"
        self._counts = self._counts or Counts._make(map(int, self._db.execute(sql).fetchone()))
        return self._counts

    def note_vectors(self, counted: int) -> None:
        self.counted_vectors = max(self.counted_vectors, counted)

    def set_vectors(self, rows: list[Waiting], vectors: Iterable[TextVector]) -> list[Waiting]:
        """Take the vectors of these rows' texts and of their pieces. Returns the rows that got none."""
        wholes = {}
        for each in vectors:
            if each.span == WHOLE:
                wholes[each.text_hash] = each.vector.tobytes()
            else:
                packed = each.vector.tobytes()
                sql = "insert or ignore into pieces values (?, ?, ?, ?, ?)"
                self.pieces += self._db.execute(sql, (each.text_hash, *each.span, each.pieces, packed)).rowcount
                self._vector_bytes += len(packed)
        pairs = [(wholes[row.text_hash], row.position) for row in rows if row.text_hash in wholes]
        self._vector_bytes += sum(len(packed) for packed, _ in pairs)
        self._counts = None
        self._db.executemany("update waiting set vector = ? where rowid = ?", pairs)
        return [row for row in rows if row.text_hash not in wholes]

    def vectors_of(self, row: Waiting) -> Iterator[TextVector]:
        """The row's vector if it has one, and then those of its pieces, read one by one."""
        if row.vector is None:
            return
        sql = "select start, stop, pieces, vector from pieces where hash = ? order by start"
        pieces = iter(self._db.execute(sql, (row.text_hash,)) if self.pieces else ())
        first = list(itertools.islice(pieces, 1))
        whole = (*WHOLE, first[0][2] if first else 1, row.vector)
        for start, stop, count, packed in itertools.chain([whole], first, pieces):
            yield TextVector(row.text_hash, (start, stop), count, np.frombuffer(packed, dtype=np.float32))

    def settle_source(self, source: VectorSource | None) -> bool:
        """Take vectors from `source` from now on. Returns False if those from another had to be discarded."""
        kept = self.source is None or self.source.matches(source)
        if not kept:
            self._counts = None
            self._db.execute("update waiting set vector = null")
            self._db.execute("delete from pieces")
            self.pieces = 0
        self.source = source
        return kept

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


@contextmanager
def open_spool(on_conflict: str) -> Iterator[Spool]:
    if on_conflict not in ("replace", "skip"):
        raise InvalidInputError(f'on_conflict must be "replace" or "skip", not {on_conflict!r}.')
    spool, finished = Spool(replace=on_conflict == "replace"), False
    try:
        yield spool
        finished = True
    except sqlite3.OperationalError as error:
        if not getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")):
            raise
        problem = f"Cannot hold the rows in a temporary file ({error}). Point TMPDIR at more room"
        raise FileError(None, problem, os.environ.get("TMPDIR", "/var/tmp")) from error
    finally:
        spool.close(finished=finished)
