"""The operations under /v1. Each is a POST, so that no name or text gets into a URL, and from there into a log."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.requests import HTTPConnection
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

import memdb
from memdb.formats.strict_json import parse_json
from memdb.web.access import ACCESS, Access
from memdb.web.failures import Failure


class _Checked(HTTPBearer):
    """It puts the token in the OpenAPI description, and hands a route what the guard has found."""

    async def __call__(self, request: HTTPConnection) -> Any:
        return request.scope[ACCESS]


Caller = Annotated[Access, Depends(_Checked(scheme_name="token", description="From `memdb token create`."))]


class _StrictRequest(Request):
    async def json(self) -> Any:
        """Python's own parser would keep the last of two "scope" keys, where a proxy may have checked the first."""
        try:
            return parse_json((await self.body()).decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise HTTPException(400, "The body is not UTF-8.") from None
        except memdb.InvalidInputError as error:
            raise HTTPException(400, str(error)) from None


def router(*, writes: bool) -> APIRouter:
    """For operations that change something, or for those that a read-only token may call too."""

    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handler = super().get_route_handler()

            async def checked(request: Request) -> Response:
                if writes and request.scope[ACCESS].read_only:
                    raise HTTPException(403, "This token is read-only.")
                # Every body is JSON, also where the client calls it something else, as `curl -d` does.
                request.scope["headers"] = [(b"content-type", b"application/json"), *request.scope["headers"]]
                return await handler(_StrictRequest(request.scope, request.receive))

            return checked

    failure: dict[str, Any] = {"model": Failure}
    return APIRouter(
        prefix="/v1",
        route_class=Route,
        tags=["write" if writes else "read"],
        responses=dict.fromkeys([400, 401, 403, 404, 409, 413, 503, "default"], failure),
    )
