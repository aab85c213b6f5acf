"""`memdb migrate`."""

from contextlib import closing

import click

from memdb import settings
from memdb.cli.input.options import confirm, given_url, url_option, yes_option
from memdb.connections import requirements
from memdb.connections import revisions as migrations
from memdb.connections.pool import Pool
from memdb.errors import InvalidInputError

_NAMES_SHOWN = 5


@click.command()
@click.option("--check", is_flag=True, help="Change nothing; fail unless this release works on the schema as it is.")
@click.option("--sql", is_flag=True, help="Print a script for psql instead. It needs no connection.")
@click.option("--to", "to", metavar="REVISION", help="Go up or down to this revision, `head` or `base`.")
@click.option("--from", "start", metavar="REVISION", help="With --sql: where the database is. Default: base.")
@yes_option
@url_option
def migrate(check: bool, sql: bool, to: str | None, start: str | None, yes: bool) -> None:
    """Create or update memdb's schema on your own server.

    It needs --url or MEMDB_URL, and never falls back to the embedded server, which migrates itself.
    """
    if check and (sql or to is not None):
        raise click.UsageError("--check goes with neither --sql nor --to.")
    if start is not None and not sql:
        raise click.UsageError("--from goes with --sql only. Without that, the database says where it is.")
    target = None if to is None or to.strip().lower() == "head" else migrations.resolve(to)
    if sql:
        _print_script(migrations.resolve("base" if start is None else start), target, yes)
        return

    url = settings.configured_url() if given_url() is None else given_url()
    if url is None:
        raise InvalidInputError(
            "Pass --url, or set MEMDB_URL to the database to migrate. The embedded server migrates itself."
        )
    with closing(Pool(url)) as pool:
        if not check:
            before, after = pool.migrate(target, lambda doomed: confirm(_question(doomed), yes))
            if before != after:
                click.echo(f"Migrated {pool} from revision {before or 'base'} to {after or 'base'}.")
            else:
                click.echo(f"Nothing to do: {pool} is at revision {after or 'base'}.")
            return
        with pool.unchecked() as connection:
            requirements.check_server(connection)
            click.echo(requirements.check_schema(connection))


def _print_script(start: str, target: str | None, yes: bool) -> None:
    target = migrations.HEAD if target is None else target
    if kinds := migrations.kinds_lost(start, target):
        confirm(f"Print a script that destroys every collection of {', '.join(kinds)}?", yes)
    click.echo(migrations.script(start, target), nl=False)


def _question(doomed: list[str]) -> str:
    more = f" and {len(doomed) - _NAMES_SHOWN:,} more" if len(doomed) > _NAMES_SHOWN else ""
    return f"This downgrade destroys {', '.join(doomed[:_NAMES_SHOWN])}{more}. Go on?"
