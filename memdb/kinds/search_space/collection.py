"""Nodes joined in a graph without cycles, which many workers can explore at once."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from memdb.collection import Collection, OnConflict
from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.connections.twins import twin
from memdb.engine import values
from memdb.engine.catalog import Catalog
from memdb.engine.filters import Where, compile_filter
from memdb.engine.reference import Scope
from memdb.engine.vectors.choice import EmbedderChoice
from memdb.engine.writing import entries as writes
from memdb.engine.writing.adding import Addition, adding
from memdb.errors import InvalidInputError, MemdbError
from memdb.kinds.search_space import claims, graph, mermaid, traversal
from memdb.kinds.search_space.claims import Claim
from memdb.kinds.search_space.tables import NODES
from memdb.records import Node

T = TypeVar("T")

_MAX_CLAIMS = 10_000
_MAX_LEASE_SECONDS = 365 * 24 * 3600
# Autovacuum comes once a minute at best, and busy workers finish tens of thousands of claims in that time.
_CLAIMS_PER_SWEEP = 1000


class _OneWriter(Scope[Node]):
    """Writers take turns, which rules out cycles, lost updates and deadlocks among them.

    Little is lost: rewards meet at the root's row anyway, embedding is done before the turn, and claims need none.
    """

    def lock(self, connection: Connection, *, exclusive: bool) -> Catalog | None:
        return super().lock(connection, exclusive=True)


class Nodes(Collection[Node]):
    """The states of a search, by key, found by instruction and content, and linked from parent to child."""

    kind = NODES

    def __init__(self, provider: Provider, name: str, choice: EmbedderChoice, language: str | None) -> None:
        super().__init__(provider, name, choice, language)
        self._scope = _OneWriter(**vars(self._scope))

    def add(
        self,
        items: Iterable[Node],
        *,
        parent: str | None = None,
        vectors: Iterable[Any] | None = None,
        on_conflict: OnConflict = "replace",
    ) -> int:
        """Store nodes by key, and return how many were written. With `parent`, link it to each, skipped or not."""
        if parent is None:
            return super().add(items, vectors=vectors, on_conflict=on_conflict)
        key = values.clean_key(parent, "parent")
        with adding(self._scope, items, vectors, on_conflict) as addition:

            def write(connection: Connection, catalog: Catalog) -> int:
                graph.node_ids(connection, catalog.id, [key])
                return _add_children(connection, catalog, key, addition)

            return addition.commit(write)

    def update(self, keys: Iterable[str] | None = None, *, where: Where | None = None, set: Mapping[str, Any]) -> int:
        """Change fields other than the key and the searched text. Setting a node's status ends any claim on it."""
        self.kind.check_changes(set)
        if set.get("status") == "claimed":
            raise InvalidInputError('The status "claimed" cannot be set. Use claim(keys=[...]).')

        def change(connection: Connection, collection: int, ids: list[int]) -> int:
            if "status" in set:
                claims.revoke(connection, collection, ids)
            return writes.update_entries(connection, self.kind, collection, ids, set)

        return self._change(keys, where, change)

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

    def best_child(self, key: str, exploration: float = 1.41) -> Node | None:
        """The child to try next by UCT, unvisited ones first, or None for a leaf. The lowest key wins a tie."""
        return self._read(traversal.best_child, values.clean_key(key), values.clean_float(exploration, "exploration"))

    def to_mermaid(self) -> str:
        """The whole graph as a Mermaid flowchart."""
        return mermaid.flowchart(self._read(traversal.whole_graph))

    def claim(
        self, n: int = 1, *, keys: Iterable[str] | None = None, where: Where | None = None, lease: float = 60.0
    ) -> list[Claim]:
        """Hold up to `n` open nodes for `lease` seconds: those of highest value, or the first of `keys` that are free.

        It never waits, so `[]` means only that nothing is free now; `finished` says whether more may come.
        """
        values.clean_integer(n, "n", 0, _MAX_CLAIMS)
        lease = values.clean_float(lease, "lease")
        if not 0 < lease <= _MAX_LEASE_SECONDS:
            raise InvalidInputError(f"lease must be more than 0 and at most {_MAX_LEASE_SECONDS:,} seconds.")
        if isinstance(keys, str | bytes) or not isinstance(keys, Iterable | None):
            raise InvalidInputError(f"keys must be a list of keys, not one {type(keys).__name__}.")
        listed = None if keys is None else list(dict.fromkeys(map(values.clean_key, keys)))
        compiled = compile_filter(self.kind, where)
        return self._scope.provider.write(lambda c: claims.take(c, self.name, n, lease, listed, compiled))

    def complete(self, claim: Claim, *, children: Iterable[Node] = (), reward: float | None = None) -> None:
        """Mark the node done, add its children and backpropagate the reward, all or nothing.

        A child whose key is known is only linked. Raises `ClaimLostError` if the claim is not held any more.
        """
        _check_claim(claim)
        if reward is not None:
            reward = values.clean_float(reward, "reward")

        def finish(connection: Connection, collection: int) -> None:
            node = claims.finish(connection, collection, claim)
            if reward is not None:
                graph.backpropagate(connection, collection, node, reward)

        with adding(self._scope, children, on_conflict="skip") as addition:

            def expand(connection: Connection, catalog: Catalog) -> None:
                finish(connection, catalog.id)
                _add_children(connection, catalog, claim.node.key, addition)

            if addition.rows:
                addition.commit(expand)
            else:
                self._write(finish, claims.lost(claim))
        self._sweep_now_and_then(claim)

    def release(self, claim: Claim) -> None:
        """Give the node back, open. Raises `ClaimLostError` if the claim is not held any more."""
        _check_claim(claim)
        self._scope.provider.write(lambda connection: claims.set_lease(connection, self.name, claim, None))
        self._sweep_now_and_then(claim)

    def renew(self, claim: Claim) -> None:
        """Start the claim's lease again from now. Raises `ClaimLostError` if the claim is not held any more."""
        _check_claim(claim)
        self._scope.provider.write(lambda connection: claims.set_lease(connection, self.name, claim, claim.lease))

    def finished(self) -> bool:
        """Whether no node is open or claimed."""
        # A replica that lags would send the workers home early.
        return not self._scope.provider.read(lambda connection: claims.any_open(connection, self.name), primary=True)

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
    ato_mermaid = twin(to_mermaid)
    aclaim = twin(claim)
    acomplete = twin(complete)
    arelease = twin(release)
    arenew = twin(renew)
    afinished = twin(finished)

    def _sweep_now_and_then(self, ended: Claim) -> None:
        # Tokens are random, so workers share the sweeping without having to count together.
        if ended.token.int % _CLAIMS_PER_SWEEP == 0:
            self._scope.provider.after_commit(_sweep)

    def _read(self, query: Callable[..., T], *arguments: object, **options: object) -> T:
        return self._scope.provider.read(lambda connection: query(connection, self.name, *arguments, **options))

    def _write(self, change: Callable[[Connection, int], T], if_absent: MemdbError) -> T:
        """Run a change under the lock, giving it the collection's id."""

        def locked(connection: Connection) -> T:
            catalog = self._scope.lock(connection, exclusive=True)
            if catalog is None:
                raise if_absent
            return change(connection, catalog.id)

        return self._scope.provider.write(locked)


def _add_children(connection: Connection, catalog: Catalog, parent: str, addition: Addition[Node]) -> int:
    written = addition.write(connection, catalog)
    for keys in addition.key_batches():
        graph.link(connection, catalog.id, parent, keys)
    return written


def _check_claim(claim: object) -> None:
    if not isinstance(claim, Claim):
        raise values.wrong_type("claim", "one of the claims that claim() returned", claim)


def _sweep(provider: Provider) -> None:
    provider.read(claims.sweep, primary=True)
    # A search grows by adds that are each too small to ask for this.
    provider.write(writes.analyze_grown_tables)
