"""Running sync code for an async caller. Every such call in memdb passes through `in_thread`.

The loop's default executor is never used: calls that wait for a lock would fill it, and so stop both the application
and the lock's holder. Calls queue in lanes instead, and a lane that is full of waiters holds up no other.
"""

import asyncio
import contextvars
import os
import queue
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from memdb.concurrency.bridge import calling_loop
from memdb.concurrency.cancellation import Call, TimedOut, check_cancelled, current_call
from memdb.concurrency.shares import Owner, Shares

T = TypeVar("T")

# The most threads of one lane. `Shares` keeps any one owner from taking them all.
LANE_THREADS = 48
_IDLE_SECONDS = 10
# How long a cancelled call waits for its rollback. It may return sooner, since its thread can no longer commit.
_ROLLBACK_SECONDS = 1


@dataclass(eq=False)
class _Job:
    function: Callable[[], Any]
    lane: Hashable
    owner: Owner
    outcome: "asyncio.Future[tuple[Any, BaseException | None]]"
    queued_at: float = field(default_factory=time.monotonic)

    def settle(self, result: object, error: BaseException | None) -> None:
        with suppress(RuntimeError):  # the loop has been closed
            self.outcome.get_loop().call_soon_threadsafe(self.outcome.set_result, (result, error))


class _Workers:
    """Daemon threads, so that an abandoned embedder does not keep the process from exiting."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[queue.SimpleQueue[_Job]] = []
        self._lanes: dict[Hashable, Shares[_Job]] = {}

    def submit(self, job: _Job) -> None:
        with self._lock:
            if self._lanes.setdefault(job.lane, Shares(LANE_THREADS)).request(job.owner, job):
                self._start(job)

    def withdraw(self, job: _Job) -> None:
        with self._lock:
            if lane := self._lanes.get(job.lane):
                lane.withdraw(job.owner, job)

    def _start(self, job: _Job) -> None:
        if self._idle:
            self._idle.pop().put(job)
        else:
            inbox: queue.SimpleQueue[_Job] = queue.SimpleQueue()
            inbox.put(job)
            threading.Thread(target=self._work, args=[inbox], name="memdb-call", daemon=True).start()

    def _work(self, inbox: "queue.SimpleQueue[_Job]") -> None:
        while True:
            try:
                self._run(inbox.get(timeout=_IDLE_SECONDS), inbox)
            except queue.Empty:
                with self._lock:
                    if inbox.empty():
                        self._idle.remove(inbox)
                        return

    def _run(self, job: _Job, inbox: "queue.SimpleQueue[_Job]") -> None:
        result, failure = None, None
        try:
            result = job.function()
        except BaseException as error:
            failure = error
        with self._lock:
            lane = self._lanes[job.lane]
            if isinstance(failure, TimedOut):
                _fail_queued(lane, job.owner, failure)
            self._idle.append(inbox)
            for admitted in lane.release(job.owner):
                self._start(admitted)
            if not lane.held:
                del self._lanes[job.lane]
        job.settle(result, failure)


def _fail_queued(lane: Shares[_Job], owner: Owner, error: TimedOut) -> None:
    """Fail the calls that have queued for the whole timeout too. Otherwise each would wait that long in turn."""
    for job in lane.waiting(owner):
        if job.queued_at <= time.monotonic() - error.seconds:
            lane.withdraw(owner, job)
            job.settle(None, type(error)(f"This call queued behind one that failed: {error}", error.seconds))


_workers = _Workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.reset)


async def in_thread(function: Callable[[], T], lane: Hashable, *owner: Hashable) -> T:
    """Run `function` in a thread of `lane`. Coroutines that it awaits, such as an LLM's, come back to this loop.

    `owner` says whose share of the lane it takes, from the outermost group.
    When the task is cancelled, the thread stops at its next statement, batch or pause, and commits nothing more.
    """

    def run() -> T:
        check_cancelled()
        return function()

    call, job = _submit(run, lane, owner)
    try:
        return _returned(await asyncio.shield(job.outcome))  # type: ignore[no-any-return]
    except asyncio.CancelledError:
        call.cancel()
        _workers.withdraw(job)
        deadline = time.monotonic() + _ROLLBACK_SECONDS
        await _wait_while(job, lambda: call.shields > 0 or (call.connections > 0 and time.monotonic() < deadline))
        raise


async def to_the_end(function: Callable[[], object]) -> None:
    """Run at once what must not be left undone, such as ending a transaction. A cancellation waits for it."""
    call, job = _submit(function, object(), ())
    try:
        _returned(await asyncio.shield(job.outcome))
    except asyncio.CancelledError:
        call.cancel()
        await _wait_while(job, lambda: True)
        raise


def _submit(function: Callable[[], object], lane: Hashable, owner: Owner) -> tuple[Call, _Job]:
    loop, outer, context = asyncio.get_running_loop(), current_call.get(), contextvars.copy_context()
    call = Call(asyncio.current_task(), 0 if outer is None else outer.depth + 1)
    context.run(current_call.set, call)
    context.run(calling_loop.set, loop)
    # A nested call has lanes of its own, since the calls that wait for it may hold every thread of theirs.
    job = _Job(lambda: context.run(function), (call.depth, lane), owner, loop.create_future())
    _workers.submit(job)
    return call, job


def _returned(outcome: tuple[Any, BaseException | None]) -> Any:
    result, error = outcome
    if error is not None:
        raise error
    return result


async def _wait_while(job: _Job, busy: Callable[[], bool]) -> None:
    while busy() and not job.outcome.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([job.outcome], timeout=0.01)
