"""`memdb optimize`."""

import click

from memdb.cli.input.options import (
    Target,
    all_scopes_option,
    example,
    open_covered,
    optional_target_argument,
    url_option,
)
from memdb.cli.output import say


@click.command(epilog=example("optimize texts/notes"))
@optional_target_argument
@all_scopes_option
@url_option
def optimize(target: Target | None, all_scopes: bool) -> None:
    """Build indexes, and tidy after deletes.

    With no collection named, it does this for each one.
    """
    for each, collection in open_covered(target, all_scopes):
        collection.optimize()
        say(f"Optimized {each}.")
