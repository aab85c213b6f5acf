"""`memdb optimize`."""

import click

from memdb.cli.input.options import Target, database, optional_target_argument, url_option
from memdb.cli.output import note, say


@click.command()
@optional_target_argument
@url_option
def optimize(target: Target | None) -> None:
    """Build indexes, and tidy after deletes.

    With no collection named, it does this for each one.
    """
    if target is not None:
        target.require()
    targets = [target] if target else [Target(info.kind, info.name) for info in database().collections()]
    for each in targets:
        each.open().optimize()
        say(f"Optimized {each}.")
    if not targets:
        note("There are no collections yet.")
