"""Following sources from the records that were named to all that go with them. Nothing here writes."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID

from memdb.connections.connection import Connection
from memdb.engine.catalog import Address
from memdb.engine.kind import LIVE
from memdb.kinds.experiences.lessons import SOURCES

FACTS, MESSAGES, EXPERIENCES = "facts", "messages", "experiences"
# The ids of one scope's collections.
Ids = dict[Address, int]


class Named(NamedTuple):
    address: Address
    key: str
    # Whether it is a past fact, whose key a current one may have too.
    past: bool = False


class Derived(NamedTuple):
    """A fact, a past fact or a lesson."""

    named: Named
    sources: tuple[str, ...]
    live: bool
    # A fact's lineage and sameness.
    lineage: str = ""
    sameness: str = ""


@dataclass
class Traced:
    # What goes, in the order in which it was reached, and whether each could still be read: it may have expired.
    going: dict[Named, bool] = field(default_factory=dict)
    # For each collection of facts or lessons, the keys that those which stay must no longer list as sources.
    lost_sources: defaultdict[Address, set[str]] = field(default_factory=lambda: defaultdict(set))


def trace(connection: Connection, ids: Ids, named: Iterable[Named]) -> Traced:
    traced = Traced()
    by_address: defaultdict[Address, list[Named]] = defaultdict(list)
    for each in named:
        if each.address in ids:
            by_address[each.address].append(each)
    for address, listed in by_address.items():
        stored = _stored(connection, ids[address], [each.key for each in listed if not each.past])
        traced.going |= {Named(address, key): live for key, live in stored.items()}
        if address.kind == FACTS:
            _follow_facts(connection, ids, address, listed, traced)
    # One that has expired counts as pruned, which takes nothing along.
    gone = [each for each, live in traced.going.items() if live]
    for address in ids:
        if address.kind == FACTS:
            keys = _cited_messages(connection, ids, address, [each for each in gone if each.address.kind == MESSAGES])
            _take_along(_facts_citing(connection, address, ids[address], keys), keys, traced)
        elif address.kind == EXPERIENCES:
            keys = {each.key for each in gone if each.address == address}
            _take_along(_lessons_citing(connection, address, ids[address], keys), keys, traced)
    return traced


def _follow_facts(connection: Connection, ids: Ids, address: Address, listed: list[Named], traced: Traced) -> None:
    """Add the past facts that are named, and the messages behind every named fact and its history."""
    keys = [each.key for each in listed]
    found = _facts(connection, address, ids[address], "key = any (:keys::text[])", keys)
    current = {fact.named.key: fact for fact in found if not fact.named.past}
    whole = {current[each.key].lineage for each in listed if not each.past and each.key in current}
    past_keys = {each.key for each in listed if each.past or each.key not in current}
    # A topic may have come back to the same value, and each such period says the same thing.
    versions = {(fact.lineage, fact.sameness) for fact in found if fact.named.past and fact.named.key in past_keys}
    lineages = [*whole, *(lineage for lineage, _ in versions)]
    sources: dict[str, None] = {}
    for fact in _facts(connection, address, ids[address], "lineage = any (:keys::text[])", lineages):
        if fact.lineage in whole:
            sources |= dict.fromkeys(fact.sources)
        elif fact.named.past and (fact.lineage, fact.sameness) in versions:
            sources |= dict.fromkeys(fact.sources)
            traced.going[fact.named] = fact.live
    traced.going |= _messages_meant(connection, ids, address, list(sources))


def _take_along(citing: list[Derived], lost: set[str], traced: Traced) -> None:
    """These take their history, but not its messages: those were not asked about, and would take yet more along."""
    orphans = [each for each in citing if lost.issuperset(each.sources)]
    histories = {each.lineage for each in citing if not each.named.past and each.named in traced.going}
    histories |= {each.lineage for each in orphans if not each.named.past and each.live}
    traced.going |= {each.named: each.live for each in orphans if not (each.named.past and each.lineage in histories)}
    if citing:
        traced.lost_sources[citing[0].named.address] |= lost


def _cited_messages(connection: Connection, ids: Ids, facts: Address, messages: list[Named]) -> set[str]:
    """The keys by which this collection of facts would cite these messages."""
    meant = _messages_meant(connection, ids, facts, [each.key for each in messages])
    return {each.key for each in messages if each in meant}


def _messages_meant(connection: Connection, ids: Ids, facts: Address, keys: list[str]) -> dict[Named, bool]:
    """A source names no collection. It is in the messages of the same name or, if those lack it, in the others."""
    own = Address(MESSAGES, facts.name, facts.scope)
    found = _stored(connection, ids[own], keys) if own in ids else {}
    meant = {Named(own, key): live for key, live in found.items()}
    for other in (address for address in ids if address.kind == MESSAGES and address != own):
        # Where both have a counterpart of their own name, a key such as "1" in the other is a different message.
        apart = own in ids and Address(FACTS, other.name, other.scope) in ids
        wanted = [key for key in keys if key not in found and (not apart or _is_uuid(key))]
        meant |= {Named(other, key): live for key, live in _stored(connection, ids[other], wanted).items()}
    return meant


def _is_uuid(key: str) -> bool:
    try:
        return bool(UUID(key))
    except ValueError:
        return False


def _stored(connection: Connection, collection: int, keys: list[str]) -> dict[str, bool]:
    """Those of the keys that have an entry, in order, and whether it has not expired."""
    sql = f"""select key, {LIVE} from memdb.entries e
              where collection_id = :collection::bigint and key = any (:keys::text[])"""
    found = {row[0]: row[1] for row in connection.rows(sql, collection=collection, keys=keys)} if keys else {}
    return {key: found[key] for key in keys if key in found}


def _facts_citing(connection: Connection, address: Address, collection: int, keys: set[str]) -> list[Derived]:
    return _facts(connection, address, collection, "jsonb_exists_any(sources::jsonb, :keys::text[])", list(keys))


def _facts(connection: Connection, address: Address, collection: int, test: str, keys: list[str]) -> list[Derived]:
    """The current and past facts that pass `test`, which is SQL over their columns and `:keys`."""
    if not keys:
        return []
    rows = connection.rows(
        f"""select key, past, sources::text, {LIVE}, lineage, sameness from (
              select e.key, false past, k.sources, e.expires_at, k.lineage, k.sameness
              from memdb.facts k join memdb.entries e on (e.collection_id, e.id) = (k.collection_id, k.entry_id)
              where k.collection_id = :collection::bigint
              union all
              select key collate "C", true, sources, expires_at, lineage, sameness
              from memdb.past_facts where collection_id = :collection::bigint) e
            where {test} order by past, key""",
        collection=collection,
        keys=keys,
    )
    return [Derived(Named(address, key, past), tuple(json.loads(cited)), *rest) for key, past, cited, *rest in rows]


def _lessons_citing(connection: Connection, address: Address, collection: int, keys: set[str]) -> list[Derived]:
    if not keys:
        return []
    rows = connection.rows(
        f"""select key, array(select jsonb_array_elements_text(metadata -> '{SOURCES}')), {LIVE}
            from memdb.experiences k, lateral (
              select * from memdb.entries where (collection_id, id) = (k.collection_id, k.entry_id) offset 0) e
            where k.collection_id = :collection::bigint and k.exp_type = 'insight'
            and jsonb_typeof(metadata -> '{SOURCES}') = 'array'
            and jsonb_exists_any(metadata -> '{SOURCES}', :keys::text[]) order by key""",
        collection=collection,
        keys=list(keys),
    )
    return [Derived(Named(address, key), tuple(sources), live) for key, sources, live in rows]
