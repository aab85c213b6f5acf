"""`memdb add`."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import click

import memdb
from memdb.arguments import OnConflict
from memdb.cli.commands.ingest import add_documents, are_documents, document_options
from memdb.cli.input.options import (
    EmbedderArgument,
    Target,
    embedder_option,
    example,
    language_option,
    on_conflict_option,
    target_argument,
    url_option,
)
from memdb.cli.input.records import record_of
from memdb.cli.output import say
from memdb.cli.progress import progress_bar
from memdb.errors import InvalidInputError
from memdb.formats.display import counted
from memdb.formats.rows import RESERVED, open_rows

_REPORT_ROWS = 500


@click.command(epilog=example("add texts/notes notes.jsonl", "add knowledge/handbook docs/ --root docs --prune"))
@target_argument
@click.argument("files", metavar="[FILE | PATH...]", nargs=-1)
@on_conflict_option
@document_options
@embedder_option
@language_option
@url_option
def add(
    target: Target,
    files: tuple[str, ...],
    on_conflict: OnConflict,
    embedder: EmbedderArgument,
    language: str | None,
    **documents: Any,
) -> None:
    """Store rows from JSON Lines or a JSON array, or documents.

    With no FILE, or with -, it reads standard input. Fields that the record does not have go into its metadata.
    If any row is bad, nothing is written. A file from `memdb export` is restored whole.

    A knowledge base also takes PDF, Office, HTML, CSV and text files, and folders of them. A file that cannot be read
    is named, the others go in, and the status is 1.

    A collection of skills also takes a folder of SKILL.md files. Nothing in it is run.
    """
    collection = target.open(embedder=embedder, language=language)
    if are_documents(collection, files):
        click.get_current_context().exit(add_documents(target, collection, files, documents))
    if len(files) > 1:
        raise click.UsageError("Give one file, so that the add is all or nothing. JSON Lines can be joined with cat.")
    if isinstance(collection, memdb.Skills) and files and os.path.isdir(files[0]):  # noqa: PTH112 (Path("") is a folder)
        with progress_bar() as report:
            written = collection.add_folder(files[0], on_conflict=on_conflict, progress=report)
        say(f"Added {counted(written)} to {target}.")
        return
    if not files and sys.stdin.isatty():
        raise click.UsageError("Give a FILE, or pipe the rows in. To type them, give - as the file.")
    with open_rows(sys.stdin.buffer if files in {(), ("-",)} else files[0], "standard input") as rows:
        read, written = add_rows(collection, rows, on_conflict)
    why = "were skipped: their keys were taken" if on_conflict == "skip" else "gave way to later rows with their keys"
    say(
        f"Added {counted(written)} to {target}." + (f" {read - written:,} of {read:,} {why}." if read > written else "")
    )


def add_rows(
    collection: memdb.Collection[Any], rows: Iterable[dict[str, Any]], on_conflict: OnConflict
) -> tuple[int, int]:
    """Returns how many records were read, and how many written."""
    rest = iter(rows)
    first = list(itertools.islice(rest, 1))
    read = 0

    def lines() -> Iterator[dict[str, Any]]:
        nonlocal read
        for row in itertools.chain(first, rest):
            # The export of an empty collection is one line, with no record.
            read += row.keys() != {RESERVED}
            yield row

    def records() -> Iterator[Any]:
        for row in lines():
            if RESERVED in row:
                raise InvalidInputError("This line is from an export, and those before it are not. Add each by itself.")
            in_openai_format = isinstance(collection, memdb.Messages) and "text" not in row
            yield row if in_openai_format else record_of(collection.kind.record, row)
            if read % _REPORT_ROWS == 0:
                report("reading", read, 0)
        if read >= _REPORT_ROWS:
            report("reading", read, read)

    with progress_bar() as report:
        if first and RESERVED in first[0]:
            written = collection.restore(lines(), on_conflict=on_conflict, progress=report)
        else:
            written = collection.add(records(), on_conflict=on_conflict, progress=report)
    return read, written
