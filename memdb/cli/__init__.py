"""The `memdb` command. Each subcommand is a thin call of the library, in a file of its own."""

import importlib
import sys
from collections.abc import Sequence

import click

from memdb.cli.failures import exit_code
from memdb.cli.input.options import example, url_option
from memdb.cli.output import prepare_streams

# Each command, as "module:function" in this package. A module is imported only when it is needed.
COMMANDS = {
    "add": "add:add",
    "ask": "ask:ask",
    "sources": "ask:sources",
    "distribute": "distribute:distribute",
    "doctor": "doctor:doctor",
    "grants": "grants:grants",
    "mcp": "mcp:mcp",
    "migrate": "migrate:migrate",
    "clear": "removal:clear",
    "count": "reading:count",
    "delete": "removal:delete",
    "drop": "removal:drop",
    "expire": "update:expire",
    "export": "export:export",
    "feedback": "feedback:feedback",
    "unlearn": "feedback:unlearn",
    "usage": "feedback:usage",
    "get": "reading:get",
    "import": "import_history:import_history",
    "import-metagpt": "import_metagpt:import_metagpt",
    "graph": "graph:graph",
    "history": "history:history",
    "pop": "history:pop",
    "sessions": "history:sessions",
    "list": "listing:list_records",
    "update": "update:update",
    "ls": "reading:ls",
    "optimize": "optimize:optimize",
    "report": "report:report",
    "reembed": "reembed:reembed",
    "reindex": "reindex:reindex",
    "search": "search:search",
    "extract": "facts:extract",
    "about": "facts:about",
    "learn": "learn:learn",
    "remember": "facts:remember",
    "recall": "recall:recall",
    "reflect": "reflect:reflect",
    "forget": "forget:forget",
    "erase": "scopes:erase",
    "restore": "export:restore",
    "scopes": "scopes:scopes",
    "sweep": "scopes:sweep",
    "server": "server:server",
    "token": "token:token",
    "web": "web:web",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, function = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(importlib.import_module(f"{__name__}.commands.{module}"), function)
        return command


@click.group(
    cls=_Commands,
    epilog=example('search texts/notes "slow join"'),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="memdb", message="memdb %(version)s")
@url_option
def cli() -> None:
    """An AI agent's memory in PostgreSQL, found again by BM25, by meaning, or both.

    A collection is written KIND or KIND/NAME. `memdb ls` lists those that there are.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    with prepare_streams():
        sys.exit(exit_code(lambda: cli.main(arguments, prog_name="memdb", standalone_mode=False)))
