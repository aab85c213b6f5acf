"""Whole scopes: finding them, their figures, export and erase."""

import tempfile
import zipfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, BinaryIO

from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

import memdb
from memdb.formats.scope_path import parse_scope, spell_scope
from memdb.web.bodies import Body, InScope, Names, Paged
from memdb.web.routes import Caller, router

reads, writes = router(writes=False), router(writes=True)

_CHUNK_BYTES = 2**18


class Rights(BaseModel):
    scope: list[str] = Field(description="The token's scope, from the one that is served.")
    read_only: bool


@reads.post("/token")
async def describe_token(caller: Caller) -> Rights:
    """What the request's own token allows."""
    return Rights(scope=list(caller.names), read_only=caller.read_only)


class ListScopes(InScope, Paged):
    containing: str = Field("", description="A part of the names, joined by slashes, in any letter case.")


class ScopePage(BaseModel):
    items: list[tuple[str, ...]] = Field(description="The names that lead to each from the request's scope.")
    after: str | None


@reads.post("/scopes")
async def list_scopes(body: ListScopes, caller: Caller) -> ScopePage:
    """The scopes below this one that have a collection, in order."""
    after = () if body.after is None else parse_scope(body.after)
    listing = caller.scope(body.scope).ascopes(containing=body.containing, after=after, limit=body.limit + 1)
    found = [names async for names in listing]
    return ScopePage(items=found[: body.limit], after=spell_scope(found[-2]) if len(found) > body.limit else None)


class Collections(BaseModel):
    items: list[memdb.CollectionInfo]


@reads.post("/collections")
async def list_collections(body: InScope, caller: Caller) -> Collections:
    """The scope's own collections."""
    return Collections(items=await caller.scope(body.scope).acollections())


class ReadReport(InScope):
    since: date | None = None
    all_scopes: bool = Field(False, description="Whether the scopes below are added in.")


@reads.post("/report")
async def read_report(body: ReadReport, caller: Caller) -> dict[str, Any]:
    """The figures of `memdb report --json`."""
    return (await caller.scope(body.scope).areport(since=body.since, all_scopes=body.all_scopes)).to_dict()


@reads.post(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/zip": {"schema": {"type": "string", "format": "binary"}}}}},
)
async def export_scope(body: InScope, caller: Caller) -> StreamingResponse:
    """The scope and those below it, as a ZIP file of the folder that `memdb restore` reads."""
    archive = await run_in_threadpool(_archive, caller.scope(body.scope))
    headers = {"Content-Disposition": 'attachment; filename="memdb-export.zip"'}
    return StreamingResponse(_chunks(archive), headers=headers, media_type="application/zip")


class Erase(Body):
    # It has no default, so that a client's unset variable cannot erase all that the token reaches.
    scope: Names


class Erased(BaseModel):
    erased: int = Field(description="How many records there were.")


@writes.post("/erase")
async def erase_scope(body: Erase, caller: Caller) -> Erased:
    """Remove a scope and those below it, and revoke their tokens."""
    return Erased(erased=await caller.scope(body.scope).aerase())


def _archive(handle: memdb.Handle) -> BinaryIO:
    """A file with no name, so that nothing stays on the disk however the download ends."""
    with tempfile.TemporaryDirectory(prefix="memdb-export-") as folder:
        handle.export(exported := Path(folder, "export"))
        archive = tempfile.TemporaryFile()  # noqa: SIM115
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
            for file in sorted(exported.iterdir()):
                zipped.write(file, file.name)
    archive.seek(0)
    return archive


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
