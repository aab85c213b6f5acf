"""Search and recall."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

import memdb
from memdb.web.bodies import MOST_ITEMS, InCollection, InScope, Label, Seconds, Stored, Where, duration
from memdb.web.routes import Caller, router

reads = router(writes=False)

# A query is embedded whole, so its length bounds what a read-only token can make the server do.
Query = Annotated[str, Field(max_length=100_000)]
_MOST_TOKENS, _MOST_COLLECTIONS = 100_000, 100


class Hit(BaseModel):
    """`collection` and `key` name the record, for feedback and forget."""

    collection: str
    key: str
    item: Stored
    score: float
    signals: dict[str, float] = Field(description="The parts of the score, by name. They add up to it.")
    excerpt: str = Field(description="The piece of the record that matches best.")


class RecallHit(Hit):
    text: str = Field(description="The record as the recalled text has it.")
    reason: str = Field(description="Why it is in the text, or was left out.")


class Search(InCollection):
    query: Query
    k: int = Field(5, ge=1, le=MOST_ITEMS)
    mode: memdb.Mode = "hybrid"
    where: Where = None
    min_similarity: float | None = None
    half_life: Seconds | None = Field(None, description="In seconds. It favours the recent.")


class Found(BaseModel):
    hits: list[Hit]


@reads.post("/search")
async def search(body: Search, caller: Caller) -> Found:
    """The best records of one collection, best first."""
    collection = caller.scope(body.scope).collection(body.collection)
    options = body.model_dump(include={"query", "k", "mode", "where", "min_similarity"})
    hits = await collection.asearch(**options, half_life=duration(body.half_life))
    return Found(hits=[Hit(**dict(hit), collection=collection.label, key=_key(hit.item)) for hit in hits])


class Recall(InScope):
    query: Query
    session: str | None = Field(None, description="The conversation going on. Its latest turns explain a follow-up.")
    where: Where = None
    timezone: str | None = Field(None, description="Such as Europe/Paris or +09:00. By default, the server's.")
    max_tokens: int = Field(1000, ge=0, le=_MOST_TOKENS)
    collections: Annotated[list[Label], Field(max_length=_MOST_COLLECTIONS)] | None = None
    explain: bool = Field(False, description="Whether to fill `left_out`.")


class Recalled(BaseModel):
    text: str = Field(description="For a prompt. It is empty if nothing is related.")
    hits: list[RecallHit]
    left_out: list[RecallHit] | None = Field(description="With `explain`, the other candidates.")


@reads.post("/recall")
async def recall(body: Recall, caller: Caller) -> Recalled:
    """What a scope's collections hold about a query, as text for a prompt."""
    found = await caller.scope(body.scope).arecall(**body.model_dump(exclude={"scope", "explain"}))
    return Recalled(text=found.text, hits=_hits(found.hits), left_out=_hits(found.left_out) if body.explain else None)


def _hits(hits: list[memdb.RecallHit]) -> list[RecallHit]:
    return [RecallHit.model_validate(vars(hit) | {"collection": hit.collection.label}) for hit in hits]


def _key(record: Any) -> str:
    if isinstance(record, memdb.Experience):
        return str(record.uuid)
    return record.name if isinstance(record, memdb.Skill) else str(record.key)
