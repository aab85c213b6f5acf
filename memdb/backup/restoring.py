"""Putting an export back: all of it is checked first, and then written in one transaction."""

import dataclasses
import itertools
import json
import logging
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

from memdb.backup.format import FORMAT, RESERVED, Extras, Header
from memdb.connections.connection import Connection
from memdb.engine import values
from memdb.engine.catalog import Catalog, VectorSource
from memdb.engine.kind import Kind, named_problems
from memdb.engine.reference import Scope
from memdb.engine.writing.adding import Addition, Progress, spooling
from memdb.engine.writing.spool import Spool, Waiting
from memdb.errors import InvalidInputError
from memdb.kinds.knowledge import documents
from memdb.kinds.knowledge.documents import StoredDocument
from memdb.kinds.search_space import graph
from memdb.records import Node, Passage, R

logger = logging.getLogger("memdb")

_PLAIN = f"To add only its records, without vectors, edges or documents, pipe it through: jq -c 'del(.{RESERVED})'."


def is_export(row: dict[str, Any]) -> bool:
    return RESERVED in row


def restore(scope: Scope[R], rows: Iterable[dict[str, Any]], on_conflict: str, progress: Progress) -> tuple[int, int]:
    """Returns how many records were read, and how many written. `rows` has at least one line."""
    lines = iter(rows)
    first = next(lines)
    header = _header(first, scope)
    with spooling(on_conflict) as spool, tempfile.TemporaryFile("w+", encoding="utf-8") as relations:
        read = _fill(spool, relations, scope.kind, header, itertools.chain([first], lines))
        if scope.language is None and scope.refresh(primary=True) is None:
            scope = dataclasses.replace(scope, language=header.language.replace('"', "").lower())
        restoration = _Restoration(scope, spool, relations, header.source, on_conflict == "replace", progress)
        written = restoration.commit(restoration.write_all, exclusive=True)
    if restoration.shortfall:
        logger.warning("%s", restoration.shortfall)
    return read, written


def _extras(row: dict[str, Any]) -> Extras:
    if not isinstance(row.get(RESERVED), dict):
        raise InvalidInputError(f"The file is an export, but this line has no {RESERVED} object. {_PLAIN}")
    try:
        with named_problems():
            return Extras.model_validate(row[RESERVED])
    except InvalidInputError as error:
        raise InvalidInputError(f"{RESERVED}.{error}") from None


def _header(row: dict[str, Any], scope: Scope[Any]) -> Header:
    version = row[RESERVED].get("format") if isinstance(row[RESERVED], dict) else None
    if isinstance(version, int) and version != FORMAT:
        raise InvalidInputError(
            f"The export is in format {version}, and this release reads format {FORMAT}. Upgrade memdb."
        )
    header = _extras(row).collection
    if version is None or header is None:
        raise InvalidInputError(f"The file is part of an export, without its first line. {_PLAIN}")
    if header.kind != scope.kind.name:
        raise InvalidInputError(
            f"The file is an export of {header.kind}/{header.name}, so it cannot go into {scope.label}. "
            f"Add it to {header.kind}/NAME."
        )
    return header


def _fill(spool: Spool, relations: IO[str], kind: Kind[Any], header: Header, rows: Iterator[dict[str, Any]]) -> int:
    """Records go to the spool, and edges and documents to `relations`. Returns how many records there were."""
    read, expected = 0, None
    for position, row in enumerate(rows):
        if expected is not None:
            raise InvalidInputError("There is more after the export's last line. Add one export at a time.")
        extras, key = _extras(row), None
        if position and extras.collection is not None:
            raise InvalidInputError("A second export begins here, and the first is cut short. Export it again.")
        if fields := {name: value for name, value in row.items() if name != RESERVED}:
            entry = kind.to_entry(kind.validated(fields))
            spool.put(entry, extras.vector.numbers_for(entry.text, header.dimensions) if extras.vector else None)
            read, key = read + 1, entry.key
        if (extras.children and (kind.record is not Node or key is None)) or (
            extras.documents and kind.record is not Passage
        ):
            raise InvalidInputError(f"{RESERVED}: only a node has children, and only a knowledge base has documents.")
        if extras.children or extras.documents:
            children = [values.clean_key(child, f"{RESERVED}.children") for child in extras.children]
            print(json.dumps([key, children, [d.model_dump(mode="json") for d in extras.documents]]), file=relations)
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
    return read


class _Restoration(Addition[R]):
    """An add that takes its vectors from the file wherever they suit the collection."""

    def __init__(
        self,
        scope: Scope[R],
        spool: Spool,
        relations: IO[str],
        exported: VectorSource | None,
        replace: bool,
        progress: Progress,
    ) -> None:
        super().__init__(scope, spool, None, replace, progress, exported)
        self._relations = relations
        self._exported = exported
        self._skipped_sources: set[str] = set()
        # What the restored collection lacks, for the user to hear of.
        self.shortfall = ""

    def write_all(self, connection: Connection, catalog: Catalog) -> int:
        # A document is replaced or skipped whole, so that passages of two versions never mix.
        self._skipped_sources.clear()
        for document in self._documents():
            if not self._replace and documents.read_source(connection, self._scope.name, document.source).exists:
                self._skipped_sources.add(document.source)
                continue
            if catalog.entries:
                documents.delete_source(connection, catalog.id, document.source)
            documents.put_document(connection, catalog.id, document)
        written = self.write(connection, catalog)
        if self._scope.kind.record is Node:
            graph.link_many(connection, catalog.id, self._edges())
        return written

    def _related(self) -> Iterator[Any]:
        self._relations.seek(0)
        return map(json.loads, self._relations)

    def _documents(self) -> Iterator[StoredDocument]:
        return (StoredDocument.model_validate(document) for _, _, carried in self._related() for document in carried)

    def _edges(self) -> Iterator[tuple[str, str]]:
        return ((parent, child) for parent, children, _ in self._related() for child in children)

    def _prepare(self, catalog: Catalog | None, *, embed_all: bool) -> None:
        scope, choice, exported = self._scope, self._scope.choice, self._exported
        if catalog is not None:
            scope.check_language(catalog)
            source = catalog.source
        else:
            source = choice.new_source() if choice.given else exported
        earlier, self._source = self._source, source
        kept = source is not None and earlier is not None and source.matches(earlier)
        if not kept:
            self._spool.forget_vectors()
        if source is None:
            if choice.embedder is not None and not choice.inherited:
                raise choice.no_vectors(scope.label)
            if exported is not None and not choice.given:
                self.shortfall = f"{scope.label} is keyword-only, so the export's vectors were left out."
            return
        choice.check(source, scope.label)
        batches = self._spool.batches(itertools.repeat(1000))
        missing = sum(row.vector is None and not row.blank for batch in batches for row in batch)
        if missing and kept and choice.embedder is None and not source.loadable:
            self.shortfall = (
                f"{missing:,} of the records have no vector for their text, and no embedder is at hand to make one. "
                "Only keyword search finds them until they are added again."
            )
        elif missing:
            self._embed(source, None)

    def _wanted(self, batch: list[Waiting]) -> list[Waiting]:
        skipped = self._skipped_sources
        return [row for row in batch if json.loads(row.json)["source"] not in skipped] if skipped else batch

    def _write_vectors(
        self,
        connection: Connection,
        catalog: Catalog,
        set_id: int,
        rows: list[Waiting],
        ids: dict[str, int],
        deferred: bool,
    ) -> None:
        super()._write_vectors(connection, catalog, set_id, [row for row in rows if row.vector], ids, deferred)
