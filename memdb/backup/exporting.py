"""A collection as the lines of an export."""

from collections.abc import Callable, Iterator
from typing import Any

from memdb.backup import snapshots
from memdb.backup.format import FORMAT, RESERVED, Extras, Header, StoredVector
from memdb.connections.connection import Connection
from memdb.engine import reads
from memdb.engine.catalog import Catalog, read_catalog
from memdb.engine.kind import Kind
from memdb.errors import NotFoundError
from memdb.records import Node, Passage, R, Record

# A page starts small, and grows toward these.
_PAGE_ROWS = 500
_PAGE_CHARACTERS = 4 * 2**20
_PAGE_NUMBERS = 2**18


def export(
    connection: Connection,
    kind: Kind[R],
    name: str,
    write: Callable[[dict[str, Any]], object],
    progress: Callable[[str, int, int], None],
) -> int:
    """Hand each line to `write`, oldest record first, all from one snapshot. Returns how many records there were."""
    with snapshots.snapshot(connection):
        catalog = read_catalog(connection, kind.name, name)
        if catalog is None:
            raise NotFoundError(f"There is no collection {kind.name}/{name}. `memdb ls` lists those that there are.")
        source = vars(catalog.vectors.source) if catalog.vectors else {}
        header = Header(kind=kind.name, name=name, language=catalog.language, **source)

        # A line is held back until the next one shows that it is not the last.
        pages, count = _pages(connection, kind, name, catalog), 0
        held: tuple[R | None, Extras] = None, Extras()
        for page in pages:
            for line in page:
                if count:
                    write(_line(*held, header if count == 1 else None))
                held, count = line, count + 1
            progress("exporting", count, catalog.entries)
        record, extras = held
        extras.records = count
        if kind.record is Passage:
            extras.documents += snapshots.read_empty_documents(connection, catalog.id, name)
        write(_line(record, extras, header if count <= 1 else None))
        return count


def _line(record: Record | None, extras: Extras, header: Header | None) -> dict[str, Any]:
    if header is not None:
        extras.format, extras.collection = FORMAT, header
    # A record is read with every field set, but for the costs that were never recorded.
    fields = {} if record is None else record.model_dump(mode="json", exclude_unset=True)
    shared = {name: fields.pop(name) for name in Record.model_fields if name in fields}
    return fields | shared | {RESERVED: extras.model_dump(mode="json", exclude_defaults=True)}


def _pages(connection: Connection, kind: Kind[R], name: str, catalog: Catalog) -> Iterator[list[tuple[R, Extras]]]:
    stored = catalog.vectors
    query = stored and snapshots.vectors_query(connection, catalog.id, stored.id)
    most = min(_PAGE_ROWS, _PAGE_NUMBERS // stored.source.dimensions) if stored else _PAGE_ROWS
    after, size = None, 4
    while True:
        records, after, characters = reads.read_page(connection, kind, name, None, "created_at", after, size)
        if not records:
            return
        keys = [str(kind.key_of(record)) for record in records]
        vectors = snapshots.read_vectors(connection, catalog.id, query, keys) if query else {}
        children = snapshots.read_children(connection, catalog.id, keys) if kind.record is Node else {}
        documents = snapshots.read_documents(connection, catalog.id, name, keys) if kind.record is Passage else {}
        yield [
            (
                record,
                Extras(
                    vector=StoredVector.of(vectors[key], kind.text_of(record)) if key in vectors else None,
                    children=children.get(key, []),
                    documents=[documents[key]] if key in documents else [],
                ),
            )
            for key, record in zip(keys, records, strict=True)
        ]
        size = max(1, min(4 * size, most, size * _PAGE_CHARACTERS // (characters + 1)))
