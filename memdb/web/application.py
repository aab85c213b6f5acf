"""The ASGI application."""

import asyncio
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.routing import Route

import memdb
from memdb.web import failures
from memdb.web.access import MAX_BODY_BYTES, Guard
from memdb.web.bodies import MOST_ITEMS
from memdb.web.routes import adding, browsing, changing, finding, scopes
from memdb.web.tools import Tools

_STATIC = Path(__file__).with_name("static")
_SHORTEST_OWNER_TOKEN = 32
# Probes commonly give up after this long.
_HEALTH_SECONDS = 5
_DESCRIPTION = f"""An AI agent's memory.

Every operation under /v1 is a POST of JSON, with a token from `memdb token create` as `Authorization: Bearer`.
`scope` names a scope below the token's: with a token for acme, ["alice"] is acme/alice.
A body has at most {MAX_BODY_BYTES // 2**20} MiB, and a list or a page at most {MOST_ITEMS:,} items.
A page gives `after`, which leads to the next one and is null on the last."""


class Health(BaseModel):
    status: Literal["ok"]


def app(handle: memdb.Handle, *, owner_token: str | None = None) -> FastAPI:
    """Serves the handle's scope and those below it. It needs no lifespan, so it can be mounted under any prefix.

    `owner_token` is accepted beside the stored tokens, and reaches all that the handle does.
    """
    if not isinstance(handle, memdb.Handle):
        raise memdb.InvalidInputError("app needs what memdb.connect() or its scope() returns.")
    if owner_token is not None and len(owner_token) < _SHORTEST_OWNER_TOKEN:
        raise memdb.InvalidInputError(f"owner_token needs at least {_SHORTEST_OWNER_TOKEN} random characters.")
    api = FastAPI(
        title="memdb",
        version=version("memdb"),
        description=_DESCRIPTION,
        # Those two pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        exception_handlers=dict.fromkeys(failures.EXPECTED, failures.handler),
        # FastAPI's log records would carry the messages of exceptions, which may quote stored text.
        telemetry={"logs": False, "operation_spans": False},
    )
    for router in (finding.reads, adding.writes, browsing.reads, changing.writes, scopes.reads, scopes.writes):
        api.include_router(router)

    @api.get("/healthz", responses={503: {"model": failures.Failure}})
    async def health() -> Health:
        """Whether the database answers."""
        try:
            async with asyncio.timeout(_HEALTH_SECONDS):
                await handle.tokens().acheck("")  # the statement that every request begins with
        except (memdb.MemdbError, TimeoutError) as error:
            raise failures.unavailable(error) from None
        return Health(status="ok")

    @api.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    api.mount("/static", StaticFiles(directory=_STATIC))
    api.routes.append(Route("/mcp", Tools(), methods=["POST"], include_in_schema=False))
    api.add_middleware(Guard, handle=handle, owner_token=owner_token)
    return api
