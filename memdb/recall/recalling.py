"""`recall`, and what it returns."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC
from types import EllipsisType
from typing import Any

from pydantic import ConfigDict, Field

from memdb.collection import Collection
from memdb.connections.twins import offload
from memdb.engine import values
from memdb.engine.recalled import Question
from memdb.engine.search.query import QueryVectors
from memdb.errors import NotFoundError
from memdb.recall import tokens
from memdb.recall.choosing import choose
from memdb.recall.gathering import Sources, gather
from memdb.recall.weighing import Weighed, weigh
from memdb.recall.writing import line_of, text_of
from memdb.records import Hit
from memdb.settings import MAX_K

# Each collection is asked for enough hits to fill the budget with short ones, and for at least the second number.
_TOKENS_OF_A_SHORT_HIT, _FEWEST_HITS = 25, 30
# When repeats have crowded other texts out of a search's hits, it is made again for this many times as many.
_DEEPER = 6
# The characters of a hit that `explain` shows.
_EXPLAINED = 100


class RecallHit(Hit[Any]):
    """A hit with where it is from. Its `score` ranks it among the hits of all collections."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    key: str
    # The record as the recalled text has it, without the date.
    text: str
    # Why it is in the text, or was left out.
    reason: str = ""
    collection: Collection[Any] = Field(exclude=True)


@dataclass(frozen=True)
class Recall:
    """`text` is for a prompt, and is empty if nothing is related. `hits` are the records in it, best first."""

    text: str
    hits: list[RecallHit]
    _left_out: list[Weighed] = field(default_factory=list, repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return bool(self.hits)

    def feedback(self, *, helped: bool) -> None:
        """Count a use of each hit. One that has been deleted or replaced since is passed over."""
        if not isinstance(helped, bool):
            raise values.wrong_type("helped", "True or False", helped)
        for collection in dict.fromkeys(hit.collection for hit in self.hits):
            keys = [hit.key for hit in self.hits if hit.collection is collection]
            try:
                collection.feedback(keys, helped=helped)
            except NotFoundError:
                for key in keys:
                    with suppress(NotFoundError):
                        collection.feedback(key, helped=helped)

    async def afeedback(self, *, helped: bool) -> None:
        """`feedback`, for async code."""
        if self.hits:
            await offload(self.hits[0].collection._provider, lambda: self.feedback(helped=helped))

    @property
    def left_out(self) -> list[RecallHit]:
        """The other candidates, best first, each with its `reason`."""
        return [_hit(each, line_of(each, each.memory.room, UTC).text) for each in self._left_out]

    def explain(self) -> str:
        """For a person: each candidate's signals, and why it is in the text or was left out."""
        sections = {"In the text": self.hits, "Left out": self.left_out}
        explained = [f"{title}:\n" + "\n".join(map(_explained, hits)) for title, hits in sections.items() if hits]
        return "\n\n".join(explained) or "No collection had a candidate."


def recall(
    sources: Sources,
    question: Question,
    max_tokens: int,
    min_similarity: float | EllipsisType | None,
    count_tokens: Callable[[str], int] | None,
) -> Recall:
    max_tokens = values.clean_integer(max_tokens, "max_tokens", 0)
    wanted = -1 if min_similarity is None else min_similarity
    floor = None if wanted is ... else values.clean_float(wanted, "min_similarity")
    if count_tokens is not None and not callable(count_tokens):
        raise values.wrong_type("count_tokens", "a function from a text to a number", count_tokens)
    if not max_tokens:
        return Recall("", [])
    k, vectors = min(MAX_K, max(_FEWEST_HITS, max_tokens // _TOKENS_OF_A_SHORT_HIT)), QueryVectors()
    weighed = weigh(gather(sources, question, k, vectors), question, floor)
    while k < MAX_K and _is_crowded(weighed, k):
        k = min(MAX_K, _DEEPER * k)
        weighed = weigh(gather(sources, question, k, vectors), question, floor)
    lines = choose(weighed, max_tokens, count_tokens or tokens.count_tokens, question.zone)
    printed = {line.source for line in lines}
    hits = [_hit(line.source, line.text) for line in lines]
    return Recall(text_of(lines), hits, [each for each in weighed if each not in printed])


def _is_crowded(weighed: list[Weighed], k: int) -> bool:
    """Whether a collection gave all the hits that were asked of it, and many of them repeat others."""
    for collection in {each.collection for each in weighed if each.repeats}:
        found = [each for each in weighed if each.collection is collection and each.memory.candidate.signals]
        if len(found) >= k and 3 * sum(each.repeats for each in found) > k:
            return True
    return False


def _hit(source: Weighed, text: str) -> RecallHit:
    candidate = source.memory.candidate
    # Scaled as the score is, so that they still add up to it.
    scale = source.strength / candidate.score if candidate.score else 0
    signals = {name: part * scale for name, part in candidate.signals.items()} if scale else {"beside": source.strength}
    return RecallHit(
        item=candidate.record,
        score=source.strength,
        keyword_score=candidate.keyword,
        vector_score=candidate.similarity,
        signals=signals if source.strength else {},
        excerpt=source.memory.text[slice(*source.piece)],
        key=source.key,
        text=text,
        reason=source.reason,
        collection=source.collection,
    )


def _explained(hit: RecallHit) -> str:
    text = " ".join(hit.text.split())
    parts = sorted(hit.signals.items(), key=lambda signal: -abs(signal[1]))
    signals = ", ".join(f"{name} {part:.3f}" for name, part in parts if round(part, 3))
    shown = text if len(text) <= _EXPLAINED else f"{text[:_EXPLAINED]}…"
    lines = f"{hit.score:.3f} {hit.collection.label}: {shown}", hit.reason, signals
    return "\n      ".join(filter(None, lines))
