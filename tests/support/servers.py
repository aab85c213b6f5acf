"""Scratch PostgreSQL servers for tests, which share one download."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from memdb.embedded import Server

SMALL = {"shared_buffers": "64MB", "wal_buffers": "4MB", "max_wal_size": "256MB"}


def programs_cache():
    return platformdirs.user_cache_path("memdb") / "test-programs"


@contextmanager
def reachable_folder():
    """Before 16, PostgreSQL's programs return to their folder by its path, which under root's tmp_path they cannot."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def scratch_server(folder, major=18, **settings):
    """A server in `folder` that is not started yet. The caller stops it."""
    return Server(folder, major=major, programs=programs_cache(), settings=SMALL | settings)
