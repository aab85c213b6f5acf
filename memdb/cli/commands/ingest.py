"""The part of `memdb add` that takes documents."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

import memdb
from memdb.cli.input.options import Target, json_value
from memdb.cli.output import note, say
from memdb.cli.progress import progress_bar
from memdb.formats.display import counted
from memdb.formats.rows import JSON_SUFFIXES, MAX_LINE_CHARACTERS, RESERVED

F = TypeVar("F", bound=Callable[..., Any])

_ROW_OPTIONS = ("key_field", "text_field", "string_field", "timezone", "ttl")
# A reason names the library's argument.
_ARGUMENT = re.compile(r"\b(password|encoding)=")
_OPTIONS = {
    "root": {"metavar": "FOLDER", "help": "Documents: name each by its path from here, so that the folder may move."},
    "prune": {"is_flag": True, "help": "Documents: remove those that are gone from the given folders."},
    "metadata": {
        "metavar": "JSON",
        "callback": json_value,
        "help": "A JSON object for --text, or for every passage of documents.",
    },
    "password": {"envvar": "MEMDB_PDF_PASSWORD", "help": "Documents: opens locked PDFs. Default: MEMDB_PDF_PASSWORD."},
    "encoding": {
        "metavar": "NAME",
        "help": "The encoding of text files. Default: UTF-8 for rows, detected for documents.",
    },
}


def document_options(command: F) -> F:
    for name, settings in reversed(_OPTIONS.items()):
        command = click.option(f"--{name}", **settings)(command)  # type: ignore[arg-type]
    return command


def _is_rows(name: str) -> bool:
    path = Path(name)
    if name == "-" or path.suffix.lower() in JSON_SUFFIXES:
        return not path.is_dir()
    # Such as /dev/stdin, or the shell's <(command).
    return path.is_fifo() or name == "/dev/stdin" or _is_export(path)


def _is_export(path: Path) -> bool:
    """An export may have been given any name. Its first line has the reserved key."""
    if not os.access(path, os.R_OK) or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.peek(2).startswith(b'{"') and f'"{RESERVED}": {{'.encode() in file.readline(MAX_LINE_CHARACTERS)


def _given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


def refuse_options(names: Iterable[str], why: str) -> None:
    for name in filter(_given, names):
        raise click.UsageError(f"--{name.replace('_', '-')} {why}")


def are_documents(collection: memdb.Collection[Any], paths: tuple[str, ...]) -> bool:
    """Whether the paths are documents and not rows. Options that belong to the other are refused."""
    if isinstance(collection, memdb.Knowledge) and paths and not (len(paths) == 1 and _is_rows(paths[0])):
        if _given("on_conflict"):
            raise click.UsageError("--on-conflict is for rows. A document that has changed is always replaced.")
        refuse_options(_ROW_OPTIONS, "is for rows, and these files are documents. Rows can be piped in.")
        return True
    refuse_options(["root", "prune", "metadata", "password"], "is for documents: memdb add knowledge/NAME PATH...")
    return False


def add_documents(
    target: Target, collection: memdb.Collection[Any], paths: tuple[str, ...], options: dict[str, Any]
) -> int:
    """Returns the command's status."""
    assert isinstance(collection, memdb.Knowledge)
    with progress_bar() as progress:
        report = collection.ingest(paths, progress=progress, **options)
    for outcome in ("added", "updated", "removed"):
        for source in getattr(report, outcome):
            say(f"{outcome:8}{source}")
    for source, pages in report.pages_without_text.items():
        named = f"page{'s' if len(pages) > 1 else ''} {', '.join(map(str, pages))}"
        note(f"Warning: {source}: {named} gave no text. Run OCR on the file to make all of it searchable.")
    for source, encoding in report.guessed_encodings.items():
        note(f"Warning: {source}: its encoding was guessed as {encoding}. If the text is garbled, give --encoding.")
    for source, unread in report.unread.items():
        note(f"Not read in {source}: " + _ARGUMENT.sub(r"--\1", "; ".join(unread)))
    for source in report.skipped:
        note(f"Skipped: {source}")
    for failure in report.failed:
        reason = _ARGUMENT.sub(r"--\1", failure.reason)
        note(f"Failed: {failure.source}: {reason}")
    outcomes = ["added", "updated", "unchanged", *(["removed"] if options["prune"] else []), "failed"]
    counts = {outcome: len(getattr(report, outcome)) for outcome in outcomes}
    if not any(counts.values()):
        from memdb.documents import SUFFIXES

        suffixes = ", ".join(sorted(SUFFIXES - {".doc"}))
        note(f"No documents were found. memdb reads {suffixes}, unless they are hidden.")
    summary = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
    skipped = f" Skipped {counted(len(report.skipped), 'file')} of another type." if report.skipped else ""
    say(f"{target}: {counted(sum(counts.values()), 'document')}: {summary}.{skipped}")
    return 1 if report.failed else 0
