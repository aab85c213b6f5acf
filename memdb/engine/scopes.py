"""Naming scopes, listing them, and erasing one."""

from collections.abc import Sequence

from memdb.connections.connection import Connection
from memdb.connections.long_calls import note_own_erase
from memdb.connections.provider import Provider
from memdb.engine import values
from memdb.engine.catalog import Scope
from memdb.engine.upkeep import tasks, vector_index
from memdb.errors import InvalidInputError
from memdb.settings import MAX_SCOPE_DEPTH


def below(scope: Scope, names: tuple[object, ...]) -> Scope:
    """A missing name is refused, because it would otherwise stand for the scope above, and show that one's data."""
    cleaned = tuple(values.clean_key(name, "A scope's name") for name in names)
    if not cleaned or not all(cleaned):
        raise InvalidInputError("A scope needs at least one name, and none may be empty.")
    if len(scope + cleaned) > MAX_SCOPE_DEPTH:
        raise InvalidInputError(f"The scope is nested deeper than the limit of {MAX_SCOPE_DEPTH} names.")
    return scope + cleaned


def named(names: Sequence[str]) -> Scope:
    """The scope that an argument names from the root, which is itself `()`."""
    listed = tuple(names) if isinstance(names, list | tuple) else (names,)
    return below((), listed) if listed else ()


def list_scopes(
    connection: Connection, scope: Scope, containing: str, after: Sequence[str], limit: int | None
) -> list[Scope]:
    """Those below `scope` that have a collection, by the names that lead there from it."""
    rows = connection.rows(
        """select distinct scope from memdb.collections
           where id = any (memdb.collections_in(:scope::text[], true)) and scope > :after::text[]
             and strpos(lower(array_to_string(scope[cardinality(:scope::text[]) + 1:], '/') collate "default"),
                        lower(:part::text)) > 0
           order by 1 limit :most::bigint""",
        scope=list(scope),
        after=list(scope + named(after)),
        part=values.clean_text(containing, "containing"),
        most=None if limit is None else values.clean_integer(limit, "limit", 0),
    )
    return [tuple(names[len(scope) :]) for (names,) in rows]


def erase(provider: Provider, scope: Scope) -> int:
    """Remove the collections of a scope and of those below it. Returns how many records they had."""

    def remove(connection: Connection) -> int:
        if not provider.joined:
            vector_index.lift_time_limits(connection)
        elif connection.rows("select current_setting('transaction_isolation')") != [("read committed",)]:
            raise InvalidInputError(
                "erase() needs a READ COMMITTED transaction: this one's snapshot would hide the collections created "
                "since it began. Call it outside using()."
            )
        return int(connection.rows("select memdb.erase(:scope::text[])", scope=list(scope))[0][0])

    erased = provider.write(remove, scope)
    note_own_erase()
    provider.after_commit(tasks.drop_retired_tables)
    return erased
