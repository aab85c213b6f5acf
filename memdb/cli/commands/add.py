"""`memdb add`."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from datetime import timedelta, tzinfo
from functools import partial
from typing import Any

import click

import memdb
from memdb.arguments import OnConflict
from memdb.cli.commands.ingest import add_documents, are_documents, document_options, refuse_options
from memdb.cli.input.columns import text_field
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
from memdb.cli.input.records import RowReading
from memdb.cli.input.table_rows import JSONOrTableRows
from memdb.cli.input.times import timezone_option, ttl_option
from memdb.cli.output import note, say
from memdb.cli.progress import progress_bar
from memdb.errors import InvalidInputError
from memdb.formats.display import counted
from memdb.formats.rows import RESERVED, open_rows

_REPORT_ROWS = 500
_READING_OPTIONS = ("key_field", "text_field", "string_field", "timezone", "encoding")


@click.command(
    epilog=example(
        'add texts/notes --text "The pool size is 10"',
        "add texts/notes notes.jsonl",
        "add texts/tickets tickets.csv --key-field id --text-field body",
        "add knowledge/handbook docs/ --root docs --prune",
    )
)
@target_argument
@click.argument("files", metavar="[FILE | PATH...]", nargs=-1)
@click.option("--text", help="Store this one text, instead of a file's rows.")
@click.option("--key", help="The key of --text, or in a knowledge base its source. Default: a new one.")
@click.option("--key-field", metavar="NAME", help="The column or field that holds each row's key.")
@click.option("--text-field", metavar="NAME", help="The column or field that holds the text to search.")
@click.option("--string-field", metavar="NAME", multiple=True, help="A column of CSV whose numbers are to stay text.")
@timezone_option
@ttl_option
@on_conflict_option
@document_options
@embedder_option
@language_option
@url_option
def add(
    target: Target,
    files: tuple[str, ...],
    text: str | None,
    key: str | None,
    key_field: str | None,
    text_field: str | None,
    string_field: tuple[str, ...],
    timezone: tzinfo | None,
    ttl: timedelta | None,
    on_conflict: OnConflict,
    embedder: EmbedderArgument,
    language: str | None,
    **documents: Any,
) -> None:
    """Store a text, rows from JSON Lines, JSON, CSV or TSV, or documents.

    With no FILE, or with -, it reads standard input. Fields that the record does not have go into its metadata.
    If any row is bad, nothing is written. A file from `memdb export` is restored whole.

    A knowledge base also takes PDF, Office, HTML, CSV and text files, and folders of them. A file that cannot be read
    is named, the others go in, and the status is 1.

    A collection of skills also takes a folder of SKILL.md files. Nothing in it is run.
    """
    collection = target.open(embedder=embedder, language=language)
    if text is not None:
        if files:
            raise click.UsageError("Give --text or a FILE, not both.")
        refuse_options([*_READING_OPTIONS, "root", "prune", "password"], "is for files, not for --text.")
        _add_text(target, collection, text, key, documents["metadata"], on_conflict, ttl)
        return
    refuse_options(["key"], "is for --text. To name the column that holds the keys, give --key-field.")
    if are_documents(collection, files):
        click.get_current_context().exit(add_documents(target, collection, files, documents))
    if len(files) > 1:
        raise click.UsageError("Give one file, so that the add is all or nothing. JSON Lines can be joined with cat.")
    if isinstance(collection, memdb.Skills) and files and _means_skill_folder(files[0]):
        refuse_options([*_READING_OPTIONS, "ttl"], "is for rows, not for a folder of skills.")
        with progress_bar() as report:
            written = collection.add_folder(files[0], on_conflict=on_conflict, progress=report)
        say(f"Added {counted(written)} to {target}.")
        return
    if not files and sys.stdin.isatty():
        raise click.UsageError("Give a FILE or --text, or pipe the rows in. To type them, give - as the file.")
    if files and " " in files[0] and not os.path.lexists(files[0]):
        raise InvalidInputError(f"{files[0][:200]}: No such file or directory. To store it as a text, give --text.")
    reading = RowReading(collection, key_field, text_field, string_field, timezone)
    file, reader = sys.stdin.buffer if files in {(), ("-",)} else files[0], partial(JSONOrTableRows, reading=reading)
    with open_rows(file, "standard input", reader=reader, encoding=_known(documents["encoding"])) as rows:
        read, written = add_rows(reading, rows, on_conflict, ttl)
    why = "were skipped: their keys were taken" if on_conflict == "skip" else "gave way to later rows with their keys"
    say(
        f"Added {counted(written)} to {target}." + (f" {read - written:,} of {read:,} {why}." if read > written else "")
    )


def _means_skill_folder(path: str) -> bool:
    """A Markdown file is never rows, and `add_folder` tells the user to give its folder."""
    return os.path.isdir(path) or path.lower().endswith(".md")  # noqa: PTH112 (Path("") is a folder)


def _known(encoding: str | None) -> str | None:
    from memdb.documents.decoding import check_encoding

    try:
        check_encoding(encoding or "utf-8")
    except InvalidInputError as error:
        raise click.UsageError(str(error).replace("encoding=", "--encoding")) from None
    return encoding


def _add_text(
    target: Target,
    collection: memdb.Collection[Any],
    text: str,
    key: str | None,
    metadata: Any,
    on_conflict: OnConflict,
    ttl: timedelta | None,
) -> None:
    if isinstance(collection, memdb.Knowledge):
        refuse_options(["on_conflict", "ttl"], "is for rows, and in a knowledge base --text is a document.")
        if key is None:
            raise click.UsageError("In a knowledge base --text is a document. Name its source with --key.")
        say(f"{collection.add_text(key, text, metadata=metadata):7} {key}")
        return
    field = collection.kind.key
    row = {text_field(collection): text, "metadata": metadata} | ({} if key is None else {field: key})
    record = RowReading(collection).record_of(row)
    if collection.add([record], on_conflict=on_conflict, ttl=ttl):
        say(f"Added 1 record to {target}, with the key {getattr(record, field)}")
    else:
        say(f"Added 0 records to {target}: the key is taken.")


def add_rows(
    reading: RowReading, rows: Iterable[dict[str, Any]], on_conflict: OnConflict, ttl: timedelta | None = None
) -> tuple[int, int]:
    """Returns how many records were read, and how many written."""
    collection, rest = reading.collection, iter(rows)
    first = list(itertools.islice(rest, 1))
    read = blank = 0

    def lines() -> Iterator[dict[str, Any]]:
        nonlocal read
        for row in itertools.chain(first, rest):
            # The export of an empty collection is one line, with no record.
            read += row.keys() != {RESERVED}
            yield row

    def records() -> Iterator[Any]:
        nonlocal blank
        for row in lines():
            if RESERVED in row:
                raise InvalidInputError("This line is from an export, and those before it are not. Add each by itself.")
            in_openai_format = isinstance(collection, memdb.Messages) and "text" not in row and not reading.text_field
            if in_openai_format:
                refuse_options(["key_field", "timezone"], "needs rows with a text. Name it with --text-field.")
                yield row
            else:
                record = reading.record_of(row)
                blank += not any(getattr(record, name).strip() for name in collection.kind.searched)
                yield record
            if read % _REPORT_ROWS == 0:
                report("reading", read, 0)
        if read >= _REPORT_ROWS:
            report("reading", read, read)

    with progress_bar() as report:
        if first and RESERVED in first[0]:
            refuse_options([*_READING_OPTIONS, "ttl"], "is for rows. An export is restored as it is.")
            written = collection.restore(lines(), on_conflict=on_conflict, progress=report)
        else:
            written = collection.add(records(), on_conflict=on_conflict, ttl=ttl, progress=report)
    if blank:
        note(f"Rows with no text to search: {blank:,} of {read:,}.")
    return read, written
