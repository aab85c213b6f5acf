"""Moving the schema between revisions, with a question before a downgrade destroys collections."""

from collections.abc import Callable

from memdb.connections import revisions
from memdb.connections.pool import Pool
from memdb.kinds import KINDS

# Told what a downgrade would destroy. It raises to stop the downgrade.
Confirm = Callable[[list[str]], object]


def _kinds_lost(start: str, target: str) -> list[str]:
    return [name for name, collection in KINDS.items() if target < collection.kind.since <= start]


def migration_sql(start: str = "base", to: str = "head", *, confirm: Confirm | None = None) -> str:
    """A script for psql that moves the schema from revision `start`. `confirm` is told the kinds that it destroys."""
    start, to = revisions.resolve(start), revisions.resolve(to)
    if confirm is not None and (kinds := _kinds_lost(start, to)):
        confirm(kinds)
    return revisions.script(start, to)


def migrate_pool(pool: Pool, to: str | None, confirm: Confirm | None) -> tuple[str, str]:
    def consent(start: str, target: str) -> None:
        if confirm is not None and (kinds := _kinds_lost(start, target)):
            sql = "select kind || '/' || name from memdb.collections where kind = any (:kinds::text[]) order by 1"
            with pool.unchecked() as connection:
                doomed = [label for (label,) in connection.rows(sql, kinds=kinds)]
            if doomed:
                confirm(doomed)

    # "head" also accepts a newer schema that is compatible with this release.
    before, after = pool.migrate(None if to is None or to.strip().lower() == "head" else revisions.resolve(to), consent)
    return before or "base", after or "base"
