"""Async twins of verbs that are written once, as sync methods."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from memdb.concurrency.shares import owner_of
from memdb.concurrency.threads import in_thread
from memdb.connections.long_calls import long_call
from memdb.connections.provider import Provider

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


async def offload(provider: Provider, call: Callable[[], T], verb: str = "", subject: Any = None) -> T:
    """Run a sync call away from the event loop. Calls without a `verb` share a lane with those from the same line.

    `subject` is the scope, or the collection's address, whose share of the lane it takes.
    """
    scope = getattr(subject, "scope", subject)
    # The call begins now, and not when a thread comes free.
    with long_call(anew_after_erase=True):
        return await in_thread(call, provider.lane(verb or getattr(call, "__code__", "")), *owner_of(scope), subject)


def twin(verb: Callable[Concatenate[S, P], T]) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """The async twin of a collection's or a handle's verb, with the same signature."""

    @functools.wraps(verb)
    async def run(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        bound: Callable[P, T] = getattr(self, verb.__name__)  # by name, so that a subclass's override is called
        return await offload(self._provider, lambda: bound(*args, **kwargs), verb.__name__, self._subject)

    run.__name__ = f"a{verb.__name__}"
    run.__qualname__ = f"{verb.__qualname__.rpartition('.')[0]}.{run.__name__}"
    return run
