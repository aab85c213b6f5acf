"""What an operation needs of a database connection."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

Row = tuple[Any, ...]


class Connection(Protocol):
    """Runs SQL the same way on psycopg and, through SQLAlchemy, on the caller's own driver.

    Parameters are written `:name` and always cast, as in `:ids::bigint[]`. JSON travels as text in both directions,
    and a numpy array as `real[]`.
    """

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        """Run one statement and return its rows, if it has any."""

    def atomic(self) -> AbstractContextManager[object]:
        """A transaction, or a savepoint inside one."""
