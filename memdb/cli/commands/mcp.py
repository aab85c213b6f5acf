"""`memdb mcp`."""

import click

from memdb.cli.input.options import example, handle, scope_option, url_option


@click.command(epilog=example("mcp --scope alice", "mcp --scope acme/handbook --read-only"))
@scope_option
@click.option("--read-only", is_flag=True, help="Offer only the tool that recalls.")
@url_option
def mcp(read_only: bool) -> None:
    """Serve a scope's memory to an assistant, by the Model Context Protocol on standard input and output.

    The assistant starts this command itself: name it in the assistant's configuration of MCP servers.
    """
    try:
        from memdb.integrations.mcp_server import MemoryServer
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"""memdb mcp needs memdb's extra "mcp" ({error}). Install that, or run: pip install "mcp>=2.4\""""
        ) from error
    MemoryServer(handle, read_only=read_only).run("stdio")
