"""File locks that a child process can inherit, so that they last for as long as its work does."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memdb.errors import ServerError

# Longer than a download, or a recovery after a crash, that the holder may be busy with.
WAIT_SECONDS = 900


@contextmanager
def exclusively(path: Path) -> Iterator[int]:
    """Wait for the lock. A child that is given the descriptor keeps it held if this process is killed."""
    import fcntl  # Windows has no fcntl, and must still be able to import memdb.

    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not _locked(descriptor, WAIT_SECONDS):
            raise ServerError(
                f"Waited {WAIT_SECONDS} s for {path}, which another process holds to install, start or stop the "
                "embedded server. End that process, and try again."
            )
        yield descriptor
    finally:
        # Closing alone would leave the lock with any process that another thread forked meanwhile.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def claim(path: Path) -> int | None:
    """A descriptor that holds the lock until its last copy is closed, or None if the lock is taken."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    # A process that is exiting holds on to it for a moment.
    if _locked(descriptor, 1):
        return descriptor
    os.close(descriptor)
    return None


def _locked(descriptor: int, seconds: float) -> bool:
    import fcntl

    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.02)
    return False
