"""Putting an export back: all of it is checked first, and then written in one transaction."""

import dataclasses
import itertools
import json
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import IO, Any

from memdb.arguments import Progress
from memdb.backup.feedback import WaitingFeedback, waiting_feedback
from memdb.backup.format import FORMAT, Extras, Header
from memdb.connections.connection import Connection
from memdb.engine.catalog import Catalog, VectorSource
from memdb.engine.hooks import Attached
from memdb.engine.kind import Kind, named_problems
from memdb.engine.learning import queries
from memdb.engine.reference import Reference
from memdb.engine.vectors import splitting
from memdb.engine.writing.adding import store, write_spool
from memdb.engine.writing.embedding import check_source, embed_missing
from memdb.engine.writing.spool import Spool, open_spool
from memdb.errors import InvalidInputError
from memdb.formats.rows import RESERVED, File, open_rows

logger = logging.getLogger("memdb")

_PLAIN = f"To add only its records, without vectors, edges or documents, pipe it through: jq -c 'del(.{RESERVED})'."


def restore(ref: Reference[Any], file: File | Iterable[dict[str, Any]], on_conflict: str, progress: Progress) -> int:
    """Returns how many records were written."""
    is_file = isinstance(file, str | os.PathLike) or hasattr(file, "read") or not isinstance(file, Iterable)
    kind = ref.kind
    with (
        open_spool(on_conflict) as spool,
        tempfile.TemporaryFile("w+", encoding="utf-8") as attachments,
        waiting_feedback() as feedback,
    ):
        with open_rows(file) if is_file else nullcontext(file) as rows:  # type: ignore[arg-type]
            header = _fill(spool, attachments, feedback, ref, iter(rows))  # type: ignore[arg-type]
        ref = dataclasses.replace(ref, analyzer=header.analyzer)
        if ref.language is None and ref.refresh(primary=True) is None:
            ref = dataclasses.replace(ref, language=header.language.replace('"', "").lower())

        def write(connection: Connection, catalog: Catalog) -> int:
            wanted = kind.hooks.before_restore(connection, catalog, _read(attachments, kind), replace=spool.replace)
            if not spool.replace:
                feedback.skip_known(connection, catalog.id)
            written = write_spool(connection, catalog, ref, spool, progress, wanted, restoring=True)
            splitting.mark_restored(connection, catalog.id, spool)
            feedback.write(connection, catalog, header)
            kind.hooks.after_restore(connection, catalog, _read(attachments, kind))
            return written

        written = store(ref, spool, write, embed=partial(_embed, header.source), exclusive=True, progress=progress)
        ref.provider.after_commit(partial(splitting.split_after_restore, ref))
        if feedback.has_queries:
            queries.embed_missing(ref)
        if spool.source is None and header.source is not None and not ref.choice.given:
            logger.warning("%s is keyword-only, so the export's vectors were left out.", ref.label)
        elif spool.source is not None and (missing := spool.count().unembedded):
            logger.warning(
                "%s of the records have no vector for their text, and no embedder is at hand to make one. "
                "Only keyword search finds them until they are added again.",
                f"{missing:,}",
            )
    return written


def check(ref: Reference[Any], file: File) -> None:
    """Raise what `restore` would for a file that is damaged, and write nothing."""
    with (
        open_spool("replace") as spool,
        tempfile.TemporaryFile("w+", encoding="utf-8") as attachments,
        waiting_feedback() as feedback,
        open_rows(file) as rows,
    ):
        _fill(spool, attachments, feedback, ref, iter(rows))


def _extras(row: dict[str, Any], kind: Kind[Any]) -> Extras:
    if not isinstance(row.get(RESERVED), dict):
        raise InvalidInputError(f"The file is an export, but this line has no {RESERVED} object. {_PLAIN}")
    try:
        with named_problems():
            extras = Extras.model_validate(row[RESERVED])
            kind.hooks.attachment.model_validate(extras.model_extra)
            return extras
    except InvalidInputError as error:
        raise InvalidInputError(f"{RESERVED}.{error}") from None


def _header(row: object, ref: Reference[Any]) -> Header:
    if not isinstance(row, dict) or not isinstance(reserved := row.get(RESERVED), dict):
        raise InvalidInputError(f"The file is not an export: it does not start with a line that has {RESERVED}.")
    version = reserved.get("format")
    if isinstance(version, int) and not 1 <= version <= FORMAT:
        raise InvalidInputError(
            f"The export is in format {version}, and this release reads up to format {FORMAT}. Upgrade memdb."
        )
    with named_problems():
        header = Extras.model_validate(reserved).collection
    if version is None or header is None:
        raise InvalidInputError(f"The file is part of an export, without its first line. {_PLAIN}")
    if header.kind != ref.kind.name:
        raise InvalidInputError(
            f"The file is an export of {header.kind}/{header.name}, so it cannot go into {ref.label}. "
            f"Add it to {header.kind}/NAME."
        )
    return header


def _fill(
    spool: Spool, attachments: IO[str], feedback: WaitingFeedback, ref: Reference[Any], rows: Iterator[dict[str, Any]]
) -> Header:
    """Records go to the spool, and what the kind attaches to them goes to `attachments`."""
    first: Any = next(rows, None)
    header, kind, read, expected = _header(first, ref), ref.kind, 0, None
    spool.source = header.source
    for position, row in enumerate(itertools.chain([first], rows)):
        if expected is not None:
            raise InvalidInputError("There is more after the export's last line. Add one export at a time.")
        extras, key = _extras(row, kind), None
        if position and extras.collection is not None:
            raise InvalidInputError("A second export begins here, and the first is cut short. Export it again.")
        if fields := {name: value for name, value in row.items() if name != RESERVED}:
            entry = kind.to_entry(kind.validated(fields | {"expires_at": extras.expires_at}))
            entry = dataclasses.replace(entry, updated_at=extras.updated_at)
            spool.put(entry, extras.vector.numbers_for(entry.text, header.dimensions) if extras.vector else None)
            read, key = read + 1, entry.key
            if extras.feedback is not None:
                feedback.put(key, extras.feedback, header)
        if extras.model_extra:
            print(json.dumps([key, extras.model_extra]), file=attachments)
        expected = extras.records
    if expected is None:
        raise InvalidInputError(
            f"The export is cut short: its last line is missing, after {read:,} records. Nothing was written. "
            f"Copy or export it again. {_PLAIN}"
        )
    if expected != read:
        raise InvalidInputError(
            f"The export was written with {expected:,} records, and has {read:,} now. Nothing was written. {_PLAIN}"
        )
    return header


def _read(attachments: IO[str], kind: Kind[Any]) -> Attached:
    attachments.seek(0)
    return ((key, kind.hooks.attachment.model_validate(fields)) for key, fields in map(json.loads, attachments))


def _embed(
    exported: VectorSource | None,
    ref: Reference[Any],
    spool: Spool,
    catalog: Catalog | None,
    trust_stored: bool,
    progress: Progress,
) -> None:
    """The embedding step of an add, with the file's vectors wherever they suit the collection."""
    choice = ref.choice
    source = catalog.source if catalog else choice.new_source() if choice.given else exported
    check_source(ref, catalog, source, supplied=False)
    spool.settle_source(source)
    if source is None or (source.matches(exported) and choice.embedder is None and not source.loadable):
        return
    if spool.count().unembedded:
        embed_missing(ref, spool, source, None, progress)
