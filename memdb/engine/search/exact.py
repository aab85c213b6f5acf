"""Finding identical text."""

from memdb.connections.connection import Connection
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.filters import Filter
from memdb.engine.kind import LIVE, Kind, text_hash
from memdb.records import Hit, R


def search_exact(
    connection: Connection, kind: Kind[R], address: Address, text: str, k: int, where: Filter | None
) -> list[Hit[R]]:
    # OFFSET 0 keeps the planner from walking the whole collection in time order instead.
    rows = connection.rows(
        f"""select {kind.selection} from (
              select * from memdb.entries where collection_id = {COLLECTION_ID} and text_hash = :hash::bytea offset 0
            ) e {kind.join} where {where.condition if where else LIVE}
            order by e.created_at desc, e.key limit {k:d}""",
        **address.lookup,
        hash=text_hash(text),
        arguments=where and where.arguments,
    )
    identical = (row for row in rows if row[1] == text)
    return [Hit(item=kind.to_record(row), score=1.0, signals={"exact": 1.0}, excerpt=text) for row in identical]
