"""Checking an LLM's reply, and working out what it changes about the facts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator

from memdb.formats.llm_json import InvalidReplyError, read_reply
from memdb.kinds.facts.identity import folded_entity, lineage, sameness
from memdb.records import Fact, Message
from memdb.settings import MAX_KEY_CHARACTERS

_Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_KEY_CHARACTERS)]


class _Written(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        """Models often write null for a list that they have nothing to put in."""
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class _Statement(_Written):
    # A small model may copy the "..." of the prompt's form.
    text: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"[^.\s]")]
    topic: _Name | None = None
    pinned: bool = False
    entities: list[_Name] = Field(default_factory=list)
    # The last day on which it holds.
    until: date | None = None
    from_: list[int] = Field(default_factory=list, alias="from")

    @field_validator("until", mode="before")
    @classmethod
    def _as_day(cls, given: object) -> object:
        """Models also write a time after the day, and an empty text or the year 9999 for no end."""
        if isinstance(given, str):
            return None if not given or given.startswith("9999") else given[: len("2000-01-01")]
        return given


class _Replacement(_Statement):
    fact: int


class _Reply(_Written):
    add: list[_Statement] = Field(default_factory=list)
    replace: list[_Replacement] = Field(default_factory=list)
    retract: list[int] = Field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    """What a reply asks for."""

    added: list[Fact]
    # Pairs of a known fact and its replacement.
    replaced: list[tuple[Fact, Fact]]
    retracted: list[Fact]
    # The known facts that it names, repeats or displaces. It holds only while they are as the LLM saw them.
    affected: list[Fact]

    @property
    def stated(self) -> list[Fact]:
        return [*self.added, *(new for _, new in self.replaced)]


def plan_of(answer: str, messages: Sequence[Message], known: Sequence[Fact], now: datetime) -> Plan:
    """`now` dates what messages without a date say, so that a fact stored while the LLM answers is the newer.

    Its time zone is that of the dates in the answer.
    """
    reply = read_reply(answer, _Reply)
    named = [*(change.fact for change in reply.replace), *reply.retract]
    cited = [number for statement in (*reply.add, *reply.replace) for number in statement.from_]
    for what, numbers, shown in (("fact", named, known), ("message", cited, messages)):
        if unknown := [number for number in numbers if not 1 <= number <= len(shown)]:
            raise InvalidReplyError(f"it names {what} {unknown[0]}, and was shown {len(shown)}")
    if len(set(named)) < len(named):
        raise InvalidReplyError("it changes one fact twice")

    # A state that has passed already would only displace a fact that still holds.
    added = [fact for each in reply.add if ((fact := _fact(each, messages, now)).expires_at or now) >= now]
    replaced = [(known[change.fact - 1], _fact(change, messages, now)) for change in reply.replace]
    for old, new in replaced:
        # The LLM is not shown a known fact's entities, and often gives a replacement none.
        new.entities = new.entities or [name for name in old.entities if folded_entity(name) in new.text.casefold()]
        if old.topic is None:
            # It replaces the old one whatever their dates, since no topic's history decides between them.
            new.created_at = max(new.created_at or now, old.created_at or now)
        else:
            new.topic = old.topic
    stated = [*added, *(new for _, new in replaced)]
    changed = [known[number - 1] for number in named]
    _drop_shared_topics(stated, [fact for fact in known if fact not in changed])
    for old, new in replaced:
        new.topic = old.topic or new.topic
    texts, topics = {sameness(fact.text) for fact in stated}, {lineage(fact) for fact in stated}
    affected = [fact for fact in known if fact in changed or sameness(fact.text) in texts or lineage(fact) in topics]
    return Plan(added, replaced, [known[number - 1] for number in reply.retract], affected)


def _drop_shared_topics(stated: list[Fact], staying: list[Fact]) -> None:
    """A topic under which one reply states several facts has more than one value, so they are stored without it."""
    texts: defaultdict[str, set[str]] = defaultdict(set)
    for fact in stated:
        texts[lineage(fact)].add(sameness(fact.text))
    repeated = set().union(*texts.values())
    for fact in staying:
        texts[lineage(fact)] |= {sameness(fact.text)} & repeated
    for fact in stated:
        if len(texts[lineage(fact)]) > 1:
            fact.topic = None


def _fact(statement: _Statement, messages: Sequence[Message], now: datetime) -> Fact:
    sources = [messages[number - 1] for number in dict.fromkeys(statement.from_)] or messages
    entities: dict[str, str] = {}
    for name in filter(None, statement.entities):
        entities.setdefault(folded_entity(name), name)
    return Fact(
        text=statement.text,
        topic=statement.topic or None,
        pinned=statement.pinned,
        entities=list(entities.values()),
        sources=list(dict.fromkeys(message.key for message in sources if message.key)),
        created_at=min(now, max(message.created_at or now for message in sources)),
        expires_at=datetime.combine(statement.until, time.max, now.tzinfo) if statement.until else None,
    )
