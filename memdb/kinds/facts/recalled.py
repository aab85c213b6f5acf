"""How facts are recalled: the pinned ones always, those that share an entity with a hit, and past ones if asked."""

from datetime import UTC, datetime
from typing import Any

from memdb.engine.recalled import Memory, Question, Recalled, Tier, Wanted, day_in
from memdb.engine.search.candidates import Candidate, Result
from memdb.engine.search.signals import Ranking, Signal
from memdb.engine.search.stage import BEST, Output, Stage
from memdb.kinds.facts.identity import sameness, with_topic
from memdb.records import Fact

_PINNED = Ranking(Stage.read(__file__, "pinned"), ((Signal("pinned", 1, "1"),),))
_WITH_OTHERS = Output(
    (BEST, Stage.read(__file__, "hop")),
    about_hit="to_json(c.leaders)",
    about_search="memdb.past_facts_beside(:collection::bigint, array(select entry_id from best), :other_past::int)",
)
# The best `leaders` hits each bring up to `followers` facts for each of their entities. An entity of more than `common`
# facts, such as the user's own name, says too little about a fact to bring any.
_HOP = {"leaders": 10, "followers": 5, "common": 25}
# Past facts have no index of their words. Besides those of the facts that were found, this many are compared.
_OTHER_PAST = 100
_UNQUOTED = "some of this"
_TIMES = ("created_at", "replaced_at", "expires_at")


class RecalledFacts(Recalled):
    def __init__(self) -> None:
        super().__init__("Facts", dated=True)

    def wanted(self, question: Question, known: Any) -> list[Wanted]:
        searched = Wanted(_WITH_OTHERS, _HOP | {"other_past": _OTHER_PAST if _shows_past(question) else 0})
        return [Wanted(tier=Tier.PINNED, listing=_PINNED), searched]

    def memories(self, question: Question, known: Any, result: Result) -> list[Memory]:
        current = {candidate.entry_id: self.memory(candidate) for candidate in result.candidates}
        past = []
        for fields in result.about or []:
            heir = current.get(fields.pop("heir"))
            times = {time: fields[time] and datetime.fromisoformat(fields[time]).replace(tzinfo=UTC) for time in _TIMES}
            fact = Fact.model_validate(fields | times)
            if heir and sameness(heir.candidate.record.text) != sameness(fact.text):
                # The caller's filter may be there to hide this fact, so with one the note does not quote it.
                heir.outdates |= {(key, _UNQUOTED if question.where else fact.text) for key in fact.sources}
            if _shows_past(question):
                past.append(_past_memory(fact, heir, question))
        return [*current.values(), *past]

    def memory(self, candidate: Candidate[Any]) -> Memory:
        return Memory(candidate, candidate.text, follows=list(candidate.about or []))


def _shows_past(question: Question) -> bool:
    """A filter cannot be applied to past facts, so with one they stay out."""
    return question.about_past and not question.where and not question.only_periods


def _past_memory(fact: Fact, heir: Memory | None, question: Question) -> Memory:
    assert fact.replaced_at is not None
    text = with_topic(fact.text, fact.topic)
    # It is no entry. The number only tells it from the others.
    candidate = Candidate(-abs(hash((fact.key, fact.created_at))), fact, text)
    lead = f"(past, until {day_in(question.zone, fact.replaced_at)}) "
    return Memory(candidate, text, lead, follows=[heir.candidate.entry_id] if heir else [])
