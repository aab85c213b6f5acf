"""`memdb grants`."""

import click

import memdb
from memdb.cli.input.options import example, given_scope, scope_option, url_option


@click.command(epilog=example("grants --writer app --reporter analyst"))
@click.option("--writer", metavar="ROLE", help="The role that applications connect as.")
@click.option("--reporter", metavar="ROLE", help="The role for analysts and BI tools.")
@scope_option
@url_option
def grants(writer: str | None, reporter: str | None) -> None:
    """Print the SQL that gives existing roles the least they need.

    It needs no connection. Names are taken exactly as written, letter case included. With --scope, the reporter
    sees only that scope and those below it.
    """
    if writer is None and reporter is None:
        raise click.UsageError("Give --writer ROLE, --reporter ROLE or both.")
    click.echo(memdb.grants_sql(writer=writer, reporter=reporter, scope=given_scope()), nl=False)
