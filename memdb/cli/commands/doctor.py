"""`memdb doctor`."""

from dataclasses import asdict

import click

from memdb.cli.input.options import database, example, given_scope, json_option, scope_option, url_option
from memdb.cli.output import print_json, say


@click.command(epilog=example("doctor --json"))
@scope_option
@click.option("--all-scopes", is_flag=True, expose_value=False, help="Changes nothing: it covers them anyway.")
@click.option("--sql", "as_sql", is_flag=True, help="Print only the SQL of the remedies that are SQL, for psql.")
@json_option
@url_option
def doctor(as_json: bool, as_sql: bool) -> int:
    """Check the server, the schema, the rights and the indexes.

    It changes nothing. Each finding gives its remedy. The status is 1 if there is a problem, but 0 for a warning.
    """
    if as_json and as_sql:
        raise click.UsageError("Give --json or --sql, not both.")
    findings = database().doctor(given_scope())
    if as_json:
        print_json([asdict(finding) for finding in findings])
    for sql in [finding.sql for finding in findings if as_sql and finding.sql]:
        click.echo(sql)
    for finding in [] if as_json or as_sql else findings:
        say(f"{finding.status:<8} {finding.check:<12} {finding.message}")
        if finding.remedy:
            say(f"{'':<21} {finding.remedy}")
    return int(any(finding.is_problem for finding in findings))
