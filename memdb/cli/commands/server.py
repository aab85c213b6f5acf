"""`memdb server`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

import memdb
from memdb import settings
from memdb.cli.input.options import example, given_url, json_option
from memdb.cli.output import note, print_json, say

if TYPE_CHECKING:
    from memdb.embedded import Server

# As pg_ctl and init scripts report a service that is not running.
_STOPPED = 3


def default_server() -> "Server":
    # Imported here, so that `memdb --help` does not wait for it.
    from memdb import embedded

    return embedded.default_server()


@click.group(epilog=example("server status"))
def server() -> None:
    """Control the embedded PostgreSQL in MEMDB_HOME."""
    if given_url() is not None:
        raise click.UsageError("`memdb server` controls only the embedded server. Leave --url out.")
    if settings.configured_url() is not None:
        note("MEMDB_URL is set, so other commands use that database and not the embedded server.")


@server.command(epilog=example("server start"))
def start() -> None:
    """Start it and bring its schema up to date, as any use of memdb does."""
    with memdb.connect(default_server().start()) as db:
        db.migrate()
    say(f"Running, with its data in {default_server().data}")


@server.command(epilog=example("server stop"))
def stop() -> None:
    """End its connections and shut it down."""
    say("Stopped." if default_server().stop() else "It was not running.")


@server.command(epilog=example("server status --json"))
@json_option
def status(as_json: bool) -> int:
    """Say whether it runs. The status is 3 if it does not."""
    found = default_server().status()
    if as_json:
        print_json(asdict(found) | {"data": str(found.data)})
    elif found.running:
        say(f"Running PostgreSQL {found.version} as process {found.pid}, with its data in {found.data}")
    else:
        say(f"Not running. Its data {'is' if found.version else 'will be'} in {found.data}")
    return 0 if found.running else _STOPPED


@server.command(epilog=example("server url"))
def url() -> None:
    """Print its URL, for psql or a driver."""
    say(default_server().url)
    if not default_server().status().running:
        note("It is not running. `memdb server start` starts it.")
