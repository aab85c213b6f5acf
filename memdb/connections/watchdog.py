"""The thread that keeps time for every statement in flight. It runs only while memdb is in use."""

import errno
import os
import threading
import time
from collections import defaultdict
from typing import TYPE_CHECKING

import psycopg

from memdb.concurrency.cancellation import POLL_SECONDS
from memdb.connections.probing import probe

if TYPE_CHECKING:
    from memdb.connections.watching import Watch

_IDLE_SECONDS = 5


class _Watchdog:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._watches: set[Watch] = set()
        self._running = threading.Lock()
        self._used = False

    def add(self, watch: "Watch") -> None:
        self._watches.add(watch)
        self._used = True
        if self._running.acquire(blocking=False):
            try:
                threading.Thread(target=self._run, name="memdb-watchdog", daemon=True).start()
            except RuntimeError:  # Python starts no thread while it exits, and an atexit handler may still write
                self._running.release()

    def discard(self, watch: "Watch") -> None:
        self._watches.discard(watch)

    def _run(self) -> None:
        while True:
            try:
                while self._used or self._watches:
                    self._used = False
                    for _ in range(round(_IDLE_SECONDS / POLL_SECONDS)):
                        time.sleep(POLL_SECONDS)
                        self._tick()
            finally:
                self._running.release()
            # A statement that began just before the release started no thread of its own.
            if not (self._watches and self._running.acquire(blocking=False)):
                return

    def _tick(self) -> None:
        now, watches = time.monotonic(), self._watches.copy()
        due = {watch.session.url for watch in watches if watch.tick(now)}
        # One probe looks at all the statements on its server, so that thirty waiters do not open thirty connections.
        servers = defaultdict(list)
        for watch in watches:
            if watch.session.url in due and (conninfo := watch.looking()):
                servers[conninfo].append(watch)
        for conninfo, watched in servers.items():
            threading.Thread(target=_look, args=(conninfo, watched), name="memdb-probe", daemon=True).start()


def _look(conninfo: str, watches: "list[Watch]") -> None:
    try:
        with probe(conninfo) as found:
            for watch in watches:
                watch.saw(found)
    except psycopg.Error as error:
        unreachable = any(os.strerror(code) in str(error) for code in (errno.EHOSTUNREACH, errno.ENETUNREACH))
        if not (unreachable or isinstance(error, psycopg.errors.ConnectionTimeout)):
            for watch in watches:
                watch.saw(None)


watchdog = _Watchdog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=watchdog.reset)
