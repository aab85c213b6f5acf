"""How a failure is answered: as JSON that names the cause. The log gets its type and place, never its message."""

import logging
import traceback
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

import memdb

logger = logging.getLogger("memdb.web")

EXPECTED = (HTTPException, RequestValidationError, memdb.MemdbError)
_STATUSES = {
    memdb.InvalidInputError: 400,
    memdb.DocumentError: 400,
    memdb.NotFoundError: 404,
    memdb.ConflictError: 409,
    memdb.ErasedError: 409,
    memdb.EmbedderMismatchError: 409,
    memdb.ModelError: 503,
    memdb.ServerError: 503,
    memdb.SchemaError: 503,
}
# Python's names of these statuses differ between its versions.
_TYPES = {400: "InvalidInputError", 404: "NotFoundError", 413: "TooLargeError", 503: "ServerError"}
_PROBLEMS_NAMED = 3


class Cause(BaseModel):
    type: str = Field(description="Such as InvalidInputError, NotFoundError, ConflictError or UnauthorizedError.")
    message: str


class Failure(BaseModel):
    error: Cause


def unavailable(error: Exception) -> HTTPException:
    """For a caller whose token is not checked yet, and who must not learn where the database is."""
    logger.error("The database does not answer: %s", type(error).__name__)
    if isinstance(error, memdb.SchemaError):
        return HTTPException(503, "The database's schema does not suit this release. Run: memdb migrate")
    return HTTPException(503, "The database does not answer. On the server, run: memdb doctor")


def log_unexpected(error: BaseException) -> None:
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s at:\n%s", type(error).__name__, frames)


async def handler(request: Request, error: Exception) -> Response:
    return response_to(error)


def response_to(error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
        name = _TYPES.get(status) or f"{HTTPStatus(status).phrase.replace(' ', '')}Error"
        if message == HTTPStatus(status).phrase:
            message += ". The operations under /v1 take a POST, and /openapi.json lists them."
    elif isinstance(error, RequestValidationError):
        status, name, message = 400, _TYPES[400], _problems(error)
    else:
        status = next((code for type_, code in _STATUSES.items() if isinstance(error, type_)), 500)
        name, message = type(error).__name__, str(error)
        if not isinstance(error, memdb.MemdbError):
            message = "memdb failed in a way that it does not expect. The server's log says where."
            log_unexpected(error)
        elif status >= 500:
            logger.error("A request failed with %s.", name)
    # A message may quote a lone surrogate from the request.
    failure = Failure(error=Cause(type=name, message=message.encode(errors="backslashreplace").decode()))
    return Response(failure.model_dump_json(), status, headers, "application/json")


def _problems(error: RequestValidationError) -> str:
    named = []
    for problem in error.errors()[:_PROBLEMS_NAMED]:
        field = ".".join(str(part)[:60] for part in problem["loc"][1:]) or "The body"
        message = "There is no such field" if problem["type"] == "extra_forbidden" else problem["msg"]
        named.append(f"{field}: {message}.")
    return " ".join(named)
