"""An add is a line of steps: validate and spool the items, embed with no connection held, write, then upkeep."""

import itertools
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from memdb.arguments import Progress, no_progress
from memdb.connections.connection import Connection, Row
from memdb.connections.long_calls import seconds_running
from memdb.engine import expiry
from memdb.engine.catalog import Catalog, locking, to_locked
from memdb.engine.reference import Reference, StaleCatalog
from memdb.engine.upkeep import packing, tasks
from memdb.engine.vectors import sets
from memdb.engine.writing.embedding import embed_spool, read_catalog
from memdb.engine.writing.inserting import send_entries
from memdb.engine.writing.spool import Spool
from memdb.retrying import after, retry

# A write of up to this many rows shares the collection with other writers.
SHARED_ROWS = 1000
# The first batches are smaller, because the planner's statistics may not include any of these rows yet.
_FIRST_BATCHES, _BATCH = (SHARED_ROWS, 1000, 2000), 4000
# A smaller batch leaves ANALYZE to autovacuum, unless the collection has doubled.
_ANALYZE_FROM_ROWS = 50
# Inserting into an HNSW index costs about this many times as much, for each row, as building one.
_INSERT_COST = 5
_ATTEMPTS = 5

# The signature of `embed_spool`.
Embed = Callable[[Reference[Any], Spool, Catalog | None, bool, Progress], None]
# Calls `write_spool`, perhaps among changes of its own, and returns how many records were written.
Write = Callable[[Connection, Catalog], int]


def store(
    ref: Reference[Any],
    spool: Spool,
    write: Write | None = None,
    *,
    embed: Embed = embed_spool,
    exclusive: bool = False,
    progress: Progress = no_progress,
) -> int:
    """Embed the spool's rows, and write them in one transaction. Returns how many were written."""

    def attempt(number: int) -> tuple[Catalog, int]:
        # Given vectors need no model, so they are checked under the lock, which saves reading the catalog twice.
        check_late = number == 1 and spool.supplied is not None and ref.remembered() is not None
        seen = None
        if not check_late:
            seen = read_catalog(ref, spool)
            # From the third attempt no stored vector is reused, since other writers keep changing these texts.
            embed(ref, spool, seen, number < 3, progress)
        alone = exclusive or len(next(spool.batches([SHARED_ROWS]), [])) < spool.count().rows
        # A small add is sent with its lock, and is run again in the rare case that the catalog has just changed.
        expected = seen if number == 1 and not (write or alone) and spool.count().rows < _ANALYZE_FROM_ROWS else None

        def transaction(connection: Connection) -> tuple[Catalog, int]:
            catalog = expected
            if expected is not None:
                _send_lock(connection, ref, expected)
            elif not check_late:
                catalog = ref.lock_or_create(connection, spool.source, exclusive=alone)
            elif catalog := ref.lock(connection, exclusive=alone):
                embed(ref, spool, catalog, True, progress)
            if catalog is None or not (catalog.source.matches(spool.source) if catalog.source else not spool.source):
                raise _stale(ref)
            written = write(connection, catalog) if write else write_spool(connection, catalog, ref, spool, progress)
            return catalog, written

        return ref.provider.write(transaction, ref.address.scope)

    catalog, written = retry(attempt, after(StaleCatalog, attempts=_ATTEMPTS))
    deferred = _defers_vectors(ref, catalog, spool)
    for task in tasks.after_add(ref.address, catalog, written, spool.tokens, spool.counted_vectors, deferred=deferred):
        ref.provider.after_commit(task)
    expiry.sweep_after_write(ref.provider, ref.address, catalog, written)
    return written


def _send_lock(connection: Connection, ref: Reference[Any], expected: Catalog) -> None:
    def check(rows: list[Row]) -> None:
        locked = to_locked(ref.address, rows)
        if locked is None or replace(locked, entries=expected.entries, has_feedback=expected.has_feedback) != expected:
            raise _stale(ref)

    connection.send(locking(ref.address, exclusive=ref.kind.single_writer, call_seconds=seconds_running()), check)


def write_spool(
    connection: Connection,
    catalog: Catalog,
    ref: Reference[Any],
    spool: Spool,
    progress: Progress = no_progress,
    wanted: Callable[[str], bool] | None = None,
    *,
    restoring: bool = False,
) -> int:
    """Store the rows and their vectors, and return how many were written. `wanted` is given each row as JSON."""
    rows = spool.count().rows
    packed = packing.packs_at_once(catalog, rows, alone=rows > SHARED_ROWS)
    with packing.loading(connection, catalog.id, spool.size, ref.provider.bounds) if packed else nullcontext():
        written = _write_batches(connection, catalog, ref, spool, progress, wanted, restoring)
    if packed:
        tasks.analyze_grown_tables(connection, ref.address)
    return written


def _write_batches(
    connection: Connection,
    catalog: Catalog,
    ref: Reference[Any],
    spool: Spool,
    progress: Progress,
    wanted: Callable[[str], bool] | None,
    restoring: bool,
) -> int:
    deferred, total = _defers_vectors(ref, catalog, spool), spool.count().rows
    after_batch = ref.kind.hooks.after_restored_batch if restoring else ref.kind.hooks.after_write
    written = done = spool.tokens = spool.counted_vectors = 0
    for batch in spool.batches(itertools.chain(_FIRST_BATCHES, itertools.repeat(_BATCH))):
        stored = [row for row in batch if wanted is None or wanted(row.json)]
        rows = [row.json for row in stored]
        if not restoring:
            ref.kind.hooks.before_write(connection, catalog.id, rows, replace=spool.replace)
        expiry.forget_expired_keys(connection, catalog, [row.key for row in batch])
        upserted = send_entries(connection, ref.kind, catalog, rows, replace=spool.replace, ttl=spool.ttl)
        if not spool.replace:
            connection.flush()
            stored = [row for row in stored if row.key in upserted.ids]
        if catalog.vectors is not None:
            vectors = ((row.key, each) for row in stored for each in spool.vectors_of(row))
            sets.send_vectors(
                connection, catalog.id, catalog.vectors.id, vectors, spool.note_vectors, deferred=deferred
            )
        ref.kind.hooks.with_write(connection, catalog.id, [row.key for row in stored])
        connection.flush()
        ids = upserted.ids
        spool.tokens += upserted.tokens
        if catalog.vectors is not None:
            unchanged = [row.key for row in stored if spool.reuses_stored and row.vector is None and not row.blank]
            if unchanged and None in sets.stored_texts(connection, catalog, unchanged).values():
                raise _stale(ref)
        after_batch(connection, catalog.id, [ids[row.key] for row in stored])
        written, done = written + len(ids), done + len(batch)
        size = catalog.entries + written
        doubled = size.bit_length() > catalog.entries.bit_length()
        if len(batch) >= _ANALYZE_FROM_ROWS or (doubled and size >= _ANALYZE_FROM_ROWS):
            tasks.analyze_grown_tables(connection, ref.address)
        progress("writing", done, total)
    return written


def _defers_vectors(ref: Reference[Any], catalog: Catalog, spool: Spool) -> bool:
    """Whether there are so many that building a new HNSW index after the commit is quicker than growing one."""
    rows = spool.count().vectors
    # A few entries with many pieces may have filled the index, so their number alone does not tell.
    if catalog.vectors and catalog.vectors.table_name and (rows + spool.pieces) * _INSERT_COST < sets.INDEX_FROM_ROWS:
        return False
    return ref.provider.commits and rows * _INSERT_COST > catalog.entries + rows


def _stale(ref: Reference[Any]) -> StaleCatalog:
    return StaleCatalog(f"The embedder of {ref.label} kept changing during this add. Run it again.")
