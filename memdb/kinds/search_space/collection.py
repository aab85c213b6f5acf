"""Nodes joined in a graph without cycles, which many workers can explore at once."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, TypeVar

from memdb.arguments import Keys, OnConflict, Progress, Where, no_progress
from memdb.collection import Collection
from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.connections.twins import twin
from memdb.engine import values
from memdb.engine.catalog import Catalog
from memdb.engine.filters import compile_filter
from memdb.engine.upkeep import tasks
from memdb.engine.writing import entries
from memdb.engine.writing.adding import store, write_spool
from memdb.engine.writing.changes import checked_changes
from memdb.engine.writing.selecting import change_selected
from memdb.engine.writing.spool import Spool
from memdb.engine.writing.validating import spooled
from memdb.errors import InvalidInputError, MemdbError
from memdb.kinds.search_space import claims, graph, mermaid, traversal
from memdb.kinds.search_space.claims import Claim
from memdb.kinds.search_space.kind import NODES
from memdb.records import Node

T = TypeVar("T")

_LINKS_AT_ONCE = 4000
_MAX_CLAIMS = 10_000
_MAX_ATTEMPTS = 1_000_000
_MAX_LEASE_SECONDS = 365 * 24 * 3600
# Autovacuum comes once a minute at best, and busy workers finish tens of thousands of claims in that time.
_CLAIMS_PER_SWEEP = 1000


class Nodes(Collection[Node]):
    """The states of a search, by key, found by instruction and content, and linked from parent to child."""

    kind = NODES

    def add(
        self,
        items: Node | str | Iterable[Node | str],
        *,
        parent: str | None = None,
        vectors: Iterable[Any] | None = None,
        on_conflict: OnConflict = "replace",
        ttl: timedelta | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Store nodes by key, and return how many were written. With `parent`, link it to each, skipped or not."""
        if parent is None:
            return super().add(items, vectors=vectors, on_conflict=on_conflict, ttl=ttl, progress=progress)
        key = values.clean_key(parent, "parent")
        with spooled(self.kind, items, vectors, on_conflict, ttl) as spool:

            def write(connection: Connection, catalog: Catalog) -> int:
                graph.node_ids(connection, catalog.id, [key])
                return self._add_children(connection, catalog, key, spool)

            return store(self._ref, spool, write, progress=progress or no_progress)

    def update(
        self,
        keys: Keys | None = None,
        *,
        where: Where | None = None,
        set: Mapping[str, Any] | None = None,
        increment: Mapping[str, float] | None = None,
    ) -> int:
        """Change fields other than the key and the searched text. Setting a node's status ends any claim on it."""
        changes = checked_changes(self.kind, set, increment)
        if changes.set.get("status") == "claimed":
            raise InvalidInputError('The status "claimed" cannot be set. Use claim(keys=[...]).')

        def change(connection: Connection, collection: int, ids: list[int]) -> int:
            if "status" in changes.set:
                claims.revoke(connection, collection, ids)
            return entries.update_entries(connection, self.kind, collection, ids, changes)

        return change_selected(self._ref, keys, where, change)

    def link(self, parent: str, child: str) -> None:
        """Add an edge, unless it is there. Raises `NotFoundError` for an unknown key, and `CycleError`."""
        parent, child = values.clean_key(parent, "parent"), values.clean_key(child, "child")
        self._write(lambda c, id_: graph.link(c, id_, parent, [child]), graph.unknown_node(parent))

    def unlink(self, parent: str, child: str) -> None:
        """Remove an edge, if it is there. Raises `NotFoundError` for an unknown key."""
        parent, child = values.clean_key(parent, "parent"), values.clean_key(child, "child")
        self._write(lambda c, id_: graph.unlink(c, id_, parent, child), graph.unknown_node(parent))

    def prune(self, key: str) -> int:
        """Remove the node and all that is reachable only through it, and return how many nodes that was."""
        key = values.clean_key(key)
        return self._write(lambda c, id_: graph.prune(c, id_, key), graph.unknown_node(key))

    def backpropagate(self, key: str, reward: float) -> None:
        """Add the reward to `value` and 1 to `visits`, once, on the node and on each of its ancestors."""
        key, reward = values.clean_key(key), values.clean_float(reward, "reward")
        self._write(
            lambda c, id_: graph.backpropagate(c, id_, graph.node_ids(c, id_, [key])[0], reward),
            graph.unknown_node(key),
        )

    def parents(self, key: str) -> list[Node]:
        """The node's parents, by key."""
        return self._read(traversal.neighbours, values.clean_key(key), down=False)

    def children(self, key: str) -> list[Node]:
        """The node's children, by key."""
        return self._read(traversal.neighbours, values.clean_key(key), down=True)

    def ancestors(self, key: str) -> list[Node]:
        """Every node that leads to this one, nearest first."""
        return self._read(traversal.reached, values.clean_key(key), down=False)

    def descendants(self, key: str) -> list[Node]:
        """Every node that this one leads to, nearest first."""
        return self._read(traversal.reached, values.clean_key(key), down=True)

    def roots(self) -> list[Node]:
        """The nodes without a parent, by key."""
        return self._read(traversal.ends, down=False)

    def leaves(self) -> list[Node]:
        """The nodes without a child, by key."""
        return self._read(traversal.ends, down=True)

    def path(self, source: str, target: str) -> list[Node] | None:
        """A shortest way down from `source` to `target`, both included, or None if there is none."""
        source, target = values.clean_key(source, "source"), values.clean_key(target, "target")
        return self._read(traversal.shortest_path, source, target) or None

    def topological_order(self) -> list[Node]:
        """Every node, parents first. Of the nodes that could come next, the lowest key does."""
        return [node for node, _ in self._read(traversal.whole_graph)]

    def best_child(self, key: str, exploration: float = 1.41, *, skip: Iterable[str] = ()) -> Node | None:
        """The child to try next by UCT, unvisited ones first, or None if there is none. The lowest key wins a tie.

        A child whose status is in `skip`, such as ["claimed", "dead end"], is passed over.
        """
        return self._read(traversal.best_child, values.clean_key(key), *_policy(exploration, skip))

    def select(self, root: str, exploration: float = 1.41, *, skip: Iterable[str] = ()) -> Node | None:
        """The leaf that `best_child` leads to, or None if every way down meets a status in `skip`."""
        return self._read(traversal.best_leaf, values.clean_key(root, "root"), *_policy(exploration, skip))

    def to_mermaid(self) -> str:
        """The whole graph as a Mermaid flowchart."""
        return mermaid.flowchart(self._read(traversal.whole_graph))

    def claim(
        self,
        n: int = 1,
        *,
        keys: Iterable[str] | None = None,
        where: Where | None = None,
        lease: float = 60.0,
        max_attempts: int | None = None,
    ) -> list[Claim]:
        """Hold up to `n` open nodes for `lease` seconds: the best, or the first of `keys` that are free.

        The best has the highest `priority`, or `value` if it has none. A node that has had `max_attempts` claims gets
        the status "given up" in place of another.
        It never waits, so `[]` means only that nothing is free now; `finished` says whether more may come.
        """
        values.clean_integer(n, "n", 0, _MAX_CLAIMS)
        lease = values.clean_float(lease, "lease")
        if not 0 < lease <= _MAX_LEASE_SECONDS:
            raise InvalidInputError(f"lease must be more than 0 and at most {_MAX_LEASE_SECONDS:,} seconds.")
        if max_attempts is not None:
            max_attempts = values.clean_integer(max_attempts, "max_attempts", 1, _MAX_ATTEMPTS)
        listed = values.clean_keys(keys)
        compiled = compile_filter(self.kind, where)
        return self._ref.provider.write(
            lambda connection: claims.take(connection, self._ref.address, n, lease, listed, compiled, max_attempts)
        )

    def complete(
        self, claim: Claim, *, children: Iterable[Node] = (), reward: float | None = None, status: str = "done"
    ) -> None:
        """Give the node its final status, add its children and backpropagate the reward, all or nothing.

        A child whose key is known is only linked. Raises `ClaimLostError` if the claim is not held any more.
        """
        _check_claim(claim)
        status = values.clean_text(status, "status")
        if status in ("open", "claimed"):
            raise InvalidInputError(
                f'complete closes a node, so its status cannot be "{status}". Use release or renew.'
            )
        if reward is not None:
            reward = values.clean_float(reward, "reward")

        def finish(connection: Connection, collection: int) -> None:
            node = claims.finish(connection, collection, claim, status)
            if reward is not None:
                graph.backpropagate(connection, collection, node, reward)

        with spooled(self.kind, children, on_conflict="skip") as spool:

            def expand(connection: Connection, catalog: Catalog) -> int:
                finish(connection, catalog.id)
                return self._add_children(connection, catalog, claim.node.key, spool)

            if spool.count().rows:
                store(self._ref, spool, expand)
            else:
                self._write(finish, claims.lost(claim))
        self._sweep_now_and_then(claim)

    def release(self, claim: Claim) -> None:
        """Give the node back, open. Raises `ClaimLostError` if the claim is not held any more."""
        _check_claim(claim)
        self._ref.provider.write(lambda connection: claims.set_lease(connection, self._ref.address, claim, None))
        self._sweep_now_and_then(claim)

    def renew(self, claim: Claim) -> None:
        """Start the claim's lease again from now. Raises `ClaimLostError` if the claim is not held any more."""
        _check_claim(claim)
        self._ref.provider.write(lambda connection: claims.set_lease(connection, self._ref.address, claim, claim.lease))

    def finished(self) -> bool:
        """Whether no node is open or claimed."""
        # A replica that lags could make the workers stop early.
        return not self._ref.provider.read(
            lambda connection: claims.any_open(connection, self._ref.address), primary=True
        )

    _aadd = twin(add)  # apart, or type checkers would give `aadd` the inherited signature, without `parent`
    aadd = _aadd
    alink = twin(link)
    aunlink = twin(unlink)
    aprune = twin(prune)
    abackpropagate = twin(backpropagate)
    aparents = twin(parents)
    achildren = twin(children)
    aancestors = twin(ancestors)
    adescendants = twin(descendants)
    aroots = twin(roots)
    aleaves = twin(leaves)
    apath = twin(path)
    atopological_order = twin(topological_order)
    abest_child = twin(best_child)
    aselect = twin(select)
    ato_mermaid = twin(to_mermaid)
    aclaim = twin(claim)
    acomplete = twin(complete)
    arelease = twin(release)
    arenew = twin(renew)
    afinished = twin(finished)

    def _sweep_now_and_then(self, ended: Claim) -> None:
        # Tokens are random, so about one claim in this many sweeps, with no counter shared between workers.
        if ended.token.int % _CLAIMS_PER_SWEEP == 0:
            self._ref.provider.after_commit(_sweep)
            # A search space grows by small adds, none of which runs ANALYZE by itself.
            self._ref.provider.after_commit(tasks.Analyze(self._ref.address))

    def _read(self, query: Callable[..., T], *arguments: object, **options: object) -> T:
        return self._ref.provider.read(lambda connection: query(connection, self._ref.address, *arguments, **options))

    def _write(self, change: Callable[[Connection, int], T], if_absent: MemdbError) -> T:
        """Run a change under the lock, giving it the collection's id."""

        def locked(connection: Connection) -> T:
            catalog = self._ref.lock(connection, exclusive=True)
            if catalog is None:
                raise if_absent
            return change(connection, catalog.id)

        return self._ref.provider.write(locked, self._ref.address.scope)

    def _add_children(self, connection: Connection, catalog: Catalog, parent: str, spool: Spool) -> int:
        written = write_spool(connection, catalog, self._ref, spool)
        for batch in spool.batches(itertools.repeat(_LINKS_AT_ONCE)):
            graph.link(connection, catalog.id, parent, [row.key for row in batch])
        return written


def _policy(exploration: float, skip: Iterable[str]) -> tuple[float, list[str]]:
    if isinstance(skip, str) or not isinstance(skip, Iterable):
        raise values.wrong_type("skip", 'a list of statuses, such as ["claimed", "dead end"]', skip)
    return values.clean_float(exploration, "exploration"), [values.clean_text(status, "skip") for status in skip]


def _check_claim(claim: object) -> None:
    if not isinstance(claim, Claim):
        raise values.wrong_type("claim", "one of the claims that claim() returned", claim)


def _sweep(provider: Provider) -> None:
    provider.read(claims.sweep, primary=True)
