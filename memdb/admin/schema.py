"""Moving the schema between revisions, with a question before a downgrade destroys anything."""

from collections.abc import Callable

import sqlalchemy
from sqlalchemy.orm import Session

from memdb.connections import failures, migrating, revisions
from memdb.connections.bounds import Bounds
from memdb.connections.connection import Connection
from memdb.connections.pool import Pool
from memdb.engine.catalog import Address
from memdb.errors import InvalidInputError
from memdb.formats.display import some
from memdb.kinds import KINDS

# Told what a downgrade would destroy. It raises to stop the downgrade. Without one, such a downgrade is refused.
Confirm = Callable[[list[str]], object]
_SCOPES_SINCE = "0005"
# What only a revision and those after it can hold: that revision, its name, and a query that finds any of it.
_PARTS = (
    ("0005", "all feedback", "select 1 from memdb.feedback"),
    ("0005", "all expiry times", "select 1 from memdb.expiries"),
    ("0007", "the pins of facts", "select 1 from memdb.facts where pinned"),
    (
        "0007",
        "the past facts that have no topic or no current fact",
        """select 1 from memdb.past_facts p where not exists (
             select from memdb.facts f
             where (f.collection_id, f.lineage) = (p.collection_id, p.lineage) and f.topic is not null)""",
    ),
)


def _kinds_lost(start: str, target: str) -> list[str]:
    return [name for name, collection in KINDS.items() if target < collection.kind.since <= start]


def _lost(connection: Connection, start: str, target: str) -> list[str]:
    # The table's columns differ from revision to revision. At 0005 and 0006 a scoped kind ends in @ and a hash.
    rows = connection.rows("""
        select split_part(coalesce(fields ->> 'kind_name', fields ->> 'kind'), '@', 1) collate "C", name,
          array(select jsonb_array_elements_text(fields -> 'scope')) collate "C"
        from memdb.collections c, to_jsonb(c) fields order by 3, 1, 2""")
    stored = [Address(kind, name, tuple(scope)) for kind, name, scope in rows]
    kinds = _kinds_lost(start, target)
    lost = [str(address) for address in stored if address.kind in kinds or (address.scope and target < _SCOPES_SINCE)]
    parts = [name for since, name, sql in _PARTS if target < since <= start and connection.rows(f"{sql} limit 1")]
    return parts + lost


def migration_sql(start: str = "base", to: str = "head", *, confirm: Confirm | None = None) -> str:
    """A script for psql that moves the schema from revision `start`. `confirm` is told the kinds that it destroys."""
    start, to = revisions.resolve(start), revisions.resolve(to)
    if confirm is not None and (kinds := _kinds_lost(start, to)):
        confirm([*kinds, *["any kind in a scope"] * (to < _SCOPES_SINCE <= start)])
    return revisions.script(start, to)


def _consent(confirm: Confirm | None) -> migrating.Consent:
    def consent(connection: Connection, start: str, target: str) -> None:
        with connection.atomic():
            lost = _lost(connection, start, target)
        if lost and confirm is None:
            raise InvalidInputError(
                f"Going down from revision {start} to {target or 'base'} would destroy {some(lost)}. Nothing was "
                "changed. To go on, pass confirm=print, or another function that is told what is destroyed."
            )
        if lost and confirm is not None:
            confirm(lost)

    return consent


def migrate_pool(pool: Pool, to: str | None, confirm: Confirm | None) -> tuple[str, str]:
    return pool.migrate(revisions.resolve("head" if to is None else to), _consent(confirm))


def migrate(
    connection: sqlalchemy.Connection | Session, to: str | None = None, *, confirm: Confirm | None = None
) -> tuple[str, str]:
    """`Database.migrate` inside the caller's own transaction, such as an Alembic revision's. memdb never commits it."""
    if isinstance(connection, Session):
        with failures.translated():
            connection = connection.connection()
    if not isinstance(connection, sqlalchemy.Connection) or connection.dialect.name != "postgresql":
        raise InvalidInputError(
            f"migrate() takes a SQLAlchemy Connection or Session on PostgreSQL, not this {type(connection).__name__}. "
            "For a URL, use connect(url).migrate(); for Alembic's --sql, migration_sql()."
        )
    if connection.dialect.driver == "asyncpg":
        raise InvalidInputError("asyncpg cannot run a script of many statements. Use connect(url).migrate().")
    target, bounds = revisions.resolve("head" if to is None else to), Bounds.of()
    with migrating.joined_migration(connection, bounds):
        return migrating.migrate(connection, bounds, target, _consent(confirm))
