"""Feedback, corrections and removals."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

import memdb
from memdb.web.bodies import MOST_ITEMS, InCollection, InScope, Keys, Label, Name, Stored, Where
from memdb.web.routes import Caller, router

writes = router(writes=True)


class Changed(BaseModel):
    count: int = Field(description="How many records it applied to.")


class Feedback(InCollection):
    keys: Keys
    helped: bool
    query: str | None = Field(None, description="A record that helped learns to be found by such queries.")


@writes.post("/feedback")
async def give_feedback(body: Feedback, caller: Caller) -> Changed:
    """Count a use of each record. Those that help rank higher from then on."""
    collection = caller.scope(body.scope).collection(body.collection)
    await collection.afeedback(body.keys, helped=body.helped, query=body.query)
    return Changed(count=len(set(body.keys)))


class Selection(InCollection):
    keys: Keys | None = None
    where: Where = None


class Update(Selection):
    set: dict[str, Any] | None = Field(None, description='Such as {"pinned": true} or {"metadata.seen": true}.')
    increment: dict[str, int | float] | None = None


@writes.post("/update")
async def update_records(body: Update, caller: Caller) -> Changed:
    """Change fields other than the key and the searched text."""
    collection = caller.scope(body.scope).collection(body.collection)
    return Changed(count=await collection.aupdate(body.keys, where=body.where, set=body.set, increment=body.increment))


class Correction(InCollection):
    key: str
    text: str | None = Field(None, description="Of a fact, a message, a passage or a text.")
    req: str | None = Field(None, description="Of an experience.")
    resp: str | None = Field(None, description="Of an experience.")
    desc: str | None = Field(None, description="Of a skill.")


class Corrected(BaseModel):
    item: Stored | None = Field(description="It is null if a fact now says the same as another, and was merged.")


@writes.post("/correct")
async def correct_record(body: Correction, caller: Caller) -> Corrected:
    """Reword a record in place. It keeps its other fields, and a fact keeps its history."""
    collection = caller.scope(body.scope).collection(body.collection)
    if (record := await collection.aget(body.key)) is None:
        raise memdb.NotFoundError(f"{collection.label} has no key {body.key!r}.")
    if collection.label.startswith("records/"):
        raise memdb.InvalidInputError("A record of your own model is searched by its fields. Correct it in Python.")
    texts = body.model_dump(exclude={"scope", "collection", "key"}, exclude_none=True)
    if not texts or texts.keys() - vars(record).keys():
        own = sorted(Correction.model_fields.keys() & vars(record).keys() - {"key"})
        raise memdb.InvalidInputError(f"The texts that {collection.label} can correct are: {', '.join(own) or 'none'}.")
    corrected = record.model_copy(update=texts)
    vectors = await collection.aembed(corrected)
    async with caller.scope(body.scope).atransaction() as transaction:
        held = transaction.collection(body.collection)
        # The update locks the record, so that adding it cannot undo a delete or an erase.
        if not await held.aupdate([body.key], set={"metadata": record.metadata}):
            raise memdb.NotFoundError(f"{collection.label} has no key {body.key!r} any more.")
        await held.aadd(corrected, vectors=vectors)
    return Corrected(item=await collection.aget(body.key))


@writes.post("/delete")
async def delete_records(body: Selection, caller: Caller) -> Changed:
    """Remove records. What was learned from them stays, which /v1/forget removes too."""
    collection = caller.scope(body.scope).collection(body.collection)
    return Changed(count=await collection.adelete(body.keys, where=body.where))


class RemoveDocument(InScope):
    name: Name = "default"
    source: str


@writes.post("/documents/remove")
async def remove_document(body: RemoveDocument, caller: Caller) -> Changed:
    """Remove a document, and count its passages."""
    return Changed(count=await caller.scope(body.scope).knowledge(body.name).aremove(body.source))


class Reference(BaseModel):
    """It names a record. Other fields are ignored, so a hit will do."""

    collection: Label
    key: str


class Forget(InScope):
    hits: Annotated[list[Reference], Field(max_length=MOST_ITEMS)]
    dry_run: bool = Field(False, description="Only say what would go.")


class Forgotten(BaseModel):
    forgotten: list[Reference]


@writes.post("/forget")
async def forget(body: Forget, caller: Caller) -> Forgotten:
    """Remove records, with a fact's source messages, and the facts and lessons that have no other source."""
    pairs = await caller.scope(body.scope).aforget(
        [(hit.collection, hit.key) for hit in body.hits], dry_run=body.dry_run
    )
    return Forgotten(forgotten=[Reference(collection=label, key=key) for label, key in pairs])
