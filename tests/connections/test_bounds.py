"""Every wait ends, with an error that says what was waited for."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import psycopg
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

import memdb
from memdb.connections.holders import blockers_of, lock_holders
from tests.support.commands import memdb_command
from tests.support.databases import run_sql
from tests.support.samples import keyed, keys
from tests.support.waiting import PATIENCE, lock_waiters, until


@pytest.fixture
def bounded(embedder):
    with ExitStack() as opened:
        yield lambda url, **seconds: opened.enter_context(memdb.connect(url, embedder=embedder, **seconds))


@contextmanager
def holding(url, statement="update memdb.entries set length = length"):
    with psycopg.connect(url, application_name="nightly job") as holder:
        holder.execute(statement)
        yield rf"process {holder.info.backend_pid} \(role postgres, application 'nightly job', .*idle in transaction"


@contextmanager
def frozen(*processes):
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


def test_a_write_and_a_read_give_up_on_a_lock_and_name_its_holder(url, bounded):
    db = bounded(url, lock_timeout=0.1)
    db.texts().add(keyed(a="old"))
    with holding(url) as holder:
        expected = f"waiting 0.1 s for a lock held by {holder}.*MEMDB_LOCK_TIMEOUT"
        with pytest.raises(memdb.ConflictError, match=expected):
            db.texts().add(keyed(a="new"))
        with db.transaction() as tx:
            with pytest.raises(memdb.ConflictError, match=expected):
                tx.texts().delete(["a"])
            tx.texts().add(keyed(b="after"))
    with holding(url, "lock memdb.entries, memdb.anchors") as holder, pytest.raises(memdb.ConflictError, match=holder):
        db.texts().get("a")
    assert [item.text for item in db.texts().scan()] == ["old", "after"]


@pytest.mark.parametrize("driver", ["psycopg", "asyncpg"])
async def test_a_wait_in_the_callers_transaction_is_bounded_and_sets_nothing_there(url, bounded, driver):
    db = bounded(url, lock_timeout=0.1)
    db.texts().add(keyed(a="old"))
    engine = create_async_engine(sqlalchemy.make_url(url).set(drivername=f"postgresql+{driver}"))
    async with engine.begin() as connection:
        with holding(url) as holder, pytest.raises(memdb.ConflictError, match=f"held by {holder}"):
            await db.using(connection).texts().adelete(["a"])
        await db.using(connection).texts().aadd(keyed(b="after"))
        assert await connection.scalar(sqlalchemy.text("show lock_timeout")) == "0"
    await engine.dispose()
    assert keys(db.texts().scan()) == ["a", "b"]


def test_the_users_own_lock_timeout_wins_whether_shorter_or_longer(url, bounded):
    bounded(url).texts().add(keyed(a="old"))
    with holding(url) as holder:
        for own, theirs in ((600, "20ms"), (0.05, "700ms")):
            with_option = sqlalchemy.make_url(url).update_query_dict({"options": f"-c lock_timeout={theirs}"})
            with pytest.raises(memdb.ConflictError, match=f"{holder}.*PostgreSQL's lock_timeout ended the wait"):
                bounded(with_option, lock_timeout=own).texts().delete(["a"])


def test_the_holder_is_the_head_of_the_queue(url, db):
    db.texts().add(keyed(a="old"))
    with ThreadPoolExecutor(2) as threads, holding(url, "lock memdb.entries, memdb.anchors in share mode"):
        threads.submit(db.texts().clear)
        [first] = until(lambda: lock_waiters(url))
        threads.submit(db.texts().delete, ["a"])
        [second] = until(lambda: set(lock_waiters(url)) - {first})
        holders = db._pool.read(lock_holders)
        [head] = blockers_of(second, holders)
        assert (head.application, head.blocks) == ("nightly job", [first])
        assert {holder.pid: holder.waits_for for holder in holders} == {
            head.pid: [],
            first: [head.pid],
            second: [first],
        }


def test_a_full_pool_says_so_and_still_serves_reads_and_holders(url, bounded, thresholds):
    thresholds(writing_connections=1)
    db = bounded(url, pool_timeout=0.1)
    with ThreadPoolExecutor(1) as other, db.transaction():
        with pytest.raises(memdb.ServerError, match=r"Waited 0.1 s for a pooled connection.*MEMDB_POOL_TIMEOUT"):
            other.submit(db.texts().add, keyed(a="refused")).result()
        assert db.texts().add(keyed(b="the holder's")) == other.submit(db.texts().count).result() == 1
    assert db.texts().add(keyed(a="afterwards")) == 1


def test_a_slow_statement_outlasts_every_bound_but_its_own(url, bounded):
    sleep = "select pg_sleep(:seconds::float8)"
    pool = bounded(url, lock_timeout=0.05, pool_timeout=0.05, server_timeout=1)._pool
    assert len(pool.write(lambda connection: connection.rows(sleep, seconds=1.5))) == 1
    with pytest.raises(memdb.DatabaseError, match=r"still running after.*MEMDB_STATEMENT_TIMEOUT"):
        bounded(url, statement_timeout=0.2)._pool.read(lambda connection: connection.rows(sleep, seconds=PATIENCE))


@pytest.mark.parametrize("whole_server", [True, False])
def test_a_server_that_freezes_in_mid_statement_is_given_up_on(own_db, empty_url, server, bounded, whole_server):
    own_db.texts().add(keyed(a="old"))
    db = bounded(empty_url, server_timeout=1)
    with ThreadPoolExecutor(1) as threads, ExitStack() as thaw:
        with holding(empty_url):
            write = threads.submit(db.texts().add, keyed(a="new"))
            pids = until(lambda: lock_waiters(empty_url)) + [server.status().pid] * whole_server
            thaw.enter_context(frozen(*map(psutil.Process, pids)))
        with pytest.raises(memdb.ServerError, match=r"has not answered for 1 s.*MEMDB_SERVER_TIMEOUT"):
            write.result(PATIENCE)
    until(lambda: not run_sql(empty_url, "select 1 from pg_stat_activity where pid = %s", pids[:1]))
    assert db.texts().get("a").text == "old"


def test_a_frozen_embedded_server_is_given_up_on(server):
    pid = server.status().pid
    with frozen(psutil.Process(pid)), pytest.raises(memdb.ServerError, match=f"not answered for 0.1 s.*process {pid}"):
        server.start(timeout=0.1)
    assert (server.start(), server.status().pid) == (server.url, pid)


async def test_calls_that_queue_behind_a_timeout_do_not_each_wait_for_it(url, bounded):
    db = bounded(url, lock_timeout=0.3)
    db.texts().add(keyed(a="old"))
    with holding(url, "lock memdb.entries, memdb.anchors in share mode") as holder:
        calls = asyncio.gather(*(db.texts().adelete(["a"]) for _ in range(200)), return_exceptions=True)
        errors = await asyncio.wait_for(calls, PATIENCE)
    assert all(isinstance(error, memdb.ConflictError) for error in errors)
    assert sum("queued behind" in str(error) for error in errors) > 100
    with pytest.raises(memdb.ConflictError, match=holder):
        raise errors[-1]


def test_the_commands_take_their_bounds_from_the_environment(url, db, monkeypatch):
    db.texts().add(keyed(a="old"))
    monkeypatch.setenv("MEMDB_LOCK_TIMEOUT", "0.1")
    with holding(url, "lock memdb.entries, memdb.anchors"):
        ran = memdb_command("get", "texts", "a", "--url", url)
    assert (ran.status, "0.1 s for a lock held by process" in ran.err) == (1, True)


@pytest.mark.parametrize("value", [0, -1, "soon", float("nan"), True])
def test_a_bad_bound_is_refused(shared_url, monkeypatch, value):
    with pytest.raises(memdb.InvalidInputError, match="pool_timeout must be a number of seconds"):
        memdb.connect(shared_url, pool_timeout=value)
    monkeypatch.setenv("MEMDB_LOCK_TIMEOUT", str(value))
    with pytest.raises(memdb.InvalidInputError, match="MEMDB_LOCK_TIMEOUT must be a number of seconds"):
        memdb.connect(shared_url)
