"""What `doctor` and the report say of the work that waits. It comes from a view, so a reporter role can read it."""

from collections.abc import Mapping
from typing import NamedTuple

from memdb.connections.connection import Connection


class Backlog(NamedTuple):
    # Its kind and name. Collections of different scopes that share those count as one.
    collection: str
    waiting: int
    oldest_seconds: float
    # Numbers of sessions. A batch of experiences counts as one.
    failing: int
    set_aside: int
    last_error: str | None


def read_backlog(connection: Connection, condition: str, parameters: Mapping[str, object]) -> list[Backlog]:
    """`condition` is SQL for the rows of memdb_report.learning that count."""
    rows = connection.rows(
        f"""select (kind || '/' || collection) collate "C", sum(waiting)::bigint,
              greatest(0, extract(epoch from statement_timestamp() - min(oldest_at)))::float8,
              count(*) filter (where failures > 0 and state <> 'set aside'),
              count(*) filter (where state = 'set aside'),
              (array_agg(error order by failed_at desc) filter (where error is not null))[1]
            from memdb_report.learning where {condition} group by 1 order by 1""",
        **parameters,
    )
    return [Backlog(*row) for row in rows]


def has_learner(connection: Connection) -> bool:
    """Whether `learn` has been used in this database. Until then, a backlog is no sign of trouble."""
    return bool(connection.rows("select 1 from memdb.learning_visits limit 1"))


def spell_age(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:,.0f} {unit}"
    return f"{seconds:.0f} s"
