"""`memdb export`."""

import json
import re
from typing import Any

import click

from memdb.backup import exporting
from memdb.cli.input.options import Target, database, target_argument, url_option
from memdb.cli.output import counted, note
from memdb.cli.progress import progress_bar
from memdb.files.whole_file import whole_file

# JSON allows these in a string, but some readers end a line at them, and a terminal may obey them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@click.command()
@target_argument
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@url_option
def export(target: Target, file: str) -> None:
    """Write a collection to FILE as JSON Lines.

    It is one consistent snapshot, with vectors, edges and documents, which `memdb add` restores whole.
    With - as the FILE, it goes to standard output.
    """
    target.require()
    with whole_file(file) as stream, database()._pool.unchecked() as connection, progress_bar() as report:
        count = exporting.export(
            connection, target.open().kind, target.name, lambda line: stream.write(_spelt(line)), report
        )
    note(f"Exported {counted(count)} from {target}{'' if file == '-' else f' to {file}'}.")


def _spelt(line: dict[str, Any]) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(line, ensure_ascii=False)) + "\n"
