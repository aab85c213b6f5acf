"""A record's feedback, on its way into an export and back."""

import itertools
import json
from collections.abc import Iterable, Iterator
from datetime import UTC

import numpy as np

from memdb.backup.format import Header, KeptQuery, StoredFeedback, StoredVector
from memdb.connections.connection import Connection
from memdb.engine.catalog import Catalog
from memdb.engine.kind import LIVE
from memdb.engine.learning import outcomes, queries
from memdb.engine.reads import ENTRIES_BY_KEY
from memdb.formats.files import TemporaryRows

_BATCH = 100


def read_feedback(connection: Connection, catalog: Catalog, keys: list[str]) -> dict[str, StoredFeedback]:
    found: dict[str, StoredFeedback] = {}
    for key, helped, failed, used_at, text, numbers in connection.rows(
        f"""select wanted.key, helped, failed, used_at at time zone 'UTC', text,
              case when q.set_id = :vector_set::bigint then embedding::real[] end
            from {ENTRIES_BY_KEY}, lateral (
              select * from memdb.feedback where (collection_id, entry_id) = (:collection::bigint, e.id) offset 0) f
            left join lateral (select * from memdb.kept_queries
                               where (collection_id, entry_id) = (:collection::bigint, e.id) offset 0) q on true
            order by kept_at""",
        collection=catalog.id,
        vector_set=catalog.identity[1],
        keys=keys,
    ):
        feedback = found.setdefault(
            key, StoredFeedback(helped=helped, failed=failed, used_at=used_at.replace(tzinfo=UTC))
        )
        if text is not None:
            vector = StoredVector.of(np.array(numbers, dtype=np.float16), text) if numbers else None
            feedback.queries.append(KeptQuery(text=text, vector=vector))
    return found


class WaitingFeedback:
    """The feedback of an export's records, in a temporary file until they are written."""

    def __init__(self, rows: TemporaryRows) -> None:
        self._rows = rows
        self._skipped: set[str] = set()
        self.has_queries = False

    def put(self, key: str, feedback: StoredFeedback, header: Header) -> None:
        for query in feedback.queries:
            self.has_queries = True
            query.numbers(header.dimensions)  # raises if they are damaged
        self._rows.append([key, feedback.model_dump(mode="json")])

    def skip_known(self, connection: Connection, collection: int) -> None:
        """Leave alone the records that the collection has already. Call it before any is written."""
        sql = f"""select key from memdb.entries e
                  where collection_id = :collection::bigint and key = any (:keys::text[]) and {LIVE}"""
        self._skipped = {
            key for batch in self._batches() for (key,) in connection.rows(sql, collection=collection, keys=[*batch])
        }

    def write(self, connection: Connection, catalog: Catalog, header: Header) -> None:
        """Replace each record's feedback with the export's."""
        same_embedder = catalog.source is not None and catalog.source.matches(header.source)
        for batch in self._batches():
            ids = _replace_counts(
                connection, catalog.id, [pair for pair in batch.items() if pair[0] not in self._skipped]
            )
            taught = [
                (id_, query.text, query.numbers(header.dimensions) if same_embedder else None)
                for key, id_ in ids.items()
                for query in batch[key].queries
                if query.text
            ]
            if taught:
                queries.keep(connection, catalog, taught)

    def _batches(self) -> Iterator[dict[str, StoredFeedback]]:
        rows = iter(self._rows)
        while batch := list(itertools.islice(rows, _BATCH)):
            yield {key: StoredFeedback.model_validate(fields) for key, fields in batch}


def _replace_counts(
    connection: Connection, collection: int, given: Iterable[tuple[str, StoredFeedback]]
) -> dict[str, int]:
    """Returns the ids of the records, by key. Their kept queries go."""
    by_key = dict(given)
    rows = connection.rows(f"select wanted.key, e.id from {ENTRIES_BY_KEY}", collection=collection, keys=[*by_key])
    ids = {row[0]: row[1] for row in rows}
    outcomes.forget(connection, collection, [*ids.values()])
    connection.rows(
        """insert into memdb.feedback (collection_id, entry_id, helped, failed, used_at)
           select :collection::bigint, * from json_to_recordset(:rows::json)
             as given(id bigint, helped bigint, failed bigint, used_at timestamptz)""",
        collection=collection,
        rows=json.dumps([by_key[key].model_dump(mode="json", exclude={"queries"}) | {"id": ids[key]} for key in ids]),
    )
    return ids
