"""A forgotten record that came from an import leaves a hash of its key, so that the next import passes it over."""

from memdb.connections.connection import Connection
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.kind import text_hash
from memdb.kinds.facts.hooks import mark_extracted


def note_forgotten(connection: Connection, collection: int, keys: list[str]) -> None:
    mark_extracted(connection, collection, [_digest(key) for key in keys])


def forgotten_keys(connection: Connection, address: Address, keys: list[str]) -> set[str]:
    by_digest = {_digest(key): key for key in keys}
    sql = f"select digest from memdb.extracted where collection_id = {COLLECTION_ID} and digest = any (:all::text[])"
    return {by_digest[digest] for (digest,) in connection.rows(sql, **address.lookup, all=list(by_digest))}


def _digest(key: str) -> str:
    # A turn's digest is of a text that does not start with two NULs.
    return text_hash(f"\0\0{key}").hex()
