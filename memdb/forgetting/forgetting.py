"""`forget`: check what is named, lock, trace, and remove, in one transaction."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine import values
from memdb.engine.catalog import Address, Scope, lock_collection, read_catalogs
from memdb.errors import InvalidInputError
from memdb.forgetting.removing import Task, remove
from memdb.forgetting.tracing import FACTS, MESSAGES, Ids, Named, trace
from memdb.kinds import parse_label
from memdb.recall.recalling import Recall, RecallHit
from memdb.records import Fact

Forgettable = RecallHit | Iterable[RecallHit | tuple[str, str | UUID]]
# A collection's label, and a key.
Pair = tuple[str, str]


def forget(provider: Provider, scope: Scope, hits: Forgettable, dry_run: bool) -> list[Pair]:
    if not isinstance(dry_run, bool):
        raise values.wrong_type("dry_run", "True or False", dry_run)
    by_scope: dict[Scope, list[Named]] = {}
    for item in _items(hits):
        named = _named(item, scope)
        by_scope.setdefault(named.address.scope, []).append(named)

    def run(connection: Connection) -> tuple[list[Named], list[Task]]:
        gone, tasks = [], []
        for each, named in sorted(by_scope.items()):
            ids = _ids(connection, each) if dry_run else _locked_ids(connection, each, named)
            traced = trace(connection, ids, named)
            gone += [record for record, live in traced.going.items() if live]
            if traced.going and not dry_run:
                tasks += remove(connection, ids, traced)
        return gone, tasks

    if not by_scope:
        return []
    gone, tasks = provider.read(run, primary=True) if dry_run else provider.write(run, scope)
    for task in tasks:
        provider.after_commit(task)
    return list(dict.fromkeys((f"{each.address.kind}/{each.address.name}", each.key) for each in gone))


def _items(hits: object) -> Iterable[object]:
    if isinstance(hits, Recall):
        raise InvalidInputError(
            "forget takes hits, not a whole recall, which has every pinned fact. Choose from .hits."
        )
    if isinstance(hits, RecallHit):
        return [hits]
    if isinstance(hits, str | bytes | dict) or not isinstance(hits, Iterable):
        raise values.wrong_type("hits", "a list of recall's hits, or of pairs of a label and a key", hits)
    return hits


def _named(item: Any, scope: Scope) -> Named:
    if isinstance(item, RecallHit):
        address = item.collection._ref.address
        if address.scope[: len(scope)] != scope:
            raise InvalidInputError(
                f"A hit of {item.collection.label} is from outside this scope, so nothing was forgotten. "
                "Forget it through the handle of its own scope."
            )
        return Named(address, item.key, isinstance(item.item, Fact) and item.item.replaced_at is not None)
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise values.wrong_type("Each of hits", 'a hit of recall, or a pair such as ("facts/default", key)', item)
    collection, name = parse_label(item[0])
    return Named(Address(collection.kind.name, values.clean_key(name, "name"), scope), values.clean_key(item[1]))


def _ids(connection: Connection, scope: Scope) -> Ids:
    return {address: catalog.id for address, catalog in read_catalogs(connection, scope).items()}


def _locked_ids(connection: Connection, scope: Scope, named: list[Named]) -> Ids:
    """Whoever is writing what an LLM drew has then either committed it, or will find its sources gone."""
    touched = {each.address for each in named}
    if any(address.kind in {FACTS, MESSAGES} for address in touched):
        touched |= {address for address in _ids(connection, scope) if address.kind in {FACTS, MESSAGES}}
        # The first facts drawn from some messages create their collection, which is not listed until that commits.
        touched |= {Address(FACTS, address.name, scope) for address in touched if address.kind == MESSAGES}
    for address in sorted(touched, key=lambda address: (address.kind, address.name)):
        lock_collection(connection, address, exclusive=True)
    return _ids(connection, scope)
