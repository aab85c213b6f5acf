"""transaction(), atransaction(), and async twins on the event loop."""

import asyncio
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy

import memdb
from memdb import ConflictError, DatabaseError, Experience, InvalidInputError, Skill, Text
from tests.support.audit import contents, faults
from tests.support.embedders import WordEmbedder
from tests.support.samples import MODES, keyed, keys, numbered


class Gated(WordEmbedder):
    """Embeds only once the gate is opened."""

    def __init__(self):
        super().__init__()
        self.reached, self.gate = threading.Event(), threading.Event()

    def embed_documents(self, texts):
        self.reached.set()
        assert self.gate.wait(60)
        return super().embed_documents(texts)


def test_a_transaction_sees_its_own_writes_and_commits_them_together(shared_db, own_name, texts):
    texts.add(keyed(old="apple"))
    with shared_db.transaction() as tx:
        assert tx.texts(own_name).clear() == 1
        tx.texts(own_name).add(keyed(new="apple"))
        tx.skills(own_name).add([Skill(name="peel", desc="")])
        assert [keys(tx.texts(own_name).search("apple", mode=mode)) for mode in MODES] == [["new"]] * 4
        assert (keys(texts.search("apple")), shared_db.skills(own_name).count()) == (["old"], 0)
    assert (keys(texts.search("apple")), shared_db.skills(own_name).count()) == (["new"], 1)


def test_a_rollback_leaves_every_table_as_it_was(db, url):
    db.texts().add(numbered(5))
    db.skills().add([Skill(name="peel", desc="apples")])
    db.texts("doomed").add(numbered(2))
    before = contents(url)
    with pytest.raises(ZeroDivisionError), db.transaction() as tx:
        tx.texts().add(numbered(4, start=3, text="other words"))
        tx.texts().update(["k00000"], set={"metadata.seen": True})
        tx.texts().delete(["k00001"])
        tx.experiences().add([Experience(req="new", resp="")])
        tx.skills().clear()
        tx.texts("doomed").drop()
        raise ZeroDivisionError
    assert contents(url) == before


def test_a_write_that_the_server_refuses_late_is_undone_alone(db, url, sql):
    sql("alter table memdb.entries add check (key <> 'refused')")
    items = [*numbered(1100), *keyed(refused="x")]
    with pytest.raises(DatabaseError) as raised:
        db.texts(embedder=None).add(items)
    assert (raised.value.__cause__.sqlstate, db.collections()) == ("23514", [])
    with db.transaction() as tx:
        texts = tx.texts(embedder=None)
        texts.add(keyed(before="x"))
        with pytest.raises(DatabaseError):
            texts.add(items)
        texts.add(keyed(after="x"))
    assert (keys(db.texts().scan()), faults(url)) == (["after", "before"], {})


def test_a_transactions_collections_end_with_it_and_cannot_be_optimized(shared_db, own_name):
    with shared_db.transaction() as tx:
        texts = tx.texts(own_name)
        with pytest.raises(InvalidInputError, match="outside transaction"):
            texts.optimize()
    with pytest.raises(InvalidInputError, match="has ended"):
        texts.add(keyed(a="x"))


def test_of_two_deadlocked_transactions_one_gets_a_conflict_and_the_other_commits(shared_db, own_name, texts):
    texts.add(keyed(a="", b=""))
    both_hold_one = threading.Barrier(2, timeout=60)

    def write(order):
        with shared_db.transaction() as tx:
            tx.texts(own_name).add([Text(key=order[0], text=order)])
            both_hold_one.wait()
            tx.texts(own_name).add([Text(key=order[1], text=order)])

    with ThreadPoolExecutor(2) as threads:
        outcomes = {type(run.exception()) for run in [threads.submit(write, order) for order in ("ab", "ba")]}
    assert outcomes == {ConflictError, type(None)}
    assert texts.get("a").text == texts.get("b").text != ""


def test_a_handle_follows_a_collection_that_another_drops_and_creates_again(shared_url, own_name):
    with memdb.connect(shared_url) as mine, memdb.connect(shared_url) as theirs:
        texts, other = mine.texts(own_name), theirs.texts(own_name)
        texts.add(keyed(first="apple"), vectors=[[1, 0]])
        assert keys(texts.search("apple", vector=[1, 0])) == ["first"]
        other.clear()
        other.add(keyed(second="apple"), vectors=[[1, 0]])
        assert keys(texts.search("apple", vector=[1, 0])) == ["second"]
        other.drop()
        theirs.texts(own_name, language="german").add(keyed(third="Häuser"), vectors=[[1, 0, 0]])
        assert keys(texts.search("Haus", vector=[1, 0, 0])) == keys(texts.search("Haus")) == ["third"]
        other.drop()
        assert texts.search("Haus", vector=[1, 0, 0]) == []
        assert texts.add(keyed(fourth="apple"), vectors=[[1]]) == other.count() == 1


async def test_an_async_transaction_commits_or_rolls_back(shared_db, own_name, texts):
    async with shared_db.atransaction() as tx:
        await asyncio.gather(*(tx.texts(own_name).aadd([item]) for item in numbered(5)))
        assert (await tx.texts(own_name).acount(), await texts.acount()) == (5, 0)
    with pytest.raises(ZeroDivisionError):
        async with shared_db.atransaction() as tx:
            await tx.texts(own_name).aclear() / 0
    assert await texts.acount() == 5


async def test_more_async_transactions_than_connections_or_threads_all_finish(shared_db, own_name, texts):
    async def increment():
        async with shared_db.atransaction() as tx:
            counter = tx.texts(own_name)
            await counter.aupdate(where={"key": "k00000"}, set={"metadata.locked": True})
            item = await counter.aget("k00000")
            await counter.aupdate([item.key], set={"metadata.n": item.metadata["n"] + 1})

    await texts.aadd(numbered(1))
    others = (texts.aadd([item]) for item in numbered(20, start=1))
    await asyncio.gather(*(increment() for _ in range(50)), *others)
    assert (texts.get("k00000").metadata["n"], texts.count()) == (50, 21)


async def test_nothing_embeds_on_the_loop(shared_db, own_name):
    threads = []

    class Watched(WordEmbedder):
        def embed_query(self, text):
            threads.append(threading.current_thread())
            return super().embed_query(text)

    async with shared_db.atransaction() as tx:
        for handle, item in zip((shared_db, tx), numbered(2), strict=True):
            texts = handle.texts(own_name, embedder=Watched())
            await texts.aembed([item])
            await texts.aadd([item])
            await texts.asearch("note")
    assert len(threads) == 6
    assert threading.current_thread() not in threads


async def test_a_cancelled_transaction_rolls_back_and_frees_its_lock(shared_db, own_name, texts):
    embedder = Gated()

    async def replace_all():
        async with shared_db.atransaction() as tx:
            await tx.texts(own_name).aclear()
            await tx.texts(own_name, embedder=embedder).aadd(keyed(new="x"))

    await texts.aadd(keyed(old="x"))
    task = asyncio.create_task(replace_all())
    await asyncio.to_thread(embedder.reached.wait, 60)
    for _ in range(2):
        task.cancel()
        await asyncio.sleep(0)
    embedder.gate.set()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await texts.adelete(where={"key": "old"}) == 1
    assert await texts.acount() == 0


async def test_a_transaction_cancelled_as_it_opens_is_not_left_open(db, sql):
    async def wait_inside():
        async with db.atransaction():
            await asyncio.Event().wait()

    tasks = [asyncio.create_task(wait_inside()) for _ in range(3)]
    await asyncio.sleep(0)
    for task in tasks:
        task.cancel()
    assert {type(error) for error in await asyncio.gather(*tasks, return_exceptions=True)} == {asyncio.CancelledError}
    assert not sql("select 1 from pg_stat_activity where datname = current_database() and state like 'idle in%'")


def test_each_verb_after_a_borrowed_connection_is_lost_names_the_loss(db, url, sql):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        texts = db.using(connection).texts()
        sql(f"select pg_terminate_backend({connection.exec_driver_sql('select pg_backend_pid()').scalar()}, 10000)")
        with pytest.raises(memdb.ServerError):
            texts.add("first")
        with pytest.raises(memdb.ServerError, match="lost earlier"):
            texts.add("second")
        connection.rollback()
        assert texts.count() == 0


def test_a_refused_row_is_in_no_traceback(db, sql):
    sql("alter table memdb.entries add check (key <> 'refused')")
    records = keyed(refused="a private diagnosis")
    with pytest.raises(memdb.DatabaseError) as raised:
        db.texts().add(records)
    assert "diagnosis" not in "".join(traceback.format_exception(raised.value))
