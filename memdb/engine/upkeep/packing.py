"""When postings go from rows into blocks. engine/sql/27_packing.sql does the work."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from memdb.connections.bounds import Bounds, LockTimeoutError
from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Address, Catalog, lock_collection
from memdb.engine.upkeep.vector_index import lift_time_limits

# In a smaller collection most words occur once, and a block of one posting is larger than its row.
PACK_FROM_ROWS = 500
# An add is packed as it is written if it brings this share of the collection, since that rewrites all blocks.
_LOAD_SHARE = 1 / 8
# One step of packing reads 40,000 rows, so at this rate it keeps well ahead of the writers.
TOKENS_PER_STEP = 6000


def packs_at_once(catalog: Catalog, rows: int, *, alone: bool) -> bool:
    """Whether an add goes straight into blocks. `alone` says that it holds the collection's lock exclusively."""
    return (alone or catalog.created) and rows >= max(PACK_FROM_ROWS, _LOAD_SHARE * catalog.entries)


@contextmanager
def loading(connection: Connection, collection: int, size: int, bounds: Bounds) -> Iterator[None]:
    """Around an add that `packs_at_once`, whose texts have `size` bytes."""
    sql = "select memdb.begin_load(:collection::bigint, :size::bigint, :seconds::float8)"
    [(begun,)] = connection.rows(sql, collection=collection, size=size, seconds=float(bounds.statement_timeout))
    yield
    if begun:
        connection.rows("select 1 from memdb.end_load(:collection::bigint)", collection=collection)


def steps_after(size: int, tokens: int) -> int:
    """Chance decides the fraction, so that processes which each write one record share the work with no count kept."""
    return int(tokens / TOKENS_PER_STEP + random.SystemRandom().random()) if size >= PACK_FROM_ROWS else 0


@dataclass(frozen=True)
class Pack:
    """Pack the lexemes that are due, from a random one on and around the end, for at most so many steps."""

    address: Address
    steps: int

    def __call__(self, provider: Provider) -> None:
        after: str | None = None
        steps, wrapped = self.steps, False
        with suppress(LockTimeoutError):  # another writer has the collection to itself
            while steps:
                after = provider.write(partial(self._impatient_step, after))
                if after is not None:
                    steps -= 1
                elif wrapped:
                    return
                else:
                    after, wrapped = "", True

    def _impatient_step(self, after: str | None, connection: Connection) -> str | None:
        connection.rows("select set_config('lock_timeout', '100ms', true)")
        return _step(self.address, after, False, connection)


def pack_all(provider: Provider, address: Address) -> None:
    """In short transactions, while writers go on."""
    after: str | None = ""
    while after is not None:
        after = provider.write(partial(_step, address, after, True))


def give_back_disk(provider: Provider) -> None:
    """Only if the rows took more room than all blocks, since it locks the table for a moment, on replicas too."""

    def shrink(connection: Connection) -> None:
        if connection.rows("""select 1 where pg_total_relation_size('memdb.postings')
                              > greatest(2 ^ 20, pg_total_relation_size('memdb.posting_blocks'))"""):
            connection.rows("vacuum (skip_locked) memdb.postings")
            connection.rows("select 1 from memdb.shrink_postings_index()")

    provider.read(shrink, primary=True)


def _step(address: Address, after: str | None, all_rows: bool, connection: Connection) -> str | None:
    catalog = lock_collection(connection, address, exclusive=False)
    if catalog is None or catalog.entries < PACK_FROM_ROWS:
        return None
    lift_time_limits(connection)
    sql = "select memdb.pack_postings(:collection::bigint, :after::text, :all_rows::boolean)"
    through: str | None = connection.rows(sql, collection=catalog.id, after=after, all_rows=all_rows)[0][0]
    return through
