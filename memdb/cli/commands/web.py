"""`memdb web`."""

import ipaddress
import secrets
import socket

import click

from memdb.cli.input.options import example, handle, scope_option, url_option
from memdb.cli.output import note, say

# Room for a burst of clients that connect at once.
_BACKLOG = 2048
# Longer than common clients and proxies keep an idle connection, so that none sends on one that is being closed.
_KEEP_ALIVE_SECONDS = 100
_SHUTDOWN_SECONDS = 5


@click.command(epilog=example("web", "web --host 0.0.0.0 --port 8080"))
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8765, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one.")
@click.option(
    "--sign-in/--no-sign-in",
    default=None,
    help="Print an address that signs you in, until the server stops. Default: on a loopback address.",
)
@scope_option
@url_option
def web(host: str, port: int, sign_in: bool | None) -> None:
    """Serve memory over HTTP, with a page to see and correct it.

    The JSON API is under /v1, and the tools of `memdb mcp` are at /mcp. Both need a token from `memdb token create`.
    """
    try:
        import uvicorn

        from memdb.web import app
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"""memdb web needs memdb's extra "web" ({error.name} is missing). Install that, or run: """
            "pip install fastapi uvicorn mcp"
        ) from error
    with _listening(host, port) as listener:
        # A database that cannot be used is named now, and not at the first request.
        handle().tokens().check("")
        bound, port = ipaddress.ip_address(listener.getsockname()[0]), listener.getsockname()[1]
        # Elsewhere it is most likely a service, whose output is kept as a log.
        owner_token = secrets.token_urlsafe(32) if (bound.is_loopback if sign_in is None else sign_in) else None
        config = uvicorn.Config(
            app(handle(), owner_token=owner_token),
            log_level="warning",
            access_log=False,  # a client may put a token in a URL by mistake
            server_header=False,
            ws="none",
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        shown = "localhost" if bound.is_unspecified else f"[{bound}]" if bound.version == 6 else bound
        if owner_token:
            note("Open this address, which signs you in. Ctrl-C stops the server.")
            # A browser sends no fragment to a server, so no log has it.
            say(f"http://{shown}:{port}/#token={owner_token}")
        else:
            note(f"Listening on {bound}, without TLS. Sign in with a token from `memdb token create`.")
            say(f"http://{shown}:{port}/")
        try:
            uvicorn.Server(config).run([listener])
        except KeyboardInterrupt:
            note("Stopped.")


def _listening(host: str, port: int) -> socket.socket:
    """Bound here, so that the address is true when it is printed, and a port in use is one plain error."""
    try:
        family, _, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error}. Give another --host or --port.") from None
    # asyncio turns Nagle's algorithm off only if the socket names its protocol. With it on, each reply waits 40 ms.
    return socket.socket(family, socket.SOCK_STREAM, protocol, listener.detach())
