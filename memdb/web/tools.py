"""/mcp: the tools of `memdb mcp`, over streamable HTTP."""

from contextvars import ContextVar
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult, TextContent
from starlette.datastructures import QueryParams
from starlette.types import Receive, Scope, Send

import memdb
from memdb.formats.scope_path import parse_scope
from memdb.integrations.mcp_server import MemoryServer
from memdb.web.access import ACCESS, MAX_BODY_BYTES, Access
from memdb.web.failures import log_unexpected

_served: ContextVar[memdb.Handle] = ContextVar("memdb_mcp_scope")
# The guard has checked the origin and the token. The SDK's own check would refuse every host but localhost.
_CHECKED = TransportSecuritySettings(enable_dns_rebinding_protection=False)


class _QuietServer(MemoryServer):
    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """The SDK would log a failure's message, which may quote stored text."""
        try:
            return await super().call_tool(name, arguments, context)
        except ToolError as error:
            if isinstance(error, UnexpectedToolError):
                log_unexpected(error.__cause__ or error)
            return CallToolResult(content=[TextContent(type="text", text=str(error))], is_error=True)


class Tools:
    """It serves the token's scope, or the one below it that ?scope= names. No session outlives its request."""

    def __init__(self) -> None:
        self._servers: dict[bool, MemoryServer] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        access: Access = scope[ACCESS]
        path = QueryParams(scope["query_string"]).get("scope")
        handle = access.scope(() if path is None else parse_scope(path))
        if access.read_only not in self._servers:
            self._servers[access.read_only] = _QuietServer(_served.get, read_only=access.read_only)
        server = self._servers[access.read_only]
        # This makes a new session manager. A lasting one would need a lifespan, which a mounted application never gets.
        server.streamable_http_app(
            stateless_http=True, json_response=True, max_request_body_size=MAX_BODY_BYTES, transport_security=_CHECKED
        )
        manager, before = server.session_manager, _served.set(handle)
        try:
            async with manager.run():
                await manager.handle_request(scope, receive, send)
        finally:
            _served.reset(before)
