"""Leases on a search space's open nodes. Only `finish` and `revoke` need the collection's lock."""

from dataclasses import dataclass
from uuid import UUID

from memdb.connections.connection import Connection
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.filters import Filter
from memdb.errors import ClaimLostError
from memdb.kinds.search_space.kind import NODES
from memdb.records import Node


@dataclass(frozen=True)
class Claim:
    """One worker's hold on a node, for `lease` seconds from the claim or its last renewal.

    `attempt` counts the claims on the node since it was opened, this one included.
    """

    node: Node
    token: UUID
    lease: float
    attempt: int = 1


def lost(claim: Claim) -> ClaimLostError:
    return ClaimLostError(
        f"The claim on {claim.node.key!r} is not held: it was completed or released, another worker took the node "
        "when the lease ended, or the node was closed or removed. Nothing was changed; claim another node."
    )


def take(
    connection: Connection,
    address: Address,
    most: int,
    lease: float,
    keys: list[str] | None,
    where: Filter | None,
    max_attempts: int | None,
) -> list[Claim]:
    passes = where and (
        "exists (select from (select * from memdb.entries where (collection_id, id) = (f.collection_id, f.entry_id) "
        f"offset 0) e {NODES.join} where {where.condition.replace(':arguments::jsonb', '$1')} offset 0)"
    )
    rows = connection.rows(
        f"""select node, claim::text, collection, attempt from (select {COLLECTION_ID} collection offset 0) c,
              memdb.claim_nodes(collection, :most::int, :lease::float8, :keys::text[], :passes::text,
                                :arguments::jsonb, :max_attempts::int)""",
        **address.lookup,
        most=most,
        lease=lease,
        keys=keys,
        passes=passes,
        arguments=where and where.arguments,
        max_attempts=max_attempts,
    )
    if not rows:
        return []
    # A statement of its own, because a node may be newer than the snapshot of the one above.
    sql = "select * from memdb.node_rows(:collection::bigint, :ids::bigint[]) order by place"
    nodes = connection.rows(sql, collection=rows[0][2], ids=[row[0] for row in rows])
    return [Claim(NODES.to_record(node), UUID(row[1]), lease, row[3]) for node, row in zip(nodes, rows, strict=True)]


def set_lease(connection: Connection, address: Address, claim: Claim, lease: float | None) -> None:
    """Extend the lease or, with None, give the claim up."""
    [(node,)] = connection.rows(
        f"select memdb.set_lease({COLLECTION_ID}, :key::text, :token::text::uuid, :lease::float8)",
        **address.lookup,
        key=claim.node.key,
        token=str(claim.token),
        lease=lease,
    )
    if node is None:
        raise lost(claim)


def finish(connection: Connection, collection: int, claim: Claim, status: str) -> int:
    """Give the claim's node its final status, and return its id."""
    [(node,)] = connection.rows(
        "select memdb.close_node(:collection::bigint, :key::text, :token::text::uuid, :status::text)",
        status=status,
        collection=collection,
        key=claim.node.key,
        token=str(claim.token),
    )
    if node is None:
        raise lost(claim)
    return int(node)


def revoke(connection: Connection, collection: int, ids: list[int]) -> None:
    """End any claims on these nodes."""
    connection.rows(
        """update memdb.frontier set token = null, leased_until = null
           where collection_id = :collection::bigint and entry_id = any (:ids::bigint[]) and token is not null""",
        collection=collection,
        ids=ids,
    )


def any_open(connection: Connection, address: Address) -> bool:
    return bool(connection.rows(f"select memdb.has_open_nodes({COLLECTION_ID})", **address.lookup)[0][0])


def sweep(connection: Connection) -> None:
    """Remove the index entries of finished claims, which every claim must otherwise step over. Not in a transaction."""
    connection.rows("vacuum (skip_locked) memdb.frontier")
