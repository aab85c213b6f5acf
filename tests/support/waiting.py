"""Waiting for a state, with a bound that only a hang reaches, and an embedder that waits to be let through."""

import asyncio
import threading
import time

from tests.support import citus
from tests.support.databases import run_sql
from tests.support.embedders import WordEmbedder

PATIENCE = 60


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


async def auntil(condition):
    async with asyncio.timeout(PATIENCE):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found


def lock_waiters(url):
    """The processes of this database that wait for a lock."""
    # On a worker of Citus, the application's name ends in the process that the session works for.
    sql = """select coalesce(substring(application_name from '^citus_internal gpid=.*(.{10})$')::int, pid)
             from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"""
    return [pid for node in citus.node_urls(url) for (pid,) in run_sql(node, sql)]


class HeldEmbedder(WordEmbedder):
    """Each batch waits for `gate`. `thread` is the one that waits there."""

    def __init__(self):
        super().__init__()
        self.gate, self.thread = threading.Event(), None

    def embed_documents(self, texts):
        self.thread = threading.current_thread()
        assert self.gate.wait(PATIENCE)
        return super().embed_documents(texts)
