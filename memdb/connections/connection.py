"""What an operation needs of a database connection."""

import re
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, Protocol

Row = tuple[Any, ...]
PARAMETER = re.compile(r"(?<![:\w]):([a-z_]+)")

# What `ahead` writes.
AHEAD = re.compile(r"\(/\* (\w+) (\S+) \*/ (.*?) /\* end \*/\)")


class Connection(Protocol):
    """Runs SQL the same way on psycopg and, through SQLAlchemy, on the caller's own driver.

    Parameters are written `:name` and always cast, as in `:ids::bigint[]`. JSON travels as text in both directions,
    and a numpy array as `real[]`. A statement that is given `collection`, an id, reads and writes only that
    collection's rows, and so can run whole on one worker of Citus.
    """

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        """Run one statement and return its rows, if it has any."""

    def atomic(self) -> AbstractContextManager[object]:
        """A transaction, or a savepoint inside one."""


def ahead(name: str, type_: str, query: str) -> str:
    """A subquery that only Citus's coordinator can answer. There it runs first, and becomes the parameter `name`."""
    return f"(/* {name} {type_} */ {query} /* end */)"


@lru_cache(maxsize=512)
def numbered(sql: str) -> tuple[bytes, tuple[str, ...]]:
    """The statement with `$1`, `$2` and so on, and the name of each."""
    names = tuple(dict.fromkeys(PARAMETER.findall(sql)))
    return PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql).encode(), names
