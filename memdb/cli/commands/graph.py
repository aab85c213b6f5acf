"""`memdb graph`."""

import click

import memdb
from memdb.cli.input.options import Target, example, target_argument, url_option
from memdb.cli.output import say


@click.command(epilog=example("graph search_space/puzzle"))
@target_argument
@url_option
def graph(target: Target) -> None:
    """Print a search space as a Mermaid flowchart."""
    space = target.open_as(memdb.Nodes, "has no graph. Name a search space")
    target.require()
    say(space.to_mermaid())
