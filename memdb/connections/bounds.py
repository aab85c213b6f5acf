"""How long memdb waits for each thing, and the errors for waiting longer."""

from dataclasses import dataclass, fields
from typing import Self

from memdb import settings
from memdb.concurrency.cancellation import TimedOut
from memdb.errors import ConflictError, DatabaseError, ServerError

_BACKSTOP_SECONDS = 5


class LockTimeoutError(TimedOut, ConflictError):
    holder = "another transaction"

    @classmethod
    def after(cls, seconds: float, holder: str, advice: str) -> Self:
        error = cls(
            f"Reached the lock timeout after waiting {seconds:g} s for a lock held by {holder}. "
            f"Run it again when that transaction has ended. {advice}",
            seconds,
        )
        error.holder = holder
        return error


class ServerTimeoutError(TimedOut, ServerError):
    pass


class StatementTimeoutError(TimedOut, DatabaseError):
    pass


@dataclass(frozen=True)
class Bounds:
    """In seconds. Each is an argument of `connect` and, in capitals after MEMDB_, an environment variable."""

    lock_timeout: float = 30
    pool_timeout: float = 30
    server_timeout: float = 30
    # Ends the wait for a server process that is frozen but looks busy.
    statement_timeout: float = 3600

    @property
    def backstop_milliseconds(self) -> int:
        """The server's lock_timeout, which ends a wait soon after the bound if no connection is left for a probe."""
        return int(min(1000 * (self.lock_timeout + _BACKSTOP_SECONDS), 2**31 - 1))

    @classmethod
    def of(cls, **given: float | None) -> Self:
        return cls(**{f.name: settings.bound(f.name, given.get(f.name), getattr(cls, f.name)) for f in fields(cls)})


def how_to_set(name: str) -> str:
    return f"To wait longer, set {name} in connect(), or MEMDB_{name.upper()}."
