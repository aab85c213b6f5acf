"""Moving the schema between revisions, with a question before a downgrade destroys collections."""

from collections.abc import Callable

import sqlalchemy
from sqlalchemy.orm import Session

from memdb.connections import failures, migrating, revisions
from memdb.connections.bounds import Bounds
from memdb.connections.connection import Connection
from memdb.connections.pool import Pool
from memdb.engine.catalog import Address
from memdb.errors import InvalidInputError
from memdb.kinds import KINDS

# Told what a downgrade would destroy. It raises to stop the downgrade.
Confirm = Callable[[list[str]], object]
_SCOPES_SINCE = _FEEDBACK_SINCE = "0005"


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
    if target < _FEEDBACK_SINCE <= start and connection.rows("select 1 from memdb.feedback limit 1"):
        return ["all feedback", *lost]
    return lost


def migration_sql(start: str = "base", to: str = "head", *, confirm: Confirm | None = None) -> str:
    """A script for psql that moves the schema from revision `start`. `confirm` is told the kinds that it destroys."""
    start, to = revisions.resolve(start), revisions.resolve(to)
    if confirm is not None and (kinds := _kinds_lost(start, to)):
        confirm([*kinds, *["any kind in a scope"] * (to < _SCOPES_SINCE <= start)])
    return revisions.script(start, to)


def migrate_pool(pool: Pool, to: str | None, confirm: Confirm | None) -> tuple[str, str]:
    def consent(start: str, target: str) -> None:
        if confirm is not None and target < start:
            with pool.unchecked() as connection:
                doomed = _lost(connection, start, target)
            if doomed:
                confirm(doomed)

    before, after = pool.migrate(_target(to), consent)
    return before or "base", after or "base"


def migrate(connection: sqlalchemy.Connection | Session, to: str | None = None) -> tuple[str, str]:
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
    target, bounds = _target(to), Bounds.of()
    with migrating.joined_migration(connection, bounds):
        before, after = migrating.migrate(connection, bounds, target, None)
    return before or "base", after or "base"


def _target(to: str | None) -> str | None:
    # "head" also accepts a newer schema that is compatible with this release.
    return None if to is None or to.strip().lower() == "head" else revisions.resolve(to)
