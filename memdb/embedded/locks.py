"""File locks that a child process can inherit, so that they last for as long as its work does."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def exclusively(path: Path) -> Iterator[int]:
    """Wait for the lock. A child that is given the descriptor keeps it held if this process is killed."""
    import fcntl  # Windows has none, and must still be able to import memdb.

    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        # Closing alone would leave the lock with any process that another thread forked meanwhile.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def claim(path: Path) -> int | None:
    """A descriptor that holds the lock until its last copy is closed, or None if the lock is taken."""
    import fcntl

    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    # A process that is exiting holds on to it for a moment.
    for _ in range(50):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        time.sleep(0.02)
    os.close(descriptor)
    return None
