"""What a collection needs from wherever its connections come."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from memdb.connections.bounds import Bounds
from memdb.connections.connection import Connection

T = TypeVar("T")
Operation = Callable[[Connection], T]


class Provider(Protocol):
    """Runs operations, which are functions of a connection. It may run one again, so they keep no state."""

    # What was last read of each collection, by its address. It may be stale, so each use is checked by the server.
    catalogs: dict[Any, Any]
    # Whether memdb commits the writes, so that work may follow the commit.
    commits: bool
    # Whether every operation is part of one open transaction.
    joined: bool
    bounds: Bounds

    def read(self, operation: Operation[T], *, primary: bool = False) -> T:
        """Run a read, on a replica if there is one, unless it must see the `primary`."""

    def write(self, operation: Operation[T], scope: tuple[str, ...] | None = None) -> T:
        """Run a write, all or nothing. One that may wait for a lock names its `scope`, to use that one's share."""

    def snapshot(self) -> AbstractContextManager[Connection]:
        """A connection for many reads that must agree. In an open transaction, they agree as its isolation says."""

    def after_commit(self, task: Callable[["Provider"], None]) -> None:
        """Run upkeep once the writes so far are committed, if memdb commits them. It never fails them."""

    def lane(self, verb: Hashable) -> Hashable:
        """The lane of threads in which the async twin of this verb runs, when this task calls it."""
