"""One statement in flight: when it has waited too long, and what its error then says.

The bounds are kept by the client, so they cost no round trip, change no setting in a caller's session, and hold when
the server is frozen. A statement that ends within a second or two is never looked at.
"""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from types import TracebackType
from typing import Any

import psycopg

from memdb.concurrency.cancellation import Cancelled, current_call
from memdb.connections import failures
from memdb.connections.bounds import Bounds, LockTimeoutError, ServerTimeoutError, StatementTimeoutError, how_to_set
from memdb.connections.holders import Holder, named
from memdb.connections.probing import CANCEL_SECONDS, Probe, Session, probe
from memdb.connections.urls import describe
from memdb.connections.watchdog import watchdog
from memdb.errors import MemdbError

_FIRST_LOOK_SECONDS = 2
# The server shows a session as idle while a statement is still on its way, so a large one is given time for that.
_SLOWEST_BYTES_PER_SECOND = 50_000
# A request to cancel is lost if it arrives before the statement does.
_CANCEL_AGAIN_SECONDS = 0.2


class Watch:
    """A `with` block around one round trip. One that is not `cancellable` runs even for a cancelled call."""

    # Defaults, so that the many statements that end at once do not pay for setting them.
    ended = False
    _verdict: MemdbError | None = None
    _blockers: "list[Holder] | tuple[()]" = ()
    _progress = ""
    _user_statement_timeout = 0.0
    _looked_at = _asked_at = _seen_at = _progressed_at = _cancelled_at = _stopping_since = 0.0
    _lock_due = float("inf")
    _cancelling = False

    def __init__(
        self,
        session: Session,
        bounds: Bounds,
        parameters: Mapping[str, Any] | None = None,
        *,
        cancellable: bool = True,
        tagged: bool = True,
    ) -> None:
        self.session = session
        self._bounds = bounds
        self._parameters = parameters
        self._tagged = tagged
        self._call = current_call.get() if cancellable else None
        # Held while the statement is cancelled or cut off, so that neither can hit the connection's next statement.
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        if self._call is not None and self._call.cancelled:
            raise Cancelled
        self._started = time.monotonic()
        watchdog.add(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.ended = True
        watchdog.discard(self)
        if self._lock.acquire(timeout=CANCEL_SECONDS):
            self._lock.release()
        if not isinstance(error, failures.DRIVER_ERRORS):
            return
        if self._call is not None and self._call.cancelled:
            raise Cancelled from None
        if self._verdict is not None:
            raise failures.caused(self._verdict, error)
        if failures.is_lock_timeout(error):
            raise failures.caused(self._refused_lock(), error)

    def tick(self, now: float) -> bool:
        """Called often by the watchdog, so it never waits. Returns whether a probe should look at the statement."""
        bounds, age = self._bounds, now - self._started
        if self._verdict is not None or (self._call is not None and self._call.cancelled):
            self._stopping_since = self._stopping_since or now
            if now > self._stopping_since + min(bounds.server_timeout, CANCEL_SECONDS):
                self._sever()
            elif not self._cancelling and now > self._cancelled_at + _CANCEL_AGAIN_SECONDS:
                self._cancelling = True
                threading.Thread(target=self._cancel, name="memdb-cancel", daemon=True).start()
            return False
        often = min(bounds.lock_timeout / 2, bounds.server_timeout / 4)
        if age > bounds.server_timeout and self._is_silent(now):
            self._verdict = ServerTimeoutError(
                f"PostgreSQL at {describe(self.session.url)} has not answered for {bounds.server_timeout:g} s: it is "
                f"frozen or overloaded, or a pooler has no session free. {how_to_set('server_timeout')}",
                bounds.server_timeout,
            )
            self._sever()
        elif now - (self._progressed_at or self._started) > max(bounds.statement_timeout, self._user_statement_timeout):
            self._verdict = StatementTimeoutError(
                f"A statement was still running after {age:.0f} s, and was cancelled. "
                + how_to_set("statement_timeout"),
                bounds.statement_timeout,
            )
        often = min(often, bounds.statement_timeout / 4, max(_FIRST_LOOK_SECONDS, age / 10))
        return now > min((self._looked_at or self._started) + often, self._lock_due)

    def looking(self) -> str | None:
        """Record that a probe starts, and return its connection string. None if the connection is closed."""
        self._looked_at, self._lock_due = time.monotonic(), float("inf")
        if self._asked_at <= self._seen_at:
            self._asked_at = self._looked_at
        with self._lock, suppress(Exception):  # each driver has its own error for that
            return None if self.ended else self.session.conninfo()
        return None

    def saw(self, found: Probe | None) -> None:
        """Take in what the probe found. None means that the server refused the probe, and so is running."""
        now, session = time.monotonic(), self.session
        activity = found.activity(session) if found else None
        if found is None or activity is None:
            findable = session.pid or (found and found.sees_statements and session.tag and self._tagged)
            if found is None or not findable:
                self._seen_at = now
            return
        if activity.working or (session.tag and not self._tagged):
            self._seen_at = now
        if activity.progress != self._progress:
            self._progress, self._progressed_at = activity.progress, now
        self._user_statement_timeout = found.statement_timeout
        if activity.lock_seconds is not None:
            self._blockers = found.blockers(activity.pid) or self._blockers
            if not found.user_sets_lock_timeout:
                self._lock_due = now + self._bounds.lock_timeout - activity.lock_seconds
                if self._lock_due <= now:
                    self._verdict = self._lock_error(self._bounds.lock_timeout, how_to_set("lock_timeout"))

    def _is_silent(self, now: float) -> bool:
        # After this process was itself suspended, a probe is given time to answer before the server counts as silent.
        if self._asked_at <= self._seen_at or now < self._asked_at + self._bounds.server_timeout / 2:
            return False
        sending = _size(list((self._parameters or {}).values())) / _SLOWEST_BYTES_PER_SECOND if not self._seen_at else 0
        return now - (self._seen_at or self._started) > self._bounds.server_timeout + sending

    def _cancel(self) -> None:
        driver = self.session.driver
        try:
            if isinstance(driver, psycopg.Connection):
                with self._lock:
                    if not self.ended:
                        driver.cancel_safe(timeout=CANCEL_SECONDS)
            elif conninfo := self.looking():
                with probe(conninfo) as found, self._lock:
                    if not self.ended:
                        found.cancel(self.session)
        except psycopg.Error:
            pass  # `tick` tries again, and in the end cuts the connection off
        finally:
            self._cancelled_at, self._cancelling = time.monotonic(), False

    def _sever(self) -> None:
        if self._lock.acquire(blocking=False):
            if not self.ended:
                self.session.sever()
            self._lock.release()

    def _refused_lock(self) -> LockTimeoutError:
        """The server's own lock_timeout ended the wait, perhaps before any probe saw it."""
        suspects: list[Holder] = []
        if not self._blockers:
            with suppress(psycopg.Error), probe(self.session.conninfo()) as found:
                suspects = [h for h in found.holders() if h.pid != self.session.pid and not h.waits_for]
        likely = [holder for holder in suspects if holder.writes] or suspects
        advice = "PostgreSQL's lock_timeout ended the wait."
        return self._lock_error(round(time.monotonic() - self._started, 2), advice, likely)

    def _lock_error(self, seconds: float, advice: str, likely: list[Holder] | None = None) -> LockTimeoutError:
        holder = LockTimeoutError.holder
        if self._blockers or likely:
            holder = named(self._blockers) or f"another transaction, probably {named(likely or ())}"
        return LockTimeoutError.after(seconds, holder, advice)


def _size(value: object) -> int:
    if isinstance(value, list):
        return sum(map(_size, value))
    return len(value) if isinstance(value, str | bytes) else 2 * getattr(value, "nbytes", 4)
