"""Ending statements that have waited too long, with an error that says what they waited for.

The bounds are kept by the client, so they cost no round trip, change no setting in a caller's session, and hold when
the server is frozen. A statement that ends within a second or two is never probed.
"""

import errno
import os
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from types import TracebackType
from typing import Any

import psycopg

from memdb.concurrency.cancellation import POLL_SECONDS, Cancelled, current_call
from memdb.connections import failures
from memdb.connections.bounds import Bounds, LockTimeoutError, ServerTimeoutError, StatementTimeoutError, how_to_set
from memdb.connections.holders import Holder
from memdb.connections.probing import CANCEL_SECONDS, Probe, Session, probe
from memdb.connections.urls import describe
from memdb.errors import MemdbError
from memdb.formats.display import some

_FIRST_PROBE_SECONDS = 2
_IDLE_SECONDS = 5
# The server shows a session as idle while a statement is still on its way, so a large one is given time for that.
_SLOWEST_BYTES_PER_SECOND = 50_000
# A request to cancel is lost if it arrives before the statement does.
_CANCEL_AGAIN_SECONDS = 0.2


class Watch:
    """A `with` block around one round trip. One that is not `cancellable` runs even for a cancelled call."""

    # Defaults, so that the many statements that end at once do not pay for setting them.
    ended = False
    _timeout_error: MemdbError | None = None
    _blockers: "list[Holder] | tuple[()]" = ()
    _progress = ""
    _user_statement_timeout = 0.0
    _probed_at = _unanswered_since = _alive_at = _progressed_at = _cancelled_at = _stopping_since = 0.0
    _lock_deadline = float("inf")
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
        _watchdog.add(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.ended = True
        _watchdog.discard(self)
        if self._lock.acquire(timeout=CANCEL_SECONDS):
            self._lock.release()
        if not isinstance(error, failures.DRIVER_ERRORS):
            return
        if self._call is not None and self._call.cancelled:
            raise Cancelled from None
        if self._timeout_error is not None:
            raise failures.caused(self._timeout_error, error)
        if failures.is_lock_timeout(error):
            raise failures.caused(self._refused_lock(), error)

    def tick(self, now: float) -> bool:
        """Called often by the watchdog, so it never waits. Returns whether a probe should look at the statement."""
        bounds, age = self._bounds, now - self._started
        if self._timeout_error is not None or (self._call is not None and self._call.cancelled):
            self._stopping_since = self._stopping_since or now
            if now > self._stopping_since + min(bounds.server_timeout, CANCEL_SECONDS):
                self._disconnect()
            elif not self._cancelling and now > self._cancelled_at + _CANCEL_AGAIN_SECONDS:
                self._cancelling = True
                threading.Thread(target=self._cancel, name="memdb-cancel", daemon=True).start()
            return False
        interval = min(bounds.lock_timeout / 2, bounds.server_timeout / 4)
        if age > bounds.server_timeout and self._is_silent(now):
            self._timeout_error = ServerTimeoutError(
                f"PostgreSQL at {describe(self.session.url)} has not answered for {bounds.server_timeout:g} s: it is "
                f"frozen or overloaded, or a pooler has no session free. {how_to_set('server_timeout')}",
                bounds.server_timeout,
            )
            self._disconnect()
        elif now - (self._progressed_at or self._started) > max(bounds.statement_timeout, self._user_statement_timeout):
            self._timeout_error = StatementTimeoutError(
                f"A statement was still running after {age:.0f} s, and was cancelled. "
                + how_to_set("statement_timeout"),
                bounds.statement_timeout,
            )
        interval = min(interval, bounds.statement_timeout / 4, max(_FIRST_PROBE_SECONDS, age / 10))
        return now > min((self._probed_at or self._started) + interval, self._lock_deadline)

    def begin_probe(self) -> str | None:
        """Record that a probe starts, and return its connection string. None if the connection is closed."""
        self._probed_at, self._lock_deadline = time.monotonic(), float("inf")
        if self._unanswered_since <= self._alive_at:
            self._unanswered_since = self._probed_at
        with self._lock, suppress(Exception):  # each driver has its own error for that
            return None if self.ended else self.session.conninfo()
        return None

    def record_probe(self, found: Probe | None) -> None:
        """Take in what the probe found. None means that the server refused the probe, and so is running."""
        now, session = time.monotonic(), self.session
        activity = found.activity(session) if found else None
        if found is None or activity is None:
            findable = session.pid or (found and found.sees_statements and session.tag and self._tagged)
            if found is None or not findable:
                self._alive_at = now
            return
        if activity.working or (session.tag and not self._tagged):
            self._alive_at = now
        if activity.progress != self._progress:
            self._progress, self._progressed_at = activity.progress, now
        self._user_statement_timeout = found.statement_timeout
        if activity.lock_seconds is not None:
            self._blockers = found.blockers(activity.pid) or self._blockers
            if not found.user_sets_lock_timeout:
                self._lock_deadline = now + self._bounds.lock_timeout - activity.lock_seconds
                if self._lock_deadline <= now:
                    self._timeout_error = self._lock_error(self._bounds.lock_timeout, how_to_set("lock_timeout"))

    def _is_silent(self, now: float) -> bool:
        # After this process was itself suspended, a probe is given time to answer before the server counts as silent.
        if self._unanswered_since <= self._alive_at or now < self._unanswered_since + self._bounds.server_timeout / 2:
            return False
        sending = (
            _size(list((self._parameters or {}).values())) / _SLOWEST_BYTES_PER_SECOND if not self._alive_at else 0
        )
        return now - (self._alive_at or self._started) > self._bounds.server_timeout + sending

    def _cancel(self) -> None:
        driver = self.session.driver
        try:
            if isinstance(driver, psycopg.Connection) and not self.session.cancels_on_workers:
                with self._lock:
                    if not self.ended:
                        driver.cancel_safe(timeout=CANCEL_SECONDS)
            elif conninfo := self.begin_probe():
                with probe(conninfo) as found, self._lock:
                    if not self.ended:
                        found.cancel(self.session)
        except psycopg.Error:
            pass  # `tick` tries again, and in the end cuts the connection off
        finally:
            self._cancelled_at, self._cancelling = time.monotonic(), False

    def _disconnect(self) -> None:
        if self._lock.acquire(blocking=False):
            if not self.ended:
                self.session.disconnect()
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
        holder = some([str(each) for each in self._blockers or likely or ()], 3)
        if not self._blockers:
            holder = f"another transaction, probably {holder}" if likely else LockTimeoutError.holder
        return LockTimeoutError.after(seconds, holder, advice)


def _size(value: object) -> int:
    if isinstance(value, list):
        return sum(map(_size, value))
    return len(value) if isinstance(value, str | bytes) else 2 * getattr(value, "nbytes", 4)


class _Watchdog:
    """The one thread that keeps time for every statement in flight. It ends when memdb has been idle for a while."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._watches: set[Watch] = set()
        self._running = threading.Lock()
        self._used = False

    def add(self, watch: Watch) -> None:
        self._watches.add(watch)
        self._used = True
        if self._running.acquire(blocking=False):
            try:
                threading.Thread(target=self._run, name="memdb-watchdog", daemon=True).start()
            except RuntimeError:  # Python starts no thread while it exits, and an atexit handler may still write
                self._running.release()

    def discard(self, watch: Watch) -> None:
        self._watches.discard(watch)

    def _run(self) -> None:
        while True:
            try:
                while self._used or self._watches:
                    self._used = False
                    for _ in range(round(_IDLE_SECONDS / POLL_SECONDS)):
                        time.sleep(POLL_SECONDS)
                        self._tick()
            finally:
                self._running.release()
            # A statement that began just before the release started no thread of its own.
            if not (self._watches and self._running.acquire(blocking=False)):
                return

    def _tick(self) -> None:
        now, watches = time.monotonic(), self._watches.copy()
        due = {watch.session.url for watch in watches if watch.tick(now)}
        # One probe looks at all the statements on its server, so that thirty waiters do not open thirty connections.
        servers = defaultdict(list)
        for watch in watches:
            if watch.session.url in due and (conninfo := watch.begin_probe()):
                servers[conninfo].append(watch)
        for conninfo, watched in servers.items():
            threading.Thread(target=_probe_all, args=(conninfo, watched), name="memdb-probe", daemon=True).start()


def _probe_all(conninfo: str, watches: list[Watch]) -> None:
    try:
        with probe(conninfo) as found:
            for watch in watches:
                watch.record_probe(found)
    except psycopg.Error as error:
        unreachable = any(os.strerror(code) in str(error) for code in (errno.EHOSTUNREACH, errno.ENETUNREACH))
        if not (unreachable or isinstance(error, psycopg.errors.ConnectionTimeout)):
            for watch in watches:
                watch.record_probe(None)


_watchdog = _Watchdog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_watchdog.reset)
