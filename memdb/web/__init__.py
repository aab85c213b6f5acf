"""Memory over HTTP: a JSON API, the tools of MCP, and a page. It uses memdb's public API only."""

try:
    from memdb.web.application import app
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"""memdb.web needs memdb's extra "web" ({error}). Install that, or run: pip install fastapi uvicorn mcp""",
        name=error.name,
    ) from error

__all__ = ["app"]
