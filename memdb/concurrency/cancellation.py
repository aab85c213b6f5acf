"""How a thread learns that the async call it works for was cancelled."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# How soon a thread that waits for something else notices that its call was cancelled.
POLL_SECONDS = 0.05


class Cancelled(BaseException):
    """Unwinds the thread of a cancelled call. It is no Exception, so that nothing retries or translates it."""


class TimedOut(Exception):
    """Mixed into the error for a wait that reached its bound of `seconds`."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class Call:
    """One async call, as its task and its thread share it."""

    def __init__(self, task: object, depth: int) -> None:
        self.task = task
        # How many calls wait for this one, as a search waits for the calls that its async reranker makes.
        self.depth = depth
        self.cancelled = False
        # How many pooled connections the thread has, and how many `shielded` blocks it is in.
        self.connections = 0
        self.shields = 0
        self.lock = threading.Lock()

    def cancel(self) -> None:
        with self.lock:
            self.cancelled = True

    def borrow_connection(self) -> Callable[[], None]:
        """Count a connection, and return what counts it as given back."""

        def give_back() -> None:
            self.connections -= 1

        self.connections += 1
        return give_back


current_call: ContextVar[Call | None] = ContextVar("memdb_call", default=None)


def check_cancelled() -> None:
    if (call := current_call.get()) is not None and call.cancelled:
        raise Cancelled


@contextmanager
def shielded() -> Iterator[None]:
    """A block, such as a commit, that never starts after a cancellation, and else ends before the caller sees one."""
    if (call := current_call.get()) is None:
        yield
        return
    with call.lock:
        check_cancelled()
        call.shields += 1
    try:
        yield
    finally:
        with call.lock:
            call.shields -= 1


def finishes(future: "Future[Any]", seconds: float) -> bool:
    """Wait that long for the future, unless the call is cancelled. Returns whether the future is done."""
    deadline = time.monotonic() + seconds
    while True:
        check_cancelled()
        left = deadline - time.monotonic()
        if wait([future], max(0, min(left, POLL_SECONDS))).done:
            return True
        if left <= POLL_SECONDS:
            return False


def pause(seconds: float) -> None:
    """Sleep, unless the call is cancelled."""
    finishes(Future(), seconds)
