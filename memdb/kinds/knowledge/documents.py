"""The documents of a knowledge base: what each source's passages were made from.

A writer that shares the collection's lock calls `lock_source` first.
"""

import json
import math
from datetime import UTC
from typing import Any, NamedTuple

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from memdb.connections.connection import Connection, Row
from memdb.engine import values
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.writing import entries
from memdb.retrying import after, retry
from memdb.settings import MAX_METADATA_BYTES


class _MorePassages(Exception):
    """Another writer added passages during the wait. Locking them after the document could deadlock."""


class Reading(BaseModel):
    """Which reader made a document's passages, and what it remarked."""

    version: int
    guessed_encoding: str | None = None
    unread: list[str] = Field(default_factory=list)


class StoredDocument(BaseModel):
    """One row of memdb.documents. `model_dump(mode="json")` and `model_validate` carry it through an export."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str
    content_hash: str
    metadata: dict[str, Any] = Field(default_factory=dict)
    is_file: bool = False
    root: str | None = None
    encoding: str | None = None
    embedder: str | None = None
    pages_without_text: list[int] = Field(default_factory=list)
    passages_hash: str | None = None
    created_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None
    # No part of an export: a restored document is read once more, which embeds nothing.
    reading: Reading | None = Field(default=None, exclude=True)


class SourceState(NamedTuple):
    """A source's document, if it has one, and the hash of the passages that it has now, if any."""

    document: StoredDocument | None
    passages_hash: str | None

    @property
    def exists(self) -> bool:
        return self.passages_hash is not None or self.intact

    @property
    def intact(self) -> bool:
        """Whether the passages are still those that were made from the document."""
        return self.document is not None and self.document.passages_hash == self.passages_hash

    @property
    def is_edited(self) -> bool:
        """Whether `add`, `update`, `delete` or SQL has changed the document's passages."""
        return self.document is not None and self.exists and not self.intact


NO_SOURCE = SourceState(None, None)
_SELECTION = ", ".join(
    f"{name}::text" if name in ("metadata", "reading") else name for name in StoredDocument.model_fields
)


def _to_document(row: Row) -> StoredDocument:
    fields = dict(zip(StoredDocument.model_fields, row, strict=True))
    times = {name: fields[name].astimezone(UTC) for name in ("created_at", "updated_at")}
    reading = fields["reading"] and Reading.model_validate_json(fields["reading"])
    parsed = {"metadata": json.loads(fields["metadata"]), "reading": reading}
    return StoredDocument.model_validate(fields | times | parsed)


def put_document(connection: Connection, collection: int, document: StoredDocument) -> None:
    """Store a document as it is given, before or after its passages. A time that is left out is the present."""
    as_json = {
        "metadata": values.to_json(values.clean_json(document.metadata, "metadata")),
        "reading": document.reading and document.reading.model_dump_json(),
    }
    connection.rows(
        """insert into memdb.documents (collection_id, source_hash, source, content_hash, metadata, is_file, encoding,
             embedder, pages_without_text, passages_hash, root, reading, created_at, updated_at)
           values (:collection::bigint, memdb.text_hash(:source::text), :source::text, :content_hash::text,
             :metadata::jsonb, :is_file::boolean, :encoding::text, :embedder::text, :pages_without_text::int[],
             :passages_hash::text, :root::text, :reading::jsonb,
             coalesce(:created_at::timestamptz, statement_timestamp()),
             coalesce(:updated_at::timestamptz, statement_timestamp()))
           on conflict (collection_id, source_hash) do update set
             (content_hash, metadata, is_file, encoding, embedder, pages_without_text, passages_hash, root, reading,
              created_at, updated_at)
             = (excluded.content_hash, excluded.metadata, excluded.is_file, excluded.encoding, excluded.embedder,
                excluded.pages_without_text, excluded.passages_hash, excluded.root, excluded.reading,
                excluded.created_at, excluded.updated_at)""",
        collection=collection,
        **dict(document) | as_json,
    )


def read_source(connection: Connection, collection: int, source: str) -> SourceState:
    [(passages_hash, *row)] = connection.rows(
        f"""select memdb.passages_hash(c.id, :source::text), d.* from (select :collection::bigint id) c
            left join lateral (select {_SELECTION} from memdb.documents
              where (collection_id, source_hash) = (c.id, memdb.text_hash(:source::text)) offset 0) d on true""",
        collection=collection,
        source=source,
    )
    # A row with an empty content hash is the placeholder that `lock_source` inserts.
    return SourceState(None if not row[1] else _to_document(tuple(row)), passages_hash)


def find_file(connection: Connection, collection: int, names: list[tuple[str | None, str]]) -> SourceState:
    """The document of a file that has one of these roots and sources."""
    rows = connection.rows(
        """select d.root, d.source from unnest(:sources::text[]) wanted(source),
             lateral (select root, source, is_file from memdb.documents where (collection_id, source_hash)
                      = (:collection::bigint, memdb.text_hash(wanted.source)) offset 0) d
           where d.is_file""",
        collection=collection,
        sources=[source for _, source in names],
    )
    found = next((source for root, source in rows if (root, source) in names), None)
    return NO_SOURCE if found is None else read_source(connection, collection, found)


def change_metadata(connection: Connection, collection: int, source: str, put: dict[str, Any], drop: list[str]) -> None:
    """Set and remove these keys in the metadata of each of a source's passages, and leave their other keys."""
    changed = connection.rows(
        """update memdb.entries set metadata = (metadata - :drop::text[]) || :put::jsonb,
             updated_at = statement_timestamp()
           where collection_id = :collection::bigint and id = any (:ids::bigint[])
           returning key, case when octet_length(metadata::text) > :most::int then metadata::text end""",
        collection=collection,
        ids=list(_passage_keys(connection, collection, source)),
        put=values.to_json(put),
        drop=drop,
        most=MAX_METADATA_BYTES,
    )
    # A restore would refuse a passage past the limit. PostgreSQL's spelling is longer than the one that counts.
    for key, large in changed:
        if large is not None:
            values.clean_json(json.loads(large), f"Together with its own, the metadata of passage {key!r}")


def lock_source(connection: Connection, collection: int, source: str) -> None:
    """Lock a source's passages in key order, and then its document, as a delete of those passages would.

    A source with no document gets a placeholder row, which the caller must replace or delete. Advisory locks would not
    do: the server has room for only some thousands, and one transaction may add more documents than that.
    """

    def attempt(_: int) -> None:
        with connection.atomic():
            if seen := _passage_keys(connection, collection, source):
                entries.lock_entries(connection, collection, list(seen.values()), None)
            connection.rows(
                """insert into memdb.documents (collection_id, source_hash, source, content_hash, metadata, is_file,
                     pages_without_text, created_at, updated_at)
                   values (:collection::bigint, memdb.text_hash(:source::text), :source::text, '', '{}', false, '{}',
                     now(), now())
                   on conflict (collection_id, source_hash) do update set source = excluded.source where false""",
                collection=collection,
                source=source,
            )
            if _passage_keys(connection, collection, source).keys() - seen.keys():
                raise _MorePassages

    retry(attempt, after(_MorePassages, attempts=math.inf))


def list_sources(connection: Connection, address: Address) -> list[str]:
    """The sources that have passages, however those were added, and the documents that are empty."""
    rows = connection.rows(
        f"""select source collate "C" from memdb.passages where collection_id = {COLLECTION_ID}
            union select source from memdb.documents where collection_id = {COLLECTION_ID} and passages_hash is null
            order by 1""",
        **address.lookup,
    )
    return [row[0] for row in rows]


def list_files(connection: Connection, collection: int, root: str | None) -> list[str]:
    """The sources that were read from files, under this root or with none."""
    rows = connection.rows(
        """select source collate "C" from memdb.documents where collection_id = :collection::bigint and is_file
            and (root is null or root = :root::text) order by 1""",
        collection=collection,
        root=root,
    )
    return [row[0] for row in rows]


def move_root(connection: Connection, collection: int, old: str, new: str | None, source: str | None) -> None:
    """Give the documents of one root to another: the one with this source, or with None all of them."""
    only = "" if source is None else "and source_hash = memdb.text_hash(:source::text)"
    connection.rows(
        f"""update memdb.documents set root = :new::text
            where collection_id = :collection::bigint and root = :old::text {only}""",
        collection=collection,
        old=old,
        new=new,
        **({} if source is None else {"source": source}),
    )


def _passage_keys(connection: Connection, collection: int, source: str) -> dict[int, str]:
    rows = connection.rows(
        """select wanted.id, e.key from unnest(memdb.source_entries(:collection::bigint, :source::text)) wanted(id),
             lateral (select key from memdb.entries
                      where (collection_id, id) = (:collection::bigint, wanted.id) offset 0) e""",
        collection=collection,
        source=source,
    )
    return {row[0]: row[1] for row in rows}


def delete_passages(connection: Connection, collection: int, source: str, *, keep: list[str]) -> int:
    """Remove a source's passages, but for those with a key in `keep`."""
    kept, stored = set(keep), _passage_keys(connection, collection, source)
    return entries.delete_entries(connection, collection, [id_ for id_, key in stored.items() if key not in kept])


def delete_source(connection: Connection, collection: int, source: str) -> int:
    """Remove a document and its passages. Returns how many passages there were."""
    connection.rows(
        """delete from memdb.documents
           where (collection_id, source_hash) = (:collection::bigint, memdb.text_hash(:source::text))""",
        collection=collection,
        source=source,
    )
    return delete_passages(connection, collection, source, keep=[])
