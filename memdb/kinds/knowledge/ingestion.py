"""Keeping a knowledge base's passages in step with files and texts. Each document is one transaction."""

import codecs
import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from memdb.arguments import Progress, no_progress
from memdb.connections.connection import Connection
from memdb.documents import DEFAULT_WINDOW, Document, estimate_tokens, read_document, read_text, split_passages
from memdb.documents.decoding import check_encoding
from memdb.documents.finding import Listing, holds_file, is_folder, other_names
from memdb.documents.reading import READER_VERSION, hash_file, is_markdown, is_text
from memdb.engine import values
from memdb.engine.catalog import Catalog, VectorSource, read_catalog
from memdb.engine.kind import text_hash
from memdb.engine.reference import Reference
from memdb.engine.upkeep import tasks
from memdb.engine.writing.adding import store, write_spool
from memdb.engine.writing.embedding import embed_spool
from memdb.engine.writing.validating import spooled
from memdb.errors import DocumentError, InvalidInputError
from memdb.inference.embedders import token_window
from memdb.kinds.knowledge import documents
from memdb.kinds.knowledge.documents import NO_SOURCE, Reading, SourceState, StoredDocument
from memdb.kinds.knowledge.report import IngestFailure, IngestReport, add_remarks
from memdb.records import Passage
from memdb.retrying import after, retry

T = TypeVar("T")
Outcome = Literal["added", "updated", "unchanged"]

# Some embedders read thousands of tokens, but a passage that long is too coarse to find, cite or put in a prompt.
MAX_WINDOW = 512
# Every passage repeats its source. No path is longer than this.
MAX_SOURCE_CHARACTERS = 4096
# With a hash and a number after it, this much of a source still fits a key.
_SOURCE_IN_KEY = 460
# The progress within a document is shown from this many passages.
_LONG_DOCUMENT = 500
_ATTEMPTS = 3


class _Changed(DocumentError):
    """The file changed while it was being read, or another writer stored a version of it that may be newer."""

    def __init__(self) -> None:
        super().__init__("The file kept changing while it was being read. Add it again once it is saved.")


def check_text(source: object, text: object) -> None:
    if not isinstance(source, str):
        raise values.wrong_type("source", "a string", source)
    if not 0 < len(source) <= MAX_SOURCE_CHARACTERS:
        raise InvalidInputError(f"source has {len(source):,} characters; it must have 1 to {MAX_SOURCE_CHARACTERS:,}.")
    if values.clean_text(source, "source") != source:
        raise InvalidInputError(f"source {source!r} holds a NUL or a lone surrogate, which PostgreSQL cannot store.")
    values.clean_text(text, f"The text of {source!r}")


def passage_key(source: str, number: int) -> str:
    """Keys sort in reading order. A shortened source is longer than any whole one, so no two can collide."""
    if len(source) > _SOURCE_IN_KEY:
        source = f"{source[:_SOURCE_IN_KEY]}~{text_hash(source).hex()}"
    return f"{source}#{number:06}"


class Ingestion:
    """One call of `ingest` or `add_text`."""

    def __init__(self, ref: Reference[Passage], metadata: dict[str, Any] | None, progress: Progress | None = None):
        if not isinstance(metadata, dict | None):
            raise values.wrong_type("metadata", "a dict", metadata)
        self._ref = ref
        self._metadata = None if metadata is None else values.clean_json(metadata, "metadata")
        self._progress = progress or no_progress
        # The earlier sources of files that were stored again under another root.
        self._renamed: list[str] = []
        catalog = ref.refresh(primary=True)
        self._vectors: VectorSource | None = ref.choice.new_source() if catalog is None else None
        if catalog is not None:
            ref.check_language(catalog)
            self._vectors = catalog.source

    def add_text(self, source: str, text: str) -> Outcome:
        content_hash = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
        state = self._read(documents.read_source, source)
        wanted = self._wanted(state, source, content_hash, is_file=False, encoding=None)
        if _is_current(state, wanted):
            return "unchanged"
        return self._replace(wanted, read_text(text, markdown=is_markdown(source)), None)[0]

    def add_files(self, listing: Listing, *, prune: bool, password: str | None, encoding: str | None) -> IngestReport:
        for name, value in (("password", password), ("encoding", encoding)):
            if not isinstance(value, str | None):
                raise values.wrong_type(name, "a string", value)
        if encoding is not None:
            check_encoding(encoding)
            encoding = codecs.lookup(encoding).name
        report = IngestReport(skipped=sorted(listing.skipped - {*listing.files}))
        failures, written = dict(listing.failures), 0
        for done, (source, path) in enumerate(sorted(listing.files.items()), 1):
            try:
                outcome, stored = self._add_file(
                    source, path, listing.root, password, encoding if is_text(path) else None
                )
            except DocumentError as error:
                failures[source] = str(error)
            else:
                getattr(report, outcome).append(stored.source)
                add_remarks(report, stored)
                if outcome != "unchanged":
                    written += 1
                    # A small document runs no ANALYZE, so without this many would be planned for an empty table.
                    if written >= 16 and written.bit_count() == 1:
                        self._ref.provider.after_commit(tasks.Analyze(self._ref.address))
            self._progress("files", done, len(listing.files))
        report.failed = [IngestFailure(source=source, reason=reason) for source, reason in sorted(failures.items())]
        # Last, so that a renamed file has taken over the vectors of its old name.
        report.removed = sorted(self._renamed + (self._prune(listing) if prune else []))
        return report

    def _add_file(
        self, source: str, path: Path, root: str | None, password: str | None, encoding: str | None
    ) -> tuple[Outcome, StoredDocument]:
        def attempt(_: int) -> tuple[Outcome, StoredDocument]:
            state, content_hash = self._read(documents.read_source, source), hash_file(path)
            earlier = NO_SOURCE if state.document else self._read(documents.find_file, other_names(root, source))
            if earlier.document and earlier.is_edited and earlier.document.content_hash == content_hash:
                # Under a new source the file would be read anew, without the edits.
                return self._add_file(earlier.document.source, path, earlier.document.root, password, encoding)
            wanted = self._wanted(
                earlier if earlier.document else state, source, content_hash, is_file=True, encoding=encoding
            )
            wanted = wanted.model_copy(update={"root": self._settle_root(state.document, wanted.content_hash, root)})
            if state.document is not None and _is_current(state, wanted):
                return "unchanged", state.document
            try:
                document = read_document(path, password=password, encoding=wanted.encoding)
            except DocumentError as error:
                if state.document is None or not _has_same_origin(state, wanted):
                    raise
                # Only the reader has changed. A locked PDF must not start to fail for want of its password.
                remark = Reading(version=0, unread=[f"what an earlier reader missed ({error})"])
                return "unchanged", state.document.model_copy(update={"reading": remark})
            if hash_file(path) != wanted.content_hash:
                raise _Changed
            if state.document and state.is_edited and state.document.content_hash == content_hash:
                # An encoding that is given for a whole folder makes no difference to most of its files.
                before = state.document.encoding
                if before != wanted.encoding and document == read_document(path, encoding=before):
                    wanted = wanted.model_copy(update={"encoding": before})
            result = self._replace(wanted, document, state, earlier.document.source if earlier.document else None)
            self._renamed += [earlier.document.source] if earlier.document else []
            return result

        return retry(attempt, after(_Changed, attempts=_ATTEMPTS))

    def _settle_root(self, stored: StoredDocument | None, content_hash: str, root: str | None) -> str | None:
        """The document's root. It changes if the file has moved, but not for another file of that name."""
        if stored is None or stored.root is None or stored.root == root:
            return root
        ref, old, same = self._ref, stored.root, stored.content_hash == content_hash
        if holds_file(old, stored.source):
            if same:
                return old
            raise DocumentError(
                f"The source is taken by a different file, under the root {old}. Give a root that holds both folders, "
                "or none. To replace that document, remove it first."
            )
        if same:
            # When the whole folder has moved, the files deleted meanwhile are now this root's to prune.
            only = stored.source if is_folder(old) else None
            ref.write(lambda c, catalog: documents.move_root(c, catalog.id, old, root, only), exclusive=True)
        return root

    def _read(self, find: Callable[[Connection, int, T], SourceState], name: T) -> SourceState:
        def read(connection: Connection) -> SourceState:
            catalog = read_catalog(connection, self._ref.address)
            return find(connection, catalog.id, name) if catalog else NO_SOURCE

        return self._ref.provider.read(read, primary=True)

    def _wanted(
        self, state: SourceState, source: str, content_hash: str, *, is_file: bool, encoding: str | None
    ) -> StoredDocument:
        """What to store. An option that was left out stays as it was, but an encoding only for the same bytes."""
        stored, metadata = state.document, self._metadata
        if stored is not None and metadata is None:
            metadata = stored.metadata
        if stored is not None and is_file and encoding is None and stored.content_hash == content_hash:
            encoding = stored.encoding
        return StoredDocument(
            source=source,
            content_hash=content_hash,
            metadata=metadata or {},
            is_file=is_file,
            encoding=encoding,
            embedder=self._vectors.embedder if self._vectors else None,
        )

    def _window(self) -> tuple[int, Callable[[str], int]]:
        ref = self._ref
        known = self._vectors and token_window(ref.choice.embedder_for(self._vectors, ref.label))
        return (min(known[0], MAX_WINDOW), known[1]) if known else (DEFAULT_WINDOW, estimate_tokens)

    def _replace(
        self, wanted: StoredDocument, document: Document, seen: SourceState | None, earlier_source: str | None = None
    ) -> tuple[Outcome, StoredDocument]:
        ref, source = self._ref, wanted.source
        window, count_tokens = self._window()
        keys: list[str] = []

        def passages() -> Iterator[Passage]:
            for number, chunk in enumerate(split_passages(document, window=window, count_tokens=count_tokens), 1):
                keys.append(passage_key(source, number))
                place: dict[str, Any] = {"source": source, "page": chunk.page, "heading": chunk.heading}
                yield Passage(key=keys[-1], text=chunk.trail + chunk.text, metadata=wanted.metadata, **place)

        def progress(stage: str, done: int, total: int) -> None:
            if total >= _LONG_DOCUMENT:
                self._progress(stage, done, total)

        result: tuple[Outcome, StoredDocument] = "unchanged", wanted

        def replace(connection: Connection, catalog: Catalog) -> int:
            nonlocal result
            documents.lock_source(connection, catalog.id, source)
            before = documents.read_source(connection, catalog.id, source)
            stored = before.document
            if stored and _is_current(before, wanted):
                result = "unchanged", stored
                return 0
            if seen and stored and stored != seen.document and stored.content_hash != wanted.content_hash:
                raise _Changed
            if stored and _keeps_edits(before, wanted):
                result = "updated", _apply_metadata(connection, catalog.id, stored, wanted.metadata)
                return 0
            written = write_spool(connection, catalog, ref, spool, progress)
            documents.delete_passages(connection, catalog.id, source, keep=keys)
            if earlier_source is not None:
                documents.lock_source(connection, catalog.id, earlier_source)
                documents.delete_source(connection, catalog.id, earlier_source)
            passages_hash = documents.read_source(connection, catalog.id, source).passages_hash
            is_same = _has_same_origin(before, wanted) and passages_hash == before.passages_hash
            made = _as_read(wanted, document, passages_hash)
            if stored:
                times = {"created_at": stored.created_at, "updated_at": stored.updated_at if is_same else None}
                made = made.model_copy(update=times)
            documents.put_document(connection, catalog.id, made)
            result = "unchanged" if is_same else "updated" if before.exists else "added", made
            return written

        with spooled(ref.kind, passages()) as spool:
            store(ref, spool, replace, embed=partial(embed_spool, by_text=True), progress=progress)
        return result

    def _prune(self, listing: Listing) -> list[str]:
        def locked(connection: Connection, catalog: Catalog) -> list[str]:
            gone = listing.gone(documents.list_files(connection, catalog.id, listing.root))
            for source in gone:
                documents.delete_source(connection, catalog.id, source)
            return gone

        return self._ref.write(locked, exclusive=True) or []


def _as_read(wanted: StoredDocument, document: Document, passages_hash: str | None) -> StoredDocument:
    reading = Reading(
        version=READER_VERSION,
        guessed_encoding=document.guessed_encoding,
        unread=list(document.unread),
    )
    scanned = list(document.pages_without_text)
    return wanted.model_copy(update={"pages_without_text": scanned, "passages_hash": passages_hash, "reading": reading})


def _apply_metadata(
    connection: Connection, collection: int, stored: StoredDocument, metadata: dict[str, Any]
) -> StoredDocument:
    """Give an edited document's passages the keys in which `metadata` differs from what it was ingested with."""
    old = stored.metadata
    changed = {key: value for key, value in metadata.items() if key not in old or _typed(old[key]) != _typed(value)}
    documents.change_metadata(connection, collection, stored.source, changed, list(old.keys() - metadata.keys()))
    stored = stored.model_copy(update={"metadata": metadata, "updated_at": None})
    documents.put_document(connection, collection, stored)
    return stored


def _keeps_edits(state: SourceState, wanted: StoredDocument) -> bool:
    """A user's changes to the passages stay for as long as the text that they were made from is the same."""
    stored = state.document
    same_text = stored and (stored.content_hash, stored.encoding) == (wanted.content_hash, wanted.encoding)
    return state.is_edited and bool(same_text)


def _is_current(state: SourceState, wanted: StoredDocument) -> bool:
    """Whether there is nothing to write."""
    if (stored := state.document) is None:
        return False
    if _keeps_edits(state, wanted):
        return _typed(stored.metadata) == _typed(wanted.metadata)
    return stored.reading is not None and stored.reading.version == READER_VERSION and _has_same_origin(state, wanted)


def _has_same_origin(state: SourceState, wanted: StoredDocument) -> bool:
    def origin(document: StoredDocument) -> tuple[object, ...]:
        metadata = _typed(document.metadata)
        return document.content_hash, document.is_file, document.encoding, document.embedder, metadata

    return state.document is not None and state.intact and origin(state.document) == origin(wanted)


def _typed(value: object) -> object:
    """A JSON value in a form that compares as filters do: to Python, True equals 1."""
    if isinstance(value, dict):
        return {name: _typed(member) for name, member in value.items()}
    return [_typed(member) for member in value] if isinstance(value, list) else (isinstance(value, bool), value)
