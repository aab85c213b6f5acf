"""`memdb export`."""

import sys

import click

from memdb.cli.input.options import Target, example, target_argument, url_option
from memdb.cli.output import note
from memdb.cli.progress import progress_bar
from memdb.formats.display import counted


@click.command(epilog=example("export experiences/coder coder.jsonl"))
@target_argument
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@url_option
def export(target: Target, file: str) -> None:
    """Write a collection to FILE as JSON Lines.

    It is one consistent snapshot, with vectors, edges and documents, which `memdb add` restores whole.
    With - as the FILE, it goes to standard output.
    """
    target.require()
    with progress_bar() as report:
        count = target.open().export(sys.stdout if file == "-" else file, progress=report)
    note(f"Exported {counted(count)} from {target}{'' if file == '-' else f' to {file}'}.")
