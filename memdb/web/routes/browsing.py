"""Reading what is stored, a page at a time."""

import bisect
from typing import Annotated, Literal

from pydantic import BaseModel, Field

import memdb
from memdb.web.bodies import InCollection, InScope, Keys, Name, Paged, Stored, Where
from memdb.web.routes import Caller, router

reads = router(writes=False)

# Each key is a statement of its own.
_MOST_USAGES = 100


class ListRecords(InCollection, Paged):
    where: Where = None
    order_by: Literal["key", "created_at", "-created_at", "updated_at", "-updated_at"] = "key"


class RecordPage(BaseModel):
    items: list[Stored]
    after: str | None


@reads.post("/list")
async def list_records(body: ListRecords, caller: Caller) -> RecordPage:
    """A page of a collection's records."""
    collection = caller.scope(body.scope).collection(body.collection)
    page = await collection.apage(body.where, order_by=body.order_by, limit=body.limit, after=body.after)
    return RecordPage(items=page.items, after=page.after)


class GetRecords(InCollection):
    keys: Keys


class Records(BaseModel):
    items: list[Stored | None]


@reads.post("/get")
async def get_records(body: GetRecords, caller: Caller) -> Records:
    """The record of each key, in order, or null where there is none."""
    return Records(items=await caller.scope(body.scope).collection(body.collection).aget_many(body.keys))


class GetUsage(InCollection):
    keys: Annotated[list[str], Field(max_length=_MOST_USAGES)]


class Usages(BaseModel):
    items: list[memdb.Usage]


@reads.post("/usage")
async def get_usage(body: GetUsage, caller: Caller) -> Usages:
    """How often each record helped and failed."""
    collection = caller.scope(body.scope).collection(body.collection)
    return Usages(items=[await collection.ausage(key) for key in body.keys])


class ListOfKind(InScope, Paged):
    name: Name = "default"


class MessagePage(BaseModel):
    items: list[memdb.Message]
    after: str | None


@reads.post("/messages/sessions")
async def list_sessions(body: ListOfKind, caller: Caller) -> MessagePage:
    """The last message of each session, newest first."""
    page = await caller.scope(body.scope).messages(body.name).alatest(limit=body.limit, after=body.after)
    return MessagePage(items=page.items, after=page.after)


class ReadSession(ListOfKind):
    session: str = "default"


@reads.post("/messages/history")
async def read_session(body: ReadSession, caller: Caller) -> MessagePage:
    """The end of a session, in the order of adding. The next page has the messages before those."""
    messages = caller.scope(body.scope).messages(body.name)
    # One more than is wanted tells whether this page is the last.
    found = await messages.ahistory(body.session, limit=body.limit + 1, before=body.after, exact=True)
    return MessagePage(items=found[-body.limit :], after=found[1].key if len(found) > body.limit else None)


class ReadFactHistory(InScope):
    name: Name = "default"
    topic: str | None = None
    key: str | None = Field(None, description="A current fact's key, in place of the topic.")


class FactHistory(BaseModel):
    items: list[memdb.Fact]


@reads.post("/facts/history")
async def read_fact_history(body: ReadFactHistory, caller: Caller) -> FactHistory:
    """A fact and those that it replaced, oldest first."""
    return FactHistory(items=await caller.scope(body.scope).facts(body.name).ahistory(body.topic, key=body.key))


class SourcePage(BaseModel):
    items: list[str]
    after: str | None


@reads.post("/documents/sources")
async def list_sources(body: ListOfKind, caller: Caller) -> SourcePage:
    """The documents' names, in order. /v1/list gives one's passages, with {"source": NAME} as `where`."""
    sources = await caller.scope(body.scope).knowledge(body.name).asources()
    start = bisect.bisect_right(sources, body.after or "")
    items = sources[start : start + body.limit]
    return SourcePage(items=items, after=items[-1] if start + body.limit < len(sources) else None)
