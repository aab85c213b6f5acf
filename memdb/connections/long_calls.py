"""When the running call began, so that its writes can be refused if their scope has been erased since."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class _LongCall:
    # None once it has ended, since a task that it started keeps a copy of its context.
    began: float | None
    outer: "_LongCall | None"
    # Whether the caller's own code, such as a generator or a cached function, has called `erase` inside it.
    erased_inside: bool = False


_running: ContextVar[_LongCall | None] = ContextVar("memdb_long_call", default=None)


@contextmanager
def long_call(*, anew_after_erase: bool = False) -> Iterator[None]:
    """Around a call that reads, embeds or waits before it writes. It is also a decorator.

    Inside another, it counts as having begun with that one. `anew_after_erase` is for the verbs with which the caller's
    own code may fill a scope again, after erasing it from inside a long call.
    """
    outer = _running.get()
    inherited = None if outer is None or (anew_after_erase and outer.erased_inside) else outer.began
    token = _running.set(call := _LongCall(inherited or time.monotonic(), outer))
    try:
        yield
    finally:
        call.began = call.outer = None
        _running.reset(token)


def seconds_running() -> float | None:
    """How long ago the running call began. It is an age and no time, so the server's clock need not match ours."""
    call = _running.get()
    return None if call is None or call.began is None else time.monotonic() - call.began


def note_own_erase() -> None:
    call = _running.get()
    while call is not None:
        call.erased_inside, call = True, call.outer
