"""`memdb graph`."""

import click

from memdb.cli.input.options import Target, database, target_argument, url_option
from memdb.cli.output import say


@click.command()
@target_argument
@url_option
def graph(target: Target) -> None:
    """Print a search space as a Mermaid flowchart."""
    if target.kind != "search_space":
        raise click.UsageError(f"{target} has no graph. Name a search space, such as search_space/{target.name}.")
    target.require()
    say(database().search_space(target.name).to_mermaid())
