"""Scratch PostgreSQL servers for tests, which share one download."""

import platformdirs

from memdb.embedded import Server

SMALL = {"shared_buffers": "64MB", "wal_buffers": "4MB", "max_wal_size": "256MB"}


def programs_cache():
    return platformdirs.user_cache_path("memdb") / "test-programs"


def scratch_server(folder, major=18, **settings):
    """A server in `folder` that is not started yet. The caller stops it."""
    return Server(folder, major=major, programs=programs_cache(), settings=SMALL | settings)
