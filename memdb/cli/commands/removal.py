"""`memdb delete`, `clear` and `drop`. Each asks first. Removing what is not there is said, but is no failure."""

import click

from memdb.arguments import Where
from memdb.cli.input.options import Target, confirm, example, target_argument, url_option, where_option, yes_option
from memdb.cli.output import note, say
from memdb.formats.display import counted


@click.command(epilog=example("delete texts/notes join --yes"))
@target_argument
@click.argument("keys", metavar="[KEY]...", nargs=-1)
@where_option
@yes_option
@url_option
def delete(target: Target, keys: tuple[str, ...], where: Where | None, yes: bool) -> None:
    """Remove records by key, by filter, or by both."""
    if where == {} or not (keys or where):
        raise click.UsageError("Give keys, or a --where filter that is not empty. To remove everything, use clear.")
    collection = target.open()
    if not yes:
        conditions = [condition for condition in (keys and {"key": {"$in": keys}}, where) if condition]
        confirm(f"Delete {counted(collection.count({'$and': conditions}))} from {target}?", yes)
    removed = collection.delete(keys or None, where=where)
    say(f"Deleted {counted(removed)} from {target}.")
    if removed == 0:
        target.warn_if_absent()


@click.command(epilog=example("clear texts/notes"))
@target_argument
@yes_option
@url_option
def clear(target: Target, yes: bool) -> None:
    """Remove every record, and keep the collection."""
    collection = target.open()
    if message := target.absence():
        note(message)
        return
    confirm(f"Remove all of {target}, which holds {counted(collection.count())}?", yes)
    say(f"Removed {counted(collection.clear())} from {target}.")


@click.command(epilog=example("drop texts/notes"))
@target_argument
@yes_option
@url_option
def drop(target: Target, yes: bool) -> None:
    """Remove a collection, with its embedder and language."""
    collection = target.open()
    if message := target.absence():
        note(message)
        return
    confirm(f"Drop {target}, which holds {counted(collection.count())}?", yes)
    collection.drop()
    say(f"Dropped {target}.")
