"""Making something, such as a model or a client, once in each process."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class OncePerProcess(Generic[K, V]):
    """Remembers what `load` returns for each key. Threads that ask together share one load; a failure is retried."""

    def __init__(self, load: Callable[[K], V], *, survives_fork: bool = True) -> None:
        self._load = load
        self._survives_fork = survives_fork
        self._loaded: dict[K, V] = {}
        self._locks: dict[K, threading.Lock] = {}
        self._inherited: list[V] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def __call__(self, key: K) -> V:
        if key not in self._loaded:
            with self._locks.setdefault(key, threading.Lock()):
                if key not in self._loaded:
                    self._loaded[key] = self._load(key)
        return self._loaded[key]

    def _after_fork(self) -> None:
        # The thread that held a lock does not exist in the child.
        self._locks = {}
        if not self._survives_fork:
            # Kept alive, since their finalizers would close sockets and selectors that the parent still uses.
            self._inherited.extend(self._loaded.values())
            self._loaded = {}
