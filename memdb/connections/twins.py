"""Async twins of verbs that are written once, as sync methods."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from memdb.connections.provider import Provider
from memdb.inference.bridge import calling_loop

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


async def offload(provider: Provider, call: Callable[[], T]) -> T:
    """Run a sync call away from the event loop. Coroutines that it awaits, such as an LLM's, come back to this loop."""
    token = calling_loop.set(asyncio.get_running_loop())
    try:
        return await provider.offload(call)
    finally:
        calling_loop.reset(token)


def twin(verb: Callable[Concatenate[S, P], T]) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """The async twin of a collection's verb, with the same signature."""

    @functools.wraps(verb)
    async def run(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        bound: Callable[P, T] = getattr(self, verb.__name__)  # by name, so that a subclass's override is called
        return await offload(self._ref.provider, lambda: bound(*args, **kwargs))

    run.__name__ = f"a{verb.__name__}"
    run.__qualname__ = f"{verb.__qualname__.rpartition('.')[0]}.{run.__name__}"
    return run
