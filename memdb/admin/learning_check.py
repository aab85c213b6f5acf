"""What `memdb doctor` says of the work that waits for `memdb learn`."""

from collections.abc import Iterator

from memdb.admin.finding import Finding
from memdb.connections.connection import Connection
from memdb.engine.catalog import Scope, scope_option
from memdb.learning.backlog import has_learner, read_backlog, spell_age

# A learner that runs leaves nothing waiting this long.
_OVERDUE_SECONDS = 3600


def examine(scope: Scope, connection: Connection) -> Iterator[Finding]:
    names = [f"scope[{depth}] = (:scope::text[])[{depth}]" for depth in range(1, len(scope) + 1)]
    if not (rows := read_backlog(connection, " and ".join(names) or "true", {"scope": list(scope)})):
        return
    waiting, age = sum(row.waiting for row in rows), max(row.oldest_seconds for row in rows)
    message = f"Turns and experiences in the backlog of `memdb learn`: {waiting:,}, the oldest for {spell_age(age)}."
    if errors := dict.fromkeys(row.last_error for row in rows if row.last_error):
        failing, set_aside = sum(row.failing for row in rows), sum(row.set_aside for row in rows)
        message += f" Sessions that have failed: {failing + set_aside:,}, of which set aside: {set_aside:,}."
        remedy = f"The view memdb_report.learning lists them. To try again: memdb learn --retry{scope_option(scope)}"
        yield Finding("learning", "warning", " ".join([message, *errors]), remedy)
    elif age > _OVERDUE_SECONDS and has_learner(connection):
        yield Finding("learning", "warning", message, "Keep `memdb learn --watch` running, or start more of them.")
    else:
        yield Finding("learning", "ok", message)
