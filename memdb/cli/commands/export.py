"""`memdb export`."""

import sys

import click

from memdb.arguments import OnConflict
from memdb.cli.input.options import (
    all_scopes_option,
    example,
    given_scope,
    handle,
    in_scope,
    on_conflict_option,
    parse_target,
    scope_option,
    url_option,
)
from memdb.cli.output import note, say
from memdb.cli.progress import progress_bar
from memdb.formats.display import counted


def _is_label(what: str) -> bool:
    try:
        parse_target(what)
    except click.BadParameter:
        return False
    return True


@click.command(epilog=example("export experiences/coder coder.jsonl", "export --scope acme/alice alice-backup"))
@click.argument("what", metavar="KIND[/NAME] | FOLDER")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True), required=False)
@scope_option
@all_scopes_option
@url_option
def export(what: str, file: str | None, all_scopes: bool) -> None:
    """Write a collection to FILE as JSON Lines, or a scope to a new FOLDER.

    It is one consistent snapshot, with vectors, edges and documents. `memdb add` restores a file, and `memdb restore` a
    folder. With - as the FILE, it goes to standard output.

    A FOLDER gets the --scope and all below it, or with --all-scopes alone the whole database.
    """
    if file is None and (given_scope() or all_scopes):
        if _is_label(what):
            raise click.UsageError(f"Give a FILE for {what}. To export the whole scope to that folder, write ./{what}.")
        with progress_bar() as report:
            count = handle().export(what, progress=report)
        note(f"Exported {counted(count)}{in_scope()} to {what}.")
        return
    if file is None or all_scopes:
        raise click.UsageError("Give KIND[/NAME] and a FILE, or a FOLDER with --scope or --all-scopes.")
    target = parse_target(what)
    target.require()
    with progress_bar() as report:
        count = target.open().export(sys.stdout if file == "-" else file, progress=report)
    note(f"Exported {counted(count)} from {target}{'' if file == '-' else f' to {file}'}.")


@click.command(epilog=example("restore alice-backup --scope acme/alice"))
@click.argument("folder")
@scope_option
@on_conflict_option
@url_option
def restore(folder: str, on_conflict: OnConflict) -> None:
    """Add a folder from `memdb export` to a scope."""
    with progress_bar() as report:
        count = handle().restore(folder, on_conflict=on_conflict, progress=report)
    say(f"Restored {counted(count)}{in_scope()}.")
