"""`memdb optimize`."""

import click

from memdb.cli.input.options import (
    Target,
    all_scopes_option,
    covered_targets,
    example,
    optional_target_argument,
    url_option,
)
from memdb.cli.output import note, say
from memdb.errors import InvalidInputError


@click.command(epilog=example("optimize texts/notes"))
@optional_target_argument
@all_scopes_option
@url_option
def optimize(target: Target | None, all_scopes: bool) -> None:
    """Build indexes, and tidy after deletes.

    With no collection named, it does this for each one.
    """
    targets = covered_targets(target, all_scopes)
    for each in targets:
        try:
            collection = each.open()
        except InvalidInputError:
            note(f"Passed over {each}: this release does not know its kind.")
            continue
        collection.optimize()
        say(f"Optimized {each}.")
    if not targets:
        note("There are no collections yet.")
