"""A knowledge base's documents in an export. Each travels on the line of its first passage."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import Field

from memdb.connections.connection import Connection
from memdb.engine.catalog import Catalog
from memdb.engine.hooks import Attached, Attachment, Hooks
from memdb.engine.reads import ENTRIES_BY_KEY
from memdb.kinds.knowledge import documents
from memdb.kinds.knowledge.documents import StoredDocument


class _Documents(Attachment):
    documents: list[StoredDocument] = Field(default_factory=list)


class DocumentHooks(Hooks):
    attachment = _Documents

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
