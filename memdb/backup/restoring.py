"""Putting an export back: all of it is checked first, and then written in one transaction."""

import dataclasses
import itertools
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from memdb.arguments import Progress
from memdb.backup.feedback import WaitingFeedback
from memdb.backup.format import FORMAT, Extras, Header
from memdb.connections.connection import Connection
from memdb.connections.long_calls import long_call
from memdb.engine.catalog import Catalog, VectorSource
from memdb.engine.hooks import Attached
from memdb.engine.kind import Kind, named_problems
from memdb.engine.learning import queries
from memdb.engine.reference import Reference
from memdb.engine.vectors import splitting
from memdb.engine.vectors.choice import EmbedderChoice
from memdb.engine.writing.adding import store, write_spool
from memdb.engine.writing.embedding import check_source, embed_missing
from memdb.engine.writing.spool import Spool, open_spool
from memdb.errors import InvalidInputError
from memdb.formats.files import File, TemporaryRows, temporary_rows
from memdb.formats.rows import RESERVED, open_rows

logger = logging.getLogger("memdb")

_PLAIN = f"To add only its records, without vectors, edges or documents, pipe it through: jq -c 'del(.{RESERVED})'."


@long_call()
def restore(ref: Reference[Any], file: File | Iterable[dict[str, Any]], on_conflict: str, progress: Progress) -> int:
    """Returns how many records were written."""
    kind = ref.kind
    with read_export(ref, file, on_conflict) as (header, spool, attachments, feedback):
        ref = _as_exported(ref, header)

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


@contextmanager
def read_export(
    ref: Reference[Any], file: File | Iterable[dict[str, Any]], on_conflict: str
) -> Iterator[tuple[Header, Spool, TemporaryRows, WaitingFeedback]]:
    """Check a whole export, and hold its records, their attachments and their feedback in temporary files."""
    is_path = isinstance(file, str | os.PathLike)
    is_file = is_path or hasattr(file, "read") or not isinstance(file, Iterable)
    with open_spool(on_conflict) as spool, temporary_rows() as attachments, temporary_rows() as feedback_rows:
        feedback = WaitingFeedback(feedback_rows)
        try:
            with open_rows(file) if is_file else nullcontext(file) as rows:  # type: ignore[arg-type]
                header = _fill(spool, attachments, feedback, ref, iter(rows))  # type: ignore[arg-type]
        except InvalidInputError as error:
            if is_path and str(file) not in str(error):
                raise InvalidInputError(f"{file}: {error}") from None
            raise
        yield header, spool, attachments, feedback


def _as_exported(ref: Reference[Any], header: Header) -> Reference[Any]:
    """The collection with the export's analyzer, language and embedder, unless it has its own or was given one."""
    catalog, choice, language = ref.refresh(primary=True), ref.choice, ref.language
    if catalog is None:
        language = language or header.language.replace('"', "").lower()
    # The default from `connect` must not replace the export's embedder: it may be a host that never saw these texts.
    takes_exported = catalog is None or (catalog.source is not None and catalog.source.matches(header.source))
    if choice.inherited and takes_exported and (choice.embedder is None or choice.embedder.name != header.embedder):
        choice = EmbedderChoice()
    return dataclasses.replace(ref, analyzer=header.analyzer, language=language, choice=choice)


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
    spool: Spool,
    attachments: TemporaryRows,
    feedback: WaitingFeedback,
    ref: Reference[Any],
    rows: Iterator[dict[str, Any]],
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
            entry, texts = kind.restored(kind.validated(fields | {"expires_at": extras.expires_at}))
            entry = dataclasses.replace(entry, updated_at=extras.updated_at)
            spool.put(entry, extras.vector.numbers_for(texts, header.dimensions) if extras.vector else None)
            read, key = read + 1, entry.key
            if extras.feedback is not None:
                feedback.put(key, extras.feedback, header)
        if extras.model_extra:
            attachments.append([key, extras.model_extra])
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


def _read(attachments: TemporaryRows, kind: Kind[Any]) -> Attached:
    return ((key, kind.hooks.attachment.model_validate(fields)) for key, fields in attachments)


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
