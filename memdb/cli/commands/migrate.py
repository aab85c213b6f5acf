"""`memdb migrate`."""

import click

import memdb
from memdb import settings
from memdb.cli.input.options import confirm, database, example, given_url, url_option, yes_option
from memdb.errors import InvalidInputError
from memdb.formats.display import some


@click.command(epilog=example("migrate --url postgresql://owner@localhost/app"))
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
    if sql:
        script = memdb.migration_sql(
            "base" if start is None else start,
            "head" if to is None else to,
            confirm=lambda kinds: confirm(f"Print a script that destroys every collection of {', '.join(kinds)}?", yes),
        )
        click.echo(script, nl=False)
        return
    if given_url() is None and settings.configured_url() is None:
        raise InvalidInputError(
            "Pass --url, or set MEMDB_URL to the database to migrate. The embedded server migrates itself."
        )
    db = database()
    if check:
        click.echo(db.check_schema())
        return
    before, after = db.migrate(
        to, confirm=lambda lost: confirm(f"This downgrade destroys {some(lost, 5)}. Go on?", yes)
    )
    if before != after:
        click.echo(f"Migrated {db.url} from revision {before} to {after}.")
    else:
        click.echo(f"Nothing to do: {db.url} is at revision {after}.")
