"""Async calls never starve a lock's holder, and a cancelled call writes nothing afterwards."""

import asyncio
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager

import psycopg
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

import memdb
from memdb.concurrency import threads
from memdb.connections.lending import WRITING_CONNECTIONS
from tests.support.citus import node_urls
from tests.support.samples import keyed, keys, numbered
from tests.support.waiting import PATIENCE, HeldEmbedder, auntil, lock_waiters, until


@pytest.fixture(params=["pool", "atransaction", "using psycopg", "using asyncpg", "using sync"])
def handle_of(request):
    @asynccontextmanager
    async def opened(db, url):
        driver = "asyncpg" if "asyncpg" in request.param else "psycopg"
        url = sqlalchemy.make_url(url).set(drivername=f"postgresql+{driver}")
        if request.param == "pool":
            yield db
        elif request.param == "atransaction":
            async with db.atransaction() as tx:
                yield tx
        elif request.param == "using sync":
            with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
                yield db.using(connection)
        else:
            async with create_async_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
                yield db.using(connection)

    return opened


async def cancel(task):
    task.cancel()
    done, _ = await asyncio.wait([task], timeout=PATIENCE / 2)
    assert done and task.cancelled()


def all_calls_ended():
    return not threads._workers._lanes


async def test_a_thousand_waiters_starve_neither_the_holder_nor_the_application(shared_db, shared_url, own_name, texts):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    texts.add(keyed(a="x"))
    other, before = shared_db.texts(own_name + "2"), threading.active_count()
    async with shared_db.atransaction() as tx, asyncio.timeout(PATIENCE / 3):
        await tx.texts(own_name).aclear()
        verbs = [lambda: texts.adelete(["a"]), lambda: texts.aupdate(["a"], set={"metadata.n": 1})]
        waiters = [asyncio.create_task(verb()) for verb in verbs for _ in range(500)]
        await auntil(lambda: len(lock_waiters(shared_url)) == WRITING_CONNECTIONS * 2 // 3 - 1)
        assert threading.active_count() - before < threads.LANE_THREADS + 10
        assert (await asyncio.create_task(texts.aget("a"))).text == "x"
        assert await other.aadd(keyed(b="x")) == await other.adelete(["b"]) == await asyncio.to_thread(int, "1")
        assert await tx.texts(own_name).acount() == 0
        for waiter in waiters[50:500] + waiters[550:]:
            waiter.cancel()
    await asyncio.wait(waiters, timeout=PATIENCE)
    assert [waiter.result() for waiter in waiters if not waiter.cancelled()] == [0] * 100


async def test_waiters_leave_a_connection_of_the_callers_engine_for_the_holder(shared_url, own_name, embedder):
    url = sqlalchemy.make_url(shared_url).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(url, pool_size=3, max_overflow=1)
    db = memdb.connect(engine, embedder=embedder)
    texts = db.texts(own_name)
    texts.add(keyed(a="x"))
    async with db.atransaction() as tx, asyncio.timeout(PATIENCE / 3):
        await tx.texts(own_name).aclear()
        waiters = asyncio.gather(*(texts.adelete(["a"]) for _ in range(6)))
        await auntil(lambda: len(lock_waiters(shared_url)) == 1)
        assert await texts.acount() == 1
    assert await waiters == [0] * 6
    engine.dispose()


async def test_a_call_cancelled_in_its_embedder_returns_stops_and_never_lands(shared_db, shared_url, texts, handle_of):
    slow = HeldEmbedder()
    async with handle_of(shared_db, shared_url) as handle:
        old = asyncio.create_task(handle.texts(texts.name, embedder=slow).aadd([*keyed(k="old"), *numbered(300)]))
        await auntil(lambda: slow.thread)
        await cancel(old)
        await handle.texts(texts.name).aadd(keyed(k="new"))
        slow.gate.set()
        await auntil(all_calls_ended)
    assert [(item.key, item.text) for item in texts.scan()] == [("k", "new")]
    assert len(slow.embedded) == 128


async def test_a_call_cancelled_in_a_statement_cancels_it(shared_db, shared_url, texts, handle_of):
    texts.add(keyed(k="first"))
    async with handle_of(shared_db, shared_url) as handle:
        with psycopg.connect(shared_url) as holder:
            holder.execute("update memdb.entries set length = length where text = 'first'")
            blocked = asyncio.create_task(handle.texts(texts.name).aadd(keyed(a="lost", k="lost")))
            await auntil(lambda: lock_waiters(shared_url))
            await cancel(blocked)
            await auntil(all_calls_ended)
            assert lock_waiters(shared_url) == []
        await handle.texts(texts.name).aadd(keyed(z="after"))
    assert [item.text for item in texts.scan()] == ["first", "after"]


async def test_a_call_cancelled_in_its_commit_has_landed_when_it_returns(db, url, sql):
    sql("""create function hold() returns trigger language plpgsql as
             $$ begin perform pg_advisory_xact_lock(1); return null; end $$;
           create constraint trigger hold after insert on memdb.entries initially deferred
             for each row execute function hold()""")
    with ExitStack() as holders:
        for node in node_urls(url):
            holders.enter_context(psycopg.connect(node)).execute("select pg_advisory_xact_lock(1)")
        write = asyncio.create_task(db.texts().aadd(keyed(a="x")))
        await auntil(lambda: lock_waiters(url))
        write.cancel()
        assert not (await asyncio.wait([write], timeout=1.2))[0]
    await cancel(write)
    assert db.texts().count() == 1


def test_ctrl_c_cancels_the_statement_and_writes_nothing(shared_db, shared_url, texts):
    def press():
        until(lambda: lock_waiters(shared_url))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    texts.add(keyed(k="kept"))
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with psycopg.connect(shared_url) as holder, shared_db.transaction() as tx:
            holder.execute("update memdb.entries set length = length where text = 'kept'")
            for interrupted in (texts, tx.texts(texts.name)):
                threading.Thread(target=press).start()
                with pytest.raises(KeyboardInterrupt):
                    interrupted.add(keyed(a="lost", k="lost"))
                assert lock_waiters(shared_url) == []
            tx.texts(texts.name).add(keyed(z="after"))
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert keys(texts.scan()) == ["k", "z"]


async def test_a_cancelled_transaction_inside_another_undoes_only_itself(shared_db, shared_url, texts, handle_of):
    reached = asyncio.Event()

    async def inner(handle):
        async with handle.atransaction() as tx:
            await tx.texts(texts.name).aadd(keyed(lost="x"))
            reached.set()
            await asyncio.Event().wait()

    async with handle_of(shared_db, shared_url) as handle:
        await handle.texts(texts.name).aadd(keyed(a="x"))
        task = asyncio.create_task(inner(handle))
        await asyncio.wait_for(reached.wait(), PATIENCE)
        await cancel(task)
        async with handle.atransaction() as tx:
            await tx.texts(texts.name).aadd(keyed(b="x"))
    assert keys(texts.scan()) == ["a", "b"]
