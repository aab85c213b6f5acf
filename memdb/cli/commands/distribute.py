"""`memdb distribute`."""

import click

import memdb
from memdb import settings
from memdb.cli.input.options import database, example, given_url, url_option
from memdb.errors import InvalidInputError


@click.command(epilog=example("distribute --url postgresql://owner@coordinator/app"))
@click.option("--sql", is_flag=True, help="Print a script for psql instead. It needs no connection.")
@url_option
def distribute(sql: bool) -> None:
    """Spread the collections over the workers of a Citus cluster.

    Run it on the coordinator, after `memdb migrate`. Clients wait while the rows are copied. It is one transaction, so
    after an interruption, run it again.
    """
    if sql:
        click.echo(memdb.distribution_sql(), nl=False)
        return
    if given_url() is None and settings.configured_url() is None:
        raise InvalidInputError(
            "Pass --url, or set MEMDB_URL to a Citus coordinator. The embedded server has no Citus."
        )
    db = database()
    shards = db.distribute()
    click.echo(f"{db.url} is distributed.")
    for worker, count in shards.items():
        click.echo(f"Shards on {worker}: {count}")
