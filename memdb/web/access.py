"""What every request passes before any route: its origin, its token and its size."""

import hmac
import re
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import memdb
from memdb.web import failures

MAX_BODY_BYTES = 8 * 2**20
# Where a request's `Access` is kept in its ASGI scope.
ACCESS = "memdb.access"

# Any other path needs a token, so a new route cannot be left open by mistake.
_OPEN = re.compile(r"/|/healthz|/openapi\.json|/static/.*")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


@dataclass(frozen=True)
class Access:
    """What a token allows. `names` lead to its scope from the one that is served."""

    handle: memdb.Handle
    names: tuple[str, ...]
    read_only: bool

    def scope(self, names: Sequence[str]) -> memdb.Handle:
        """Names are always read below the token's scope, so no request can spell one outside it."""
        return self.handle.scope(*names) if names else self.handle


class Guard:
    def __init__(self, app: ASGIApp, handle: memdb.Handle, owner_token: str | None) -> None:
        self._app = app
        self._handle = handle
        self._owner_token = owner_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, message["headers"] = True, [*message.get("headers", ()), *_HEADERS]
            await send(message)

        try:
            if not _OPEN.fullmatch(scope["path"].removeprefix(scope.get("root_path", ""))):
                request = Request(scope, receive)
                _refuse_other_sites(request.headers)
                scope[ACCESS] = await self._access(request.headers)
                receive = _replaying(await _body(request), receive)
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            # It is not raised again, since the server would log its message.
            response = failures.response_to(error)
            if not started:
                await response(scope, receive, send_with_headers)
        return None

    async def _access(self, headers: Headers) -> Access:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            raise _unauthorized("Send a token as `Authorization: Bearer TOKEN`. `memdb token create` makes one.")
        if self._owner_token and hmac.compare_digest(secret.encode(), self._owner_token.encode()):
            return Access(self._handle, (), read_only=False)
        try:
            token = await self._handle.tokens().acheck(secret)
        except memdb.MemdbError as error:
            raise failures.unavailable(error) from None
        if token is None:
            raise _unauthorized("This token is not known here, or has been revoked.")
        return Access(self._handle.scope(*token.scope) if token.scope else self._handle, token.scope, token.read_only)


def _unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _refuse_other_sites(headers: Headers) -> None:
    """Only browsers send these headers. Sec-Fetch-Site comes first, since a proxy may have changed Host."""
    if site := headers.get("sec-fetch-site"):
        foreign = site not in ("same-origin", "none")
    else:
        foreign = "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
    if foreign:
        raise HTTPException(403, "Another site's page may not use this API. Call it from that site's server.")


async def _body(request: Request) -> bytes:
    """A declared length is refused before any of it is read, and an undeclared one as soon as it passes the limit."""
    too_large = HTTPException(413, f"The body is over the limit of {MAX_BODY_BYTES // 2**20} MiB. Send it in parts.")
    if (declared := request.headers.get("content-length", "")).isdecimal() and float(declared) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
