"""Naming a model, and loading it once per process."""

import importlib
import os
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Generic, TypeVar

from memdb.errors import InvalidInputError, ModelError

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


def model_name(name: str | os.PathLike[str]) -> str:
    """A hub name as it is; a folder as its absolute path, which means the same from any working directory."""
    text = os.fspath(name)
    if not text.strip():
        raise InvalidInputError("The model's name is empty. Give a Hugging Face model name or a folder.")
    # Unlike Path.is_dir, this does not raise on a name that is too long for a path.
    if isinstance(name, os.PathLike) or text.startswith((".", "~")) or os.path.isdir(text):  # noqa: PTH112
        return str(Path(text).expanduser().resolve())
    return text


def import_extra(package: str, purpose: str) -> Any:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(package.replace("-", "_"))
    except ImportError as error:
        raise ModelError(f"{purpose} needs the package {package} ({error}). Run: pip install {package}") from error
