"""`make soak`: the model test for minutes, on a server of its own whose connections are killed and which restarts."""

import argparse
import itertools
import logging
import os
import random
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

import memdb
from tests.model.clients import run_clients
from tests.support.databases import run_sql
from tests.support.servers import scratch_server
from tests.support.thresholds import SMALL, set_thresholds


def kill_connections(server):
    with suppress(psycopg.OperationalError):
        run_sql(
            server.url,
            """select pg_terminate_backend(pid) from pg_stat_activity
               where backend_type = 'client backend' and pid <> pg_backend_pid() and random() < 0.5""",
        )


def restart(server):
    server.stop()
    server.start()


def crash(server):
    postmaster = psutil.Process(server.status().pid)
    for process in [postmaster, *postmaster.children()]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    server.start()


@contextmanager
def outages(server, seed, tally):
    chance, ended = random.Random(seed), threading.Event()

    def run():
        while not ended.wait(chance.uniform(0.2, 2)):
            [outage] = chance.choices([kill_connections, restart, crash], [8, 1, 1])
            outage(server)
            tally[outage.__name__] += 1

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}, for {arguments.minutes:g} minutes", flush=True)
    logging.disable(logging.ERROR)  # the drivers log each lost connection
    set_thresholds(pytest.MonkeyPatch(), **SMALL)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # under root, the server runs as another account
        server = scratch_server(Path(folder), int(os.environ.get("MEMDB_TEST_POSTGRES", "18")), fsync="off")
        try:
            with memdb.connect(server.start()) as db:
                db.migrate()
            deadline, tally = time.monotonic() + 60 * arguments.minutes, Counter()

            def turns():
                return itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count())

            done = run_clients(server.url, arguments.seed, turns, outages=outages(server, arguments.seed, tally))
        finally:
            server.stop()
    print("The database agrees with the model after:", dict(sorted((done + tally).items())))


if __name__ == "__main__":
    main()
