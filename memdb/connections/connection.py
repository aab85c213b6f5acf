"""What an operation needs of a database connection."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

Row = tuple[Any, ...]
PARAMETER = re.compile(r"(?<![:\w]):([a-z_]\w*)")

# What `ahead` writes.
AHEAD = re.compile(r"\(/\* (\w+) (\S+) \*/ (.*?) /\* end \*/\)")


# PostgreSQL allows a row 1,664 columns, and a search's have fewer than 50.
_MOST_JOINED = 32


class Statement(NamedTuple):
    sql: str
    parameters: dict[str, Any]


class Connection(Protocol):
    """Runs SQL the same way on psycopg and, through SQLAlchemy, on the caller's own driver.

    Parameters are written `:name` and always cast, as in `:ids::bigint[]`. JSON travels as text in both directions,
    and a numpy array as `real[]`. A statement that is given `collection`, an id, reads and writes only that
    collection's rows, and so can run whole on one worker of Citus.
    """

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        """Run one statement and return its rows, if it has any."""

    def rows_of_each(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """The rows of each SELECT, in no order, and perhaps with more nulls at their end.

        On one server they are sent as one statement. On Citus, those about the collections of one shard are.
        """

    def atomic(self) -> AbstractContextManager[object]:
        """A transaction, or a savepoint inside one."""

    def send(self, statement: Statement, then: Callable[[list[Row]], object] = len) -> None:
        """Run a statement of a transaction, and call `then` with its rows: now, or with the next `rows` or `flush`.

        Those that travel together have all run before any `then` is called, so each must be safe to roll back.
        """
        then(self.rows(statement.sql, **statement.parameters))

    def flush(self) -> None:
        """Wait for all that was given to `send`."""
        return


def ahead(name: str, type_: str, query: str) -> str:
    """A subquery that only Citus's coordinator can answer. There it runs first, and becomes the parameter `name`."""
    return f"(/* {name} {type_} */ {query} /* end */)"


def run_joined(run: Callable[..., list[Row]], statements: Sequence[Statement]) -> list[list[Row]]:
    """`Connection.rows_of_each` by way of `rows`. A full join that never matches puts unlike rows in one result."""
    if len(statements) == 1:
        return [run(statements[0].sql, **statements[0].parameters)]
    answers: list[list[Row]] = [[] for _ in statements]
    for start in range(0, len(statements), _MOST_JOINED):
        some = statements[start : start + _MOST_JOINED]
        parameters = {f"{name}_{n}": value for n, each in enumerate(some) for name, value in each.parameters.items()}
        for row in run(_joined(tuple(each.sql for each in some)), **parameters):
            # A statement's columns follow its number, and all columns before that are null.
            column = next(column for column, value in enumerate(row) if value is not None)
            answers[start + row[column]].append(row[column + 1 :])
    return answers


@lru_cache(maxsize=128)
def _joined(selects: tuple[str, ...]) -> str:
    renamed = (PARAMETER.sub(rf":\1_{n}", sql) for n, sql in enumerate(selects))
    first, *others = (f"(select {n}, * from ({sql}) own) s{n}" for n, sql in enumerate(renamed))
    return f"select * from {first}" + "".join(f" full join {other} on false" for other in others)


@lru_cache(maxsize=512)
def numbered(sql: str) -> tuple[bytes, tuple[str, ...]]:
    """The statement with `$1`, `$2` and so on, and the name of each."""
    names = tuple(dict.fromkeys(PARAMETER.findall(sql)))
    return PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql).encode(), names
