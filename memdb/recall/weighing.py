"""Making one list, strongest first, of what all the searches found."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from memdb.collection import Collection
from memdb.engine.catalog import Scope
from memdb.engine.recalled import Memory, Question, Tier
from memdb.engine.search.candidates import Result
from memdb.engine.search.excerpts import best_piece
from memdb.engine.vectors.pieces import Span
from memdb.recall.gathering import Planned
from memdb.recall.relatedness import Verdict, judge
from memdb.records import Record

# The share of a hit's strength that goes to what was only added beside it.
_BESIDE = 0.8
# The strength of the best of a listing, as of a good match.
_LISTED = 0.5
# Of the copies of a text, the newest is printed, unless it has less than this share of the best one's strength.
_AS_GOOD = 0.8


@dataclass(eq=False)
class Weighed:
    """A memory, and what has become of it."""

    collection: Collection[Any]
    memory: Memory
    tier: Tier
    strength: float
    related: bool
    # Why it is in the text, or is not.
    reason: str
    # What the search that found it looked for.
    query: str
    terms: dict[str, float]
    needs: list["Weighed"] = field(default_factory=list)
    wants: list["Weighed"] = field(default_factory=list)
    # What it says that is no longer true.
    outdated: str = ""
    repeats: bool = False

    @cached_property
    def key(self) -> str:
        return str(self.collection.kind.key_of(self.memory.candidate.record))

    @property
    def time(self) -> datetime | None:
        """None for a record of the caller's own model, which has no time of the store's."""
        record = self.memory.candidate.record
        return record.created_at if isinstance(record, Record) else None

    @property
    def seconds(self) -> float:
        return self.time.timestamp() if self.time else 0

    @property
    def order(self) -> tuple[float, int]:
        """Tells apart those of one time."""
        return self.memory.place.order if self.memory.place else (0, self.memory.candidate.entry_id)

    @cached_property
    def piece(self) -> Span:
        """Where `memory.text` matches best."""
        searched, text = self.memory.candidate.text, self.memory.text
        piece = searched[slice(*best_piece(searched, self.memory.candidate.piece, self.query, self.terms))]
        if (start := text.find(piece)) < 0:
            return best_piece(text, None, self.query, self.terms)
        return start, start + len(piece)


def weigh(answered: Iterable[tuple[Planned, Result]], question: Question, floor: float | None) -> list[Weighed]:
    """In the order in which they may take room. `floor` replaces the judgement of what is related."""
    best: dict[tuple[Collection[Any], int], Weighed] = {}
    for plan, result in answered:
        for each in _of_one_search(plan, result, question, floor):
            identity = each.collection, each.memory.candidate.entry_id
            best[identity] = _merged(best[identity], each) if identity in best else each
    for each in best.values():
        each.needs = [best[each.collection, entry_id] for entry_id in each.memory.needs]
        each.wants = [best[each.collection, entry_id] for entry_id in each.memory.wants]
    _mark_outdated(list(best.values()))
    _mark_repeats(sorted((each for each in best.values() if each.related), key=_precedence))
    _lift_leaders([each for each in best.values() if each.related])
    return sorted(best.values(), key=_precedence)


def _of_one_search(plan: Planned, result: Result, question: Question, floor: float | None) -> list[Weighed]:
    collection, query = plan.source.collection, plan.search.query.request.text
    memories = collection.kind.recalled.memories(question, plan.source.known, result)
    if plan.weight is not None:
        verdicts = judge(plan.search, [memory.candidate for memory in memories], floor)
    elif plan.tier is Tier.PINNED:
        verdicts = [Verdict(True, 0, "it is pinned") for _ in memories]
    else:
        verdicts = [Verdict(True, _LISTED * m.candidate.score, "it is of the time that is named") for m in memories]
    own = {memory.candidate.entry_id: verdict for memory, verdict in zip(memories, verdicts, strict=True)}
    weighed = []
    for memory, (related, strength, reason) in zip(memories, verdicts, strict=True):
        if led := [own[entry_id].strength for entry_id in memory.follows if own[entry_id].related]:
            strength = strength if memory.candidate.signals else max(strength, _BESIDE * max(led))
            related, reason = True, reason if related else "it follows from a hit that is related"
        if memory.barred:
            related, reason = False, memory.barred
        strength *= memory.merit * (plan.weight or 1)
        weighed.append(Weighed(collection, memory, plan.tier, strength, related, reason, query, result.terms))
    return weighed


def _merged(one: Weighed, other: Weighed) -> Weighed:
    """Two searches found the same record."""
    worse, better = sorted((one, other), key=lambda each: (each.related, each.strength))
    if worse.tier < better.tier:
        better.tier, better.related, better.reason = worse.tier, worse.related, worse.reason
    better.memory.needs = list(dict.fromkeys(better.memory.needs + worse.memory.needs))
    better.memory.wants = list(dict.fromkeys(better.memory.wants + worse.memory.wants))
    better.memory.outdates |= worse.memory.outdates
    return better


def _mark_outdated(weighed: list[Weighed]) -> None:
    """A key is unique only in its collection. If several of a scope hold it, it means the one of the same name."""
    notes: dict[Weighed, set[str]] = {}
    holders: dict[tuple[Scope, str], list[Weighed]] = {}
    for each in weighed:
        if each.memory.place:
            holders.setdefault((each.collection._ref.address.scope, each.key), []).append(each)
    for each in weighed:
        address = each.collection._ref.address
        for key, text in each.memory.outdates:
            found = holders.get((address.scope, key), [])
            for source in [one for one in found if one.collection._ref.address.name == address.name] or found:
                notes.setdefault(source, set()).add(text)
    for source, texts in notes.items():
        source.outdated = "; ".join(sorted(texts))


def _mark_repeats(related: list[Weighed]) -> None:
    copies: dict[Hashable, list[Weighed]] = {}
    for each in related:
        memory = each.memory
        words = " ".join(f"{memory.lead}{memory.text}{memory.rest}".casefold().split()).rstrip(".!")
        copies.setdefault((each.collection, words, memory.context), []).append(each)
    for same in copies.values():
        if len(same) > 1:
            first = same[0]
            as_good = (each for each in same if each.tier == first.tier and each.strength >= _AS_GOOD * first.strength)
            newest = max(as_good, key=lambda each: (each.seconds, each.order), default=first)
            newest.strength = first.strength
            for each in same:
                if each is not newest:
                    each.related, each.repeats, each.reason = False, True, "it repeats another hit"


def _lift_leaders(related: list[Weighed]) -> None:
    """Those that lead keep their order, with the weakest just above the best other hit of their collection."""
    for collection in {each.collection for each in related if each.memory.leads}:
        own = [each for each in related if each.collection is collection]
        leaders = [each for each in own if each.memory.leads]
        others = max((each.strength for each in own if not each.memory.leads), default=0)
        lift = max(0, others + 1e-6 - min(each.strength for each in leaders))
        for each in leaders:
            each.strength += lift


def _precedence(each: Weighed) -> tuple[Tier, float, float]:
    return each.tier, -each.strength, -each.seconds
