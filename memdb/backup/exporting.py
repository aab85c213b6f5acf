"""Writing a collection as the lines of an export, oldest record first, all from one snapshot."""

import json
import re
from collections.abc import Iterator
from typing import Any

from memdb.arguments import Progress
from memdb.backup.feedback import read_feedback
from memdb.backup.format import FORMAT, Extras, Header, StoredVector
from memdb.connections.connection import Connection
from memdb.engine import paging
from memdb.engine.catalog import Catalog, read_catalog
from memdb.engine.reference import Reference
from memdb.engine.vectors import sets
from memdb.errors import ConflictError, NotFoundError
from memdb.formats.files import File, whole_file
from memdb.formats.rows import RESERVED
from memdb.records import Record

# A page holds at most this many of its vectors' numbers.
_PAGE_NUMBERS = 2**18
# JSON allows these in a string, but some readers end a line at them, and a terminal may obey them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

# A record, the reserved key's value, and the fields of the kind's attachment.
_Line = tuple[Record | None, Extras, dict[str, Any]]


def export(ref: Reference[Any], file: File, progress: Progress) -> int:
    """Returns how many records there were."""
    with ref.provider.snapshot() as connection:
        return export_from(connection, ref, file, progress)


def export_from(connection: Connection, ref: Reference[Any], file: File, progress: Progress) -> int:
    catalog = read_catalog(connection, ref.address)
    if catalog is None:
        raise NotFoundError(f"There is no collection {ref.label}. `memdb ls` lists those that there are.")
    source = vars(catalog.source) if catalog.source else {}
    header = Header(
        kind=ref.kind.name, name=ref.address.name, language=catalog.language, analyzer=catalog.analyzer, **source
    )
    began = _transaction_start(connection, catalog)
    with whole_file(file) as write:
        # A line is held back until the next one shows that it is not the last.
        held: _Line = None, Extras(), {}
        count = 0
        for page in _pages(connection, ref, catalog):
            for line in page:
                if count:
                    write(_as_json(ref, held, header if count == 1 else None))
                held, count = line, count + 1
            progress("exporting", count, catalog.entries)
        held[1].records = count
        last = *held[:2], ref.kind.hooks.export_rest(connection, catalog.id, held[2])
        if _transaction_start(connection, catalog) != began:
            raise ConflictError(f"{ref.label} moved to another worker during the export. Run it again.")
        write(_as_json(ref, last, header if count <= 1 else None))
    return count


def _transaction_start(connection: Connection, catalog: Catalog) -> object:
    """When the transaction began on the server that holds the collection. On Citus each worker has its own."""
    return connection.rows("select extract(epoch from transaction_timestamp())", collection=catalog.id)


def _as_json(ref: Reference[Any], line: _Line, header: Header | None) -> str:
    record, extras, attached = line
    if header is not None:
        extras.format, extras.collection = FORMAT, header
    # A record is read with every field set, but for the costs that were never recorded.
    fields = {} if record is None else record.model_dump(mode="json", exclude_unset=True, exclude={"expires_at"})
    shared = {name: fields.pop(name) for name in Record.model_fields if name in fields}
    reserved = extras.model_dump(mode="json", exclude_defaults=True)
    reserved |= ref.kind.hooks.attachment(**attached).model_dump(mode="json", exclude_defaults=True)
    text = json.dumps(fields | shared | {RESERVED: reserved}, ensure_ascii=False)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def _pages(connection: Connection, ref: Reference[Any], catalog: Catalog) -> Iterator[list[_Line]]:
    kind, source = ref.kind, catalog.source
    most = min(paging.PAGE_ROWS, _PAGE_NUMBERS // source.dimensions) if source else paging.PAGE_ROWS
    listing = paging.Listing(kind, ref.address, kind.hooks.export_order or paging.ordering("created_at"))
    for rows in listing.pages(lambda read: read(connection), page_rows=most):
        records = [kind.to_record(row) for row in rows]
        keys = [str(kind.key_of(record)) for record in records]
        vectors = sets.read_vectors(connection, catalog, keys) if source else {}
        feedback = read_feedback(connection, catalog, keys)
        attached = kind.hooks.export(connection, catalog.id, keys)
        yield [
            (
                record,
                Extras(
                    vector=StoredVector.of(vectors[key], kind.text_of(record)) if key in vectors else None,
                    updated_at=record.updated_at,
                    expires_at=record.expires_at,
                    feedback=feedback.get(key),
                ),
                attached.get(key, {}),
            )
            for key, record in zip(keys, records, strict=True)
        ]
