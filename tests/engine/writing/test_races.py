"""Writers that meet each other, and writers and servers that die."""

import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

import memdb
from tests.support.audit import faults
from tests.support.citus import node_urls
from tests.support.commands import memdb_command
from tests.support.databases import run_sql
from tests.support.embedders import WordEmbedder
from tests.support.samples import keyed, keys, numbered
from tests.support.servers import scratch_server
from tests.support.waiting import lock_waiters, until
from tests.support.writer import batch


@contextmanager
def writer(url, name, batches, rows):
    """A writer process, which begins when its input is closed."""
    command = [sys.executable, "-m", "tests.support.writer", url, name, str(batches), str(rows)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(lambda call: call(), calls))


def deadlocks(db, sql):
    """How many the server has broken up. memdb would retry after one, so the lack of an error shows too little."""
    db.close()
    # A server process may report its deadlocks only as it exits.
    others = """select pid from pg_stat_activity
                where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()
                and application_name !~ '^citus_' """
    until(lambda: not sql(others))
    return sql("select deadlocks from pg_stat_database where datname = current_database()")[0][0]


def batch_sizes(db):
    return Counter(item.metadata["batch"] for item in db.texts().scan())


def test_eight_processes_create_and_fill_one_collection(db, url, sql):
    with ExitStack() as stack:
        writers = [stack.enter_context(writer(url, f"p{n}", 10, 10)) for n in range(8)]
        assert [process.stdout.readline() for process in writers] == ["ready\n"] * 8
        for process in writers:
            process.stdin.close()
        assert [(process.stderr.read(), process.wait()) for process in writers] == [("", 0)] * 8
    assert batch_sizes(db) == {f"p{n} {number}": 10 for n in range(8) for number in range(10)}
    assert (db.texts().count(), faults(url), deadlocks(db, sql)) == (800, {}, 0)


def test_writers_of_the_same_words_lose_no_count_and_leave_few_rows_of_them(db, url, sql):
    texts = db.texts(embedder=None)
    # The longer a writer takes to count its words, the likelier that another commits meanwhile.
    filler = " ".join(f"w{n}" for n in range(300))

    def add(name, text):
        return sum(texts.add(keyed(**{f"{name}{n}": f"{text} zebra"})) for n in range(60))

    assert together(lambda: add("a", filler), *(lambda name=name: add(name, "") for name in "bcd")) == [60] * 4
    assert (texts.count(), faults(url)) == (240, {})
    assert sql("select count(*) from memdb.counts where lexeme = 'zebra'")[0][0] <= 8


def test_a_writer_does_not_wait_for_anothers_open_transaction(db, url):
    db.texts().add(keyed(first="common words"))
    with ThreadPoolExecutor(1) as thread, db.transaction() as tx:
        tx.texts().add(keyed(slow="common words"))
        assert thread.submit(db.texts().add, keyed(quick="common words")).result(60) == 1
    assert (db.texts().count(), faults(url)) == (3, {})


@pytest.mark.parametrize(("rows", "rounds"), [(100, 8), (1200, 2)])
def test_the_same_keys_in_opposite_orders(db, url, sql, rows, rounds):
    texts = db.texts(embedder=WordEmbedder(dimensions=4))
    for turn in range(rounds):
        forward, backward = numbered(rows, text=f"up{turn}"), numbered(rows, text=f"down{turn}")[::-1]
        counts = together(
            lambda items=forward: texts.add(items),
            lambda items=backward: texts.add(items),
            lambda items=backward: texts.update(keys(items), set={"metadata.seen": True}),
        )
        assert counts[:2] == [rows, rows]
        assert len({item.text.split()[0] for item in texts.scan()}) == 1
    assert (texts.count(), faults(url), deadlocks(db, sql)) == (rows, {}, 0)


def test_writers_racing_with_clear_delete_and_optimize_account_for_every_row(db, url, sql):
    texts, added = db.texts(), []

    def add(name):
        try:
            return sum(texts.add(batch(name, number, 10)) for number in range(15))
        finally:
            added.append(name)

    def repeat(verb):
        results = [verb()]
        while len(added) < 3:
            time.sleep(0.02)
            results.append(verb())
        return results

    *written, cleared, deleted, _, searches = together(
        *(lambda name=name: add(name) for name in "abc"),
        lambda: repeat(texts.clear),
        lambda: repeat(lambda: texts.delete(where={"key": {"$gte": "c"}})),
        lambda: repeat(texts.optimize),
        lambda: repeat(lambda: len(texts.search("note", 1000))),
    )
    assert written == [150] * 3
    assert sum(cleared) + sum(deleted) + texts.count() == 450
    assert {count % 10 for count in cleared + deleted + searches} == {0}
    assert (faults(url), deadlocks(db, sql)) == ({}, 0)


@contextmanager
def stuck_in_third_batch(db, url):
    """A writer that has had two batches acknowledged, and has sent 1,000 rows of the third's 1,100."""
    with ExitStack() as gates, writer(url, "p", 5, 1100) as process:
        for statement in (
            """create function hold() returns trigger language plpgsql
               as 'begin perform pg_advisory_xact_lock(1); return new; end' """,
            """create trigger hold before insert on memdb.entries for each row when (new.key = 'p 2 1050')
               execute function hold()""",
        ):
            run_sql(url, statement)
        for node in node_urls(url):
            gates.enter_context(psycopg.connect(node, autocommit=True)).execute("select pg_advisory_lock(1)")
        process.stdin.close()
        assert [process.stdout.readline() for _ in range(3)] == ["ready\n", "0\n", "1\n"]
        until(lambda: lock_waiters(url))
        assert db.texts().count() == 2200
        yield process


def assert_whole(db, url):
    texts = db.texts(embedder=WordEmbedder(dimensions=8))
    assert (batch_sizes(db), texts.count(), faults(url)) == ({"p 0": 1100, "p 1": 1100}, 2200, {})
    doctor = memdb_command("doctor", "--json", "--url", url)
    assert (doctor.status, [finding for finding in doctor.json if finding["status"] == "problem"]) == (0, [])
    assert texts.add(batch("p", 2, 10)) == 10
    assert keys(texts.search("note w7 b2", 1)) == ["p 2 7"]


def test_a_writer_killed_in_mid_batch_leaves_none_of_it(db, url):
    with stuck_in_third_batch(db, url) as process:
        process.kill()
        process.wait()
    assert_whole(db, url)


def test_a_server_killed_in_mid_load_keeps_what_it_acknowledged(tmp_path):
    server = scratch_server(tmp_path / "server")
    try:
        with memdb.connect(url := server.start()) as db:
            db.migrate()
            with stuck_in_third_batch(db, url) as process:
                postmaster = psutil.Process(server.status().pid)
                postmaster.suspend()
                for victim in [*postmaster.children(), postmaster]:
                    with suppress(psutil.NoSuchProcess):
                        victim.kill()
                assert "memdb.errors.ServerError" in process.stderr.read()
                assert process.stdout.read() == ""
            until(lambda: not server.status().running)
            server.start()
            assert_whole(db, url)
    finally:
        server.stop()
