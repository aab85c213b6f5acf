"""Storing records of each kind."""

from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

import memdb
from memdb.web.bodies import MOST_ITEMS, InScope, Keys, Name, Seconds, duration
from memdb.web.routes import Caller, router

writes = router(writes=True)


class _Adding(InScope):
    name: Name = "default"


class _Expiring(_Adding):
    ttl: Seconds | None = Field(None, description="The seconds after which it expires.")


class Written(BaseModel):
    written: int
    keys: list[str] = Field(description="The key of each item, in order.")


class Turn(BaseModel):
    """A message as an LLM's API has it, such as `role` and `content`, or with `text` and other fields of a Message."""

    model_config = ConfigDict(extra="allow")

    role: str | None = None
    content: str | list[Any] | dict[str, Any] | None = None
    text: str | None = None
    speaker: str | None = None
    key: str | None = None
    created_at: AwareDatetime | None = None
    metadata: dict[str, Any] | None = None

    def as_item(self) -> dict[str, Any]:
        """Many clients send null for a field that they leave out. In OpenAI's format, a null content has a meaning."""
        unset = {name for name in Turn.model_fields if getattr(self, name) is None}
        left_out = unset - ({"content"} if self.text is None else set())
        return {"key": str(uuid4())} | self.model_dump(exclude_unset=True, exclude=left_out)


class AddMessages(_Expiring):
    session: str | None = None
    messages: Annotated[list[Turn | str], Field(max_length=MOST_ITEMS)]


@writes.post("/messages")
async def add_messages(body: AddMessages, caller: Caller) -> Written:
    """Append messages to a session, together and in order."""
    items = [(Turn(text=each) if isinstance(each, str) else each).as_item() for each in body.messages]
    written = (
        await caller.scope(body.scope).messages(body.name).aadd(items, session=body.session, ttl=duration(body.ttl))
    )
    return Written(written=written, keys=[item["key"] for item in items])


class Remember(_Expiring):
    text: str
    topic: str | None = Field(None, description="The fact replaces the current one of this topic.")
    pinned: bool = Field(False, description="Whether it is recalled whatever the query.")
    at: AwareDatetime | None = Field(None, description="From when it is true. By default, from now.")
    entities: Keys = Field([], description="The people, places and things that it is about.")
    metadata: dict[str, Any] | None = None


@writes.post("/facts")
async def remember(body: Remember, caller: Caller) -> memdb.Fact:
    """Store a fact, and get it as it is stored."""
    facts = caller.scope(body.scope).facts(body.name)
    options = body.model_dump(exclude={"scope", "name", "ttl"}, exclude_defaults=True)
    return await facts.aremember(**options, ttl=duration(body.ttl))


class AddExperiences(_Expiring):
    experiences: Annotated[list[memdb.Experience], Field(max_length=MOST_ITEMS)]


@writes.post("/experiences")
async def add_experiences(body: AddExperiences, caller: Caller) -> Written:
    """Store requests with their answers. A lesson is an experience of the type "insight"."""
    items = [each.model_copy(update={"uuid": each.uuid or uuid4()}) for each in body.experiences]
    written = await caller.scope(body.scope).experiences(body.name).aadd(items, ttl=duration(body.ttl))
    return Written(written=written, keys=[str(each.uuid) for each in items])


class AddSkills(_Expiring):
    skills: Annotated[list[memdb.Skill], Field(max_length=MOST_ITEMS)]


@writes.post("/skills")
async def add_skills(body: AddSkills, caller: Caller) -> Written:
    """Store skills by name. Nothing in them is ever run."""
    written = await caller.scope(body.scope).skills(body.name).aadd(body.skills, ttl=duration(body.ttl))
    return Written(written=written, keys=[each.name for each in body.skills])


class AddDocument(_Adding):
    source: str = Field(description="Its name, which is never opened or fetched. With .md, the text is Markdown.")
    text: str
    metadata: dict[str, Any] | None = None


class DocumentOutcome(BaseModel):
    outcome: Literal["added", "updated", "unchanged"]


@writes.post("/documents")
async def add_document(body: AddDocument, caller: Caller) -> DocumentOutcome:
    """Store a text as a document of the kind `knowledge`, cut into passages. It replaces the one of that source."""
    knowledge = caller.scope(body.scope).knowledge(body.name)
    return DocumentOutcome(outcome=await knowledge.aadd_text(body.source, body.text, metadata=body.metadata))
