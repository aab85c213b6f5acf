"""Checking feedback against the records and kept queries that it is made from, and making it anew."""

from memdb.connections.connection import Connection

_OURS = "where collection_id = :collection::bigint"
# Each table, with a query for the entry ids in it that have lost their owner.
_STRAYS = {
    table: f"select entry_id from memdb.{table} {_OURS} except select {column} from memdb.{owner} {_OURS}"
    for table, owner, column in (
        ("feedback", "entries", "id"),
        ("kept_queries", "feedback", "entry_id"),
        ("taught_words", "feedback", "entry_id"),
    )
}
# What the kept queries add up to, and what is stored of that.
_SUMS = (
    (
        f"select entry_id, count(*) from memdb.kept_queries {_OURS} group by 1",
        f"select entry_id, queries from memdb.feedback {_OURS} and queries <> 0",
    ),
    (
        f"select entry_id, word, count(*) from memdb.kept_queries, unnest(words) word {_OURS} group by 1, 2",
        f"select entry_id, word, queries from memdb.taught_words {_OURS}",
    ),
)


def find_drift(connection: Connection, collection: int) -> str | None:
    differences = [*_STRAYS.values(), *(f"{a} except {b}" for pair in _SUMS for a, b in (pair, pair[::-1]))]
    any_differs = " or ".join(f"exists ({difference})" for difference in differences)
    return "feedback" if connection.rows(f"select {any_differs}", collection=collection)[0][0] else None


def repair(connection: Connection, collection: int) -> None:
    for table, strays in _STRAYS.items():
        connection.rows(
            f"delete from memdb.{table} {_OURS} and entry_id = any (array({strays}))", collection=collection
        )
    connection.rows(
        f"select 1 from memdb.sum_up_queries(:collection::bigint, array(select entry_id from memdb.feedback {_OURS}))",
        collection=collection,
    )
