"""`memdb report`."""

import sys
from datetime import datetime

import click

from memdb.cli.input.options import (
    Target,
    all_scopes_option,
    example,
    handle,
    json_option,
    optional_target_argument,
    url_option,
)
from memdb.cli.output import note, print_json, terminal_width
from memdb.formats.files import whole_file


@click.command(epilog=example("report experiences/coder --since 2026-03-01 --html report.html"))
@optional_target_argument
@click.option(
    "--since", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Leave out earlier experiences (UTC)."
)
@click.option(
    "--html", metavar="FILE", type=click.Path(dir_okay=False, allow_dash=True), help="Write a page with charts."
)
@all_scopes_option
@json_option
@url_option
def report(target: Target | None, since: datetime | None, html: str | None, all_scopes: bool, as_json: bool) -> None:
    """Summarize volume, success, score and cost by tag.

    It reads only the memdb_report schema, so a reporter role can run it.
    """
    if html == "-" and as_json:
        raise click.UsageError("--json and --html - would share standard output. Give --html a file.")
    found = handle().report(
        target.label if target else None, since=since.date() if since else None, all_scopes=all_scopes
    )
    if html is not None:
        with whole_file(sys.stdout if html == "-" else html) as write:
            write(found.to_html())
        if html != "-":
            note(f"Wrote {html}.")
    if as_json:
        print_json(found.to_dict())
    elif html is None:
        click.echo(found.to_text(terminal_width()))
