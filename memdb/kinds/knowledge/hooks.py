"""A knowledge base's documents: removed with their last passage, and exported on the line of their first."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog
from memdb.engine.hooks import Attached, Attachment, Hooks
from memdb.engine.reads import ENTRIES_BY_KEY
from memdb.kinds.knowledge import documents
from memdb.kinds.knowledge.documents import StoredDocument


class _Documents(Attachment):
    documents: list[StoredDocument] = Field(default_factory=list)


# Documents that had passages, and have none now. A trigger deletes a document with its last passage, but two
# transactions that each delete some of the passages still see the other's. A lock would make them wait for each other.
_EMPTIED = """select source from memdb.documents where collection_id = :collection::bigint
              and passages_hash is not null and memdb.source_entries(collection_id, source) = '{}'"""


@dataclass(frozen=True)
class _ForgetEmptied:
    """Looks at these documents again after the commit. Of two such transactions, the later then sees both deletes."""

    collection: int
    hashes: tuple[bytes, ...]

    def __call__(self, provider: Provider) -> None:
        among = "and source_hash = any (:hashes::bytea[])"
        provider.write(lambda connection: _forget_emptied(connection, self.collection, among, hashes=list(self.hashes)))


def _forget_emptied(connection: Connection, collection: int, among: str = "", **parameters: Any) -> None:
    # Whoever holds a document's row is replacing or deleting it.
    if rows := connection.rows(f"{_EMPTIED} {among} for update skip locked", collection=collection, **parameters):
        sql = "select 1 from memdb.forget_documents(:collection::bigint, :sources::text[])"
        connection.rows(sql, collection=collection, sources=[source for (source,) in rows])


class DocumentHooks(Hooks):
    attachment = _Documents

    def before_change(self, connection: Connection, collection: int, ids: list[int]) -> _ForgetEmptied | None:
        rows = connection.rows(
            """select distinct d.source_hash from unnest(:ids::bigint[]) wanted(id),
                 lateral (select source from memdb.passages
                          where (collection_id, entry_id) = (:collection::bigint, wanted.id) offset 0) p,
                 lateral (select source_hash from memdb.documents where (collection_id, source_hash)
                          = (:collection::bigint, memdb.text_hash(p.source)) offset 0) d
               order by 1""",
            collection=collection,
            ids=ids,
        )
        return _ForgetEmptied(collection, tuple(bytes(row[0]) for row in rows)) if rows else None

    def drift(self, connection: Connection, collection: int) -> str | None:
        return "list of documents" if connection.rows(f"{_EMPTIED} limit 1", collection=collection) else None

    def repair(self, connection: Connection, collection: int) -> None:
        _forget_emptied(connection, collection)

    def export(self, connection: Connection, collection: int, keys: list[str]) -> dict[str, dict[str, Any]]:
        rows = connection.rows(
            f"""select key, source from (
                  select array_agg(wanted.key) keys, array_agg(e.id) ids, p.source from {ENTRIES_BY_KEY}, lateral (
                    select source from memdb.passages
                    where (collection_id, entry_id) = (:collection::bigint, e.id) offset 0) p
                  group by p.source) page,
                  lateral (select min(id) id from unnest(memdb.source_entries(:collection::bigint, source)) id) first,
                  lateral (select keys[array_position(ids, first.id)] as key) carrier
                where key is not null""",
            collection=collection,
            keys=keys,
        )
        found = ((key, documents.read_source(connection, collection, source).document) for key, source in rows)
        return {key: {"documents": [document]} for key, document in found if document is not None}

    def export_rest(self, connection: Connection, collection: int, last: dict[str, Any]) -> dict[str, Any]:
        rows = connection.rows(
            """select source from memdb.documents
               where collection_id = :collection::bigint and memdb.source_entries(collection_id, source) = '{}'
               order by source collate "C" asc""",
            collection=collection,
        )
        empty = [documents.read_source(connection, collection, source).document for (source,) in rows]
        return {"documents": last.get("documents", []) + empty}

    def before_restore(
        self, connection: Connection, catalog: Catalog, attached: Attached, *, replace: bool
    ) -> Callable[[str], bool] | None:
        """A document is replaced or skipped whole, so that passages of two versions never mix."""
        skipped = set()
        for document in (document for _, attachment in attached for document in attachment.documents):
            if not replace and documents.read_source(connection, catalog.id, document.source).exists:
                skipped.add(document.source)
                continue
            if catalog.entries:
                documents.delete_source(connection, catalog.id, document.source)
            documents.put_document(connection, catalog.id, document)
        return (lambda row: json.loads(row)["source"] not in skipped) if skipped else None
