"""Hiding the records that have expired, and deleting them."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Address, Catalog, Scope, list_addresses, lock_collection
from memdb.engine.upkeep import keyword_index, tasks
from memdb.errors import ConflictError, InvalidInputError

# A write deletes this many expired records afterwards, or as many as it wrote, so that sweeping keeps up with adding.
_SWEPT_BY_A_WRITE = 100
_SWEEP_BATCH = 2000
_LONGEST_TTL = timedelta(days=365_000)


def clean_ttl(ttl: object) -> float:
    """A time to live, in seconds."""
    if not isinstance(ttl, timedelta) or not timedelta(0) < ttl <= _LONGEST_TTL:
        raise InvalidInputError(f"ttl must be a timedelta above 0 and up to 1,000 years, not {ttl!r:.60}.")
    return ttl.total_seconds()


def expire_entries(connection: Connection, collection: int, ids: list[int], ttl: float) -> int:
    """Make locked entries expire `ttl` seconds from now. Their `updated_at` stays."""
    connection.rows(
        """update memdb.entries set expires_at = statement_timestamp() + :ttl::float8 * interval '1 second'
           where collection_id = :collection::bigint and id = any (:ids::bigint[])""",
        collection=collection,
        ids=ids,
        ttl=ttl,
    )
    return len(ids)


def forget_expired_keys(connection: Connection, catalog: Catalog, keys: list[str]) -> None:
    """Delete those of these records that have expired, so that the write which follows finds their keys free."""
    if catalog.has_expired:
        chosen = "key = any (:keys::text[]) and expires_at <= statement_timestamp() order by key for update"
        _delete(connection, catalog.id, chosen, keys=keys)


@dataclass(frozen=True)
class Sweep:
    """Deletes some of a collection's expired records, in a transaction or a savepoint of its own."""

    address: Address
    most: int
    # Whether to wait for a record that another transaction holds, and not pass over it.
    wait: bool = False

    def __call__(self, provider: Provider) -> None:
        self.run(provider)

    def run(self, provider: Provider) -> int:
        """Returns how many were deleted."""

        def sweep(connection: Connection) -> int:
            if (catalog := lock_collection(connection, self.address, exclusive=False)) is None:
                return 0
            # The time is tested again once the row is locked, since its expiry may just have been put off.
            chosen = f"""id = any (array(select entry_id from memdb.expired where collection_id = :collection::bigint
                                         limit :most::int)) and expires_at <= statement_timestamp()
                         order by key || '' for update {"" if self.wait else "skip locked"}"""
            return _delete(connection, catalog.id, chosen, most=self.most)

        return provider.write(sweep, self.address.scope)


def sweep_after_write(provider: Provider, address: Address, catalog: Catalog, written: int) -> None:
    if not catalog.has_expired:
        return
    sweep = Sweep(address, max(_SWEPT_BY_A_WRITE, min(written, _SWEEP_BATCH)))
    if provider.commits:
        provider.after_commit(sweep)
        return
    # memdb never sees the caller's commit, so it sweeps inside that transaction. Under an old snapshot another writer
    # may have been first, which costs only the sweep's savepoint.
    with suppress(ConflictError):
        sweep(provider)


def sweep_scope(provider: Provider, scope: Scope) -> int:
    """Delete every expired record in a scope and below it. Returns how many there were."""
    swept = 0
    for address in provider.read(lambda c: list_addresses(c, scope, expired_only=True), primary=True):
        while batch := Sweep(address, _SWEEP_BATCH, wait=True).run(provider):
            swept += batch
        provider.write(partial(_forget_words, address))
    purge = """select 1 from memdb.purge_idle_vectors(memdb.collections_in(:scope::text[], true)),
                 memdb.forget_old_erasures()"""
    provider.write(lambda connection: connection.rows(purge, scope=list(scope)))
    provider.after_commit(tasks.drop_retired_tables)
    return swept


def _forget_words(address: Address, connection: Connection) -> None:
    """Remove the words of deleted records that a writer had to leave, because another held their rows."""
    catalog = lock_collection(connection, address, exclusive=False)
    if catalog and connection.rows("select 1 where memdb.has_unmerged(:collection::bigint)", collection=catalog.id):
        keyword_index.merge_counts(connection, catalog.id)


def _delete(connection: Connection, collection: int, chosen: str, **parameters: object) -> int:
    [(deleted, lexemes)] = connection.rows(
        f"""with gone as (
              delete from memdb.entries where collection_id = :collection::bigint and id = any (array(
                select id from memdb.entries where collection_id = :collection::bigint and {chosen}))
              returning lexemes)
            select count(*), array(select distinct unnest(tsvector_to_array(lexemes)) from gone) from gone""",
        collection=collection,
        **parameters,
    )
    if lexemes:
        # BM25's statistics would keep a word whose several rows add up to zero.
        sql = "select 1 from memdb.merge_counts(:collection::bigint, :lexemes::text[])"
        connection.rows(sql, collection=collection, lexemes=lexemes)
    return int(deleted)
