"""How many of the stored records were created on each day."""

from datetime import date
from typing import NamedTuple

from memdb.connections.connection import Connection


class Created(NamedTuple):
    day: date
    kind: str
    records: int


def read_growth(connection: Connection, condition: str, parameters: dict[str, object]) -> list[Created]:
    """By UTC day and kind. `condition` and `parameters` are those of a `Selection`."""
    rows = connection.rows(
        f"""select (created_at at time zone 'UTC')::date, kind collate "C", count(*)
            from memdb_report.usage where {condition} group by 1, 2 order by 1, 2""",
        **parameters,
    )
    return [Created(*row) for row in rows]
