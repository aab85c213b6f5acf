"""`recall`, and what it returns."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from pydantic import ConfigDict, Field

from memdb.collection import Collection
from memdb.connections.twins import offload
from memdb.engine import values
from memdb.errors import NotFoundError
from memdb.recall import tokens
from memdb.recall.gathering import Sized, gather
from memdb.recall.writing import pack, spell
from memdb.records import Hit

# Each collection is asked for enough hits to fill the budget with short ones, within these bounds.
_TOKENS_OF_A_SHORT_HIT, _FEWEST_HITS, _MOST_HITS = 25, 10, 1000


class RecallHit(Hit[Any]):
    """A hit with where it is from. Its `score` ranks it among the hits of all collections."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    key: str
    # The record as the recalled text has it, without the date.
    text: str
    collection: Collection[Any] = Field(exclude=True)


@dataclass(frozen=True)
class Recall:
    """`text` is for a prompt, and is empty if nothing is related. `hits` are the records in it, best first."""

    text: str
    hits: list[RecallHit]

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


def recall(
    collections: Iterable[Sized],
    query: str,
    max_tokens: int,
    min_similarity: float | EllipsisType | None,
    count_tokens: Callable[[str], int] | None,
) -> Recall:
    query, max_tokens = values.clean_text(query, "query"), values.clean_integer(max_tokens, "max_tokens", 0)
    wanted = -1 if min_similarity is None else min_similarity
    floor = None if wanted is ... else values.clean_float(wanted, "min_similarity")
    if count_tokens is not None and not callable(count_tokens):
        raise values.wrong_type("count_tokens", "a function from a text to a number", count_tokens)
    sized = [(collection, catalog) for collection, catalog in collections if catalog.entries]
    if values.is_blank(query) or not max_tokens:
        return Recall("", [])
    k = min(_MOST_HITS, max(_FEWEST_HITS, max_tokens // _TOKENS_OF_A_SHORT_HIT))
    found = [
        (score * collection.kind.recalled.merit(hit.item), collection, hit)
        for (collection, _), ranked in zip(sized, gather(sized, query, k, floor), strict=True)
        for score, hit in ranked
    ]
    found.sort(key=lambda each: -each[0])
    text, kept = pack(((c.kind, hit.item) for _, c, hit in found), max_tokens, count_tokens or tokens.count_tokens)
    return Recall(
        text,
        [
            RecallHit(
                **dict(hit) | {"score": score},
                key=str(collection.kind.key_of(hit.item)),
                text=spell(collection.kind, hit.item),
                collection=collection,
            )
            for score, collection, hit in map(found.__getitem__, kept)
        ],
    )
