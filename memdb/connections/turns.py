"""Waiting for an exclusive lock without making everyone else wait too.

PostgreSQL queues new requests behind one that is waiting. So upkeep that waited for an open transaction to end would
stop all of a collection's writers until then. Instead it waits for a short turn, leaves the queue, and tries again.
"""

import time
from collections.abc import Callable

from memdb.concurrency.cancellation import pause
from memdb.connections.bounds import LockTimeoutError, how_to_set
from memdb.connections.connection import Connection
from memdb.connections.provider import T
from memdb.retrying import retry

# A turn, and the pause after it, each last this share of the bound: one second by default.
_TURN = 1 / 30


def lock_in_turns(connection: Connection, seconds: float, lock: Callable[[], T]) -> T:
    """Call `lock` in the open transaction until it succeeds, for up to `seconds`."""
    deadline, turn = time.monotonic() + seconds, seconds * _TURN
    [(before,)] = connection.rows("select setting::int from pg_catalog.pg_settings where name = 'lock_timeout'")

    def set_timeout(milliseconds: int) -> None:
        connection.rows("select set_config('lock_timeout', :value::text, true)", value=str(milliseconds))

    def attempt(_: int) -> T:
        with connection.atomic():
            set_timeout(max(1, int(min(1000 * turn, before or 2**31 - 1))))
            locked = lock()
            set_timeout(before)
            return locked

    def again(error: Exception, _: int) -> bool:
        if not isinstance(error, LockTimeoutError):
            return False
        if time.monotonic() >= deadline:
            raise LockTimeoutError.after(seconds, error.holder, how_to_set("lock_timeout")) from error.__cause__
        pause(turn)
        return True

    return retry(attempt, again)
