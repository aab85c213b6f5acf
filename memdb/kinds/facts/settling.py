"""What a write of facts does before and after its rows are stored. The rules themselves are in sql/20_settling.sql."""

import json
from typing import Any

from memdb.connections.connection import Connection
from memdb.engine import values
from memdb.engine.kind import LIVE
from memdb.engine.learning.queries import KEPT_QUERIES
from memdb.errors import ConflictError, InvalidInputError
from memdb.settings import MAX_METADATA_BYTES, MAX_TEXT_BYTES


def lock_facts(connection: Connection, collection: int, rows: list[dict[str, Any]]) -> list[int]:
    """Lock what writing these rows may change, and return the entries' ids. Each row has a key and a fact's columns."""
    [(ids,)] = connection.rows(
        "select memdb.lock_facts(:collection::bigint, :keys::text[], :lineages::text[], :texts::text[])",
        collection=collection,
        keys=[row["key"] for row in rows],
        lineages=[row["lineage"] for row in rows if row["topic"] is not None],
        texts=[row["sameness"] for row in rows],
    )
    return list(ids)


def prepare_corrections(connection: Connection, collection: int, ids: list[int], rows: list[dict[str, Any]]) -> None:
    """For those of the locked entries that the rows are about to replace under their keys."""
    given = {row["key"]: row for row in rows}
    stored = connection.rows(
        f"""select e.key, k.lineage, k.topic is not null from memdb.entries e, lateral (
              select * from memdb.facts where (collection_id, entry_id) = (e.collection_id, e.id) offset 0) k
            where e.collection_id = :collection::bigint and e.id = any (:ids::bigint[]) and {LIVE}""",
        collection=collection,
        ids=ids,
    )
    for key, lineage, has_topic in stored:
        row = given.get(key)
        if row and has_topic and row["topic"] is None:
            raise ConflictError(f"Fact {key!r} was given a topic during this add. Run it again.")
        if row and "created_at" in row:
            # If the fact is dated later, the one that it replaced held until then.
            connection.rows(
                """update memdb.past_facts p
                   set replaced_at = greatest(replaced_at, least(:at::text::timestamptz, statement_timestamp()))
                   where (collection_id, lineage) = (:collection::bigint, :lineage::text) and (created_at, place) = (
                     select created_at, place from memdb.last_past(:collection::bigint, :lineage::text))
                   and replaced_at = (select created_at from memdb.entries
                                      where (collection_id, key) = (:collection::bigint, :key::text))""",
                collection=collection,
                lineage=lineage,
                key=key,
                at=row["created_at"],
            )


def settle(connection: Connection, collection: int, ids: list[int]) -> list[int]:
    """Returns the ids of the stored facts that have gained metadata or sources."""
    sql = "select memdb.settle_facts(:collection::bigint, :ids::bigint[], :most_queries::int)"
    return list(connection.rows(sql, collection=collection, ids=ids, most_queries=KEPT_QUERIES)[0][0])


def check_sizes(connection: Connection, collection: int, ids: list[int]) -> None:
    """Refuse what merging has taken past a limit. PostgreSQL's spelling is the longer, so it only finds candidates."""
    for key, metadata, sources in connection.rows(
        f"""select e.key, e.metadata::text, k.sources::text from memdb.entries e, lateral (
              select * from memdb.facts where (collection_id, entry_id) = (e.collection_id, e.id) offset 0) k
            where e.collection_id = :collection::bigint and e.id = any (:ids::bigint[])
            and (octet_length(e.metadata::text) > {MAX_METADATA_BYTES}
                 or octet_length(k.sources::text) > {MAX_TEXT_BYTES})""",
        collection=collection,
        ids=ids,
    ):
        try:
            values.clean_json(json.loads(metadata), "metadata")
            values.clean_json(json.loads(sources), "sources", MAX_TEXT_BYTES)
        except InvalidInputError as error:
            raise InvalidInputError(
                f"Fact {key!r} has the same text, and merged with it, {error} Nothing was written. "
                "Make room in that fact with update."
            ) from None
