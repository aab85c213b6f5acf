"""Keeping the order of adding through writes, export and restore."""

import itertools
from datetime import UTC
from typing import Any

from pydantic import AwareDatetime

from memdb.connections.connection import Connection, Statement
from memdb.engine import values
from memdb.engine.catalog import Catalog
from memdb.engine.hooks import Attached, Attachment, Hooks, Ordering
from memdb.engine.reads import ENTRIES_BY_KEY

_RESTORE_BATCH = 1000


class _Place(Attachment):
    added_at: AwareDatetime | None = None


class MessageHooks(Hooks):
    attachment = _Place
    export_order = Ordering(
        {"m.session": "text", "m.added_at": "timestamptz", "m.entry_id + 0": "bigint"},
        source="""(select * from memdb.messages where collection_id = (select id from collection)) m,
            lateral (select * from memdb.entries
                     where (collection_id, id) = (m.collection_id, m.entry_id) offset 0) e""",
    )

    def with_write(self, connection: Connection, collection: int, keys: list[str]) -> None:
        ids = "memdb.ids_of_keys(:collection::bigint, :keys::text[])"
        sql = f"select 1 from memdb.place_messages(:collection::bigint, {ids})"
        connection.send(Statement(sql, {"collection": collection, "keys": keys}))

    def export(self, connection: Connection, collection: int, keys: list[str]) -> dict[str, dict[str, Any]]:
        rows = connection.rows(
            f"""select wanted.key, added_at at time zone 'UTC' from {ENTRIES_BY_KEY}, lateral (
                  select added_at from memdb.messages where (collection_id, entry_id) = (:collection::bigint, e.id)
                  offset 0) m where added_at is not null""",
            collection=collection,
            keys=keys,
        )
        return {key: {"added_at": added_at.replace(tzinfo=UTC)} for key, added_at in rows}

    def after_restore(self, connection: Connection, catalog: Catalog, attached: Attached) -> None:
        """A message that was missing goes back where it stood, even among messages that were added since."""
        places = ((key, place.added_at) for key, place in attached if key is not None and place.added_at)
        while batch := dict(itertools.islice(places, _RESTORE_BATCH)):
            connection.rows(
                """select 1 from memdb.put_messages_back(
                     :collection::bigint, :keys::text[], :times::text[]::timestamptz[])""",
                collection=catalog.id,
                keys=list(batch),
                times=[values.clean_time(time, "added_at").isoformat() for time in batch.values()],
            )
