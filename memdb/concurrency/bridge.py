"""Running a coroutine from synchronous code."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TypeVar

from memdb.concurrency.cancellation import finishes
from memdb.concurrency.once import OncePerProcess

T = TypeVar("T")

# Set by an async verb before it hands its work to a thread: the caller's async clients may be bound to this loop.
calling_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("memdb_calling_loop", default=None)
# The loops whose threads are blocked until the current coroutine ends. Sending work to one would deadlock.
_blocked: ContextVar[frozenset[asyncio.AbstractEventLoop]] = ContextVar("memdb_blocked_loops", default=frozenset())

# How soon a waiting thread notices that the caller's loop has ended.
POLL_SECONDS = 0.2


def run_sync(awaitable_factory: Callable[[], Awaitable[T]]) -> T:
    """Await `awaitable_factory()` with this thread's context variables, and return its result.

    It runs on `calling_loop` if that is free to run it. Otherwise it runs on a private loop, which lasts as long as
    the process, so that a client which binds itself to its first loop keeps working.
    """
    blocked = _blocked.get() | running_here()
    loop = calling_loop.get()
    if loop is not None and not loop.is_running():
        loop = None
    depth = 0
    while loop is None or loop in blocked:
        loop = _private_loop(depth)
        depth += 1

    async def run() -> T:
        _blocked.set(blocked)
        return await awaitable_factory()

    future = asyncio.run_coroutine_threadsafe(run(), loop)
    try:
        while not finishes(future, POLL_SECONDS):
            if loop.is_closed():
                raise RuntimeError("the event loop that made this call was closed before the call ended")
        return future.result()
    finally:
        # After Ctrl-C or a cancellation, nobody is waiting for the result.
        if not loop.is_closed():
            future.cancel()


def running_here() -> set[asyncio.AbstractEventLoop]:
    try:
        return {asyncio.get_running_loop()}
    except RuntimeError:
        return set()


def _start_loop(depth: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"memdb-loop-{depth}", daemon=True).start()
    return loop


_private_loop = OncePerProcess(_start_loop, survives_fork=False)
