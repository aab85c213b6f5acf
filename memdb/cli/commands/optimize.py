"""`memdb optimize`."""

import click

from memdb.cli.input.options import Target, database, example, optional_target_argument, url_option
from memdb.cli.output import note, say
from memdb.errors import InvalidInputError


@click.command(epilog=example("optimize texts/notes"))
@optional_target_argument
@url_option
def optimize(target: Target | None) -> None:
    """Build indexes, and tidy after deletes.

    With no collection named, it does this for each one.
    """
    if target is not None:
        target.require()
    targets = [target] if target else [Target(f"{info.kind}/{info.name}") for info in database().collections()]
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
