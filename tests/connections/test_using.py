"""using(): collections in the caller's own transaction."""

import asyncio
import inspect
import threading

import pytest
import sqlalchemy
from sqlalchemy import NullPool, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from memdb import ConflictError, DatabaseError, Experience, InvalidInputError, Metric, Score, Skill, Trajectory
from tests.support.audit import faults, hnsw_indexes
from tests.support.embedders import WordEmbedder
from tests.support.samples import MODES, keyed, keys, numbered

SETTINGS = text("select name, setting from pg_settings where name !~ '^(hnsw|ivfflat|plpgsql)' or setting <> reset_val")


def through(driver, url):
    return sqlalchemy.make_url(url).set(drivername=f"postgresql+{driver}")


async def done(result):
    return await result if inspect.isawaitable(result) else result


@pytest.fixture(
    params=[
        "psycopg Connection",
        "psycopg Session",
        "psycopg AsyncConnection",
        "psycopg AsyncSession",
        "asyncpg AsyncConnection",
        "asyncpg AsyncSession",
    ]
)
async def lender(request, shared_url):
    driver, kind = request.param.split()
    create = create_async_engine if kind.startswith("Async") else sqlalchemy.create_engine
    engine = create(through(driver, shared_url), poolclass=NullPool)
    session = {"Session": Session, "AsyncSession": AsyncSession}.get(kind)
    opened = session(engine) if session else await done(engine.connect())
    yield opened
    await done(opened.close())


@pytest.fixture
def engine(url):
    return sqlalchemy.create_engine(through("psycopg", url), poolclass=NullPool)


async def test_every_verb_joins_the_transaction_and_none_commits_it(shared_db, own_name, lender):
    handle, outside = shared_db.using(lender), shared_db.experiences(own_name)
    pool, skills = handle.experiences(own_name), handle.skills(own_name)
    full = {"metric": Metric(time_cost=0.1, score=Score()), "traj": Trajectory(plan="%s :x"), "metadata": {"a": [1e30]}}
    items = [Experience(req=f"note w{n}", resp="", tag="t", **full) for n in range(20)]
    skill, where = Skill(name="peel", desc="", parameters={"b": 1, "a": 2}), {"tag": "t", "metadata.a": [1e30]}
    for finish in (lender.rollback, lender.commit):
        assert await pool.aadd(items) == await pool.aadd(items) == await pool.acount(where) == 20
        assert await pool.aget(str(items[0].uuid)) == items[0]
        for mode in MODES:
            for condition in (None, where):
                assert [hit.item for hit in await pool.asearch("note w3", 1, mode=mode, where=condition)] == [items[3]]
        assert [item async for item in pool.ascan(where, order_by="created_at")] == items
        assert len([item async for item in pool.ascan()]) == 20
        assert await pool.aupdate([str(items[0].uuid)], where=where, set={"score": 9, "metadata.b": 1}) == 1
        assert await pool.adelete(where={"score": 9}) == await pool.adelete([str(items[1].uuid)]) == 1
        assert (await skills.aadd([skill]), await skills.aget("peel"), await skills.aclear()) == (1, skill, 1)
        await skills.adrop()
        assert outside.count() == 0
        await done(finish())
    assert list(outside.scan(order_by="created_at")) == items[2:]


async def test_a_failed_verb_leaves_the_transaction_usable(shared_db, own_name, lender, texts):
    mine = shared_db.using(lender)
    texts.add(keyed(held="x"))
    await mine.skills(own_name).aadd([Skill(name="before", desc="")])
    await done(lender.execute(text("set local lock_timeout = '20ms'")))
    with shared_db.transaction() as tx:
        tx.texts(own_name).clear()
        with pytest.raises(ConflictError) as raised:
            await mine.texts(own_name).aadd(keyed(refused="x"))
    assert raised.value.__cause__ is not None
    await mine.texts(own_name).aadd(keyed(after="x"))
    await done(lender.commit())
    assert (keys(texts.scan()), shared_db.skills(own_name).count()) == (["after"], 1)


async def test_nothing_embeds_on_the_loop(shared_db, own_name, lender):
    threads = set()

    class Watched(WordEmbedder):
        def embed_query(self, text):
            threads.add(threading.current_thread())
            return super().embed_query(text)

    texts = shared_db.using(lender).texts(own_name, embedder=Watched())
    assert await asyncio.gather(*(texts.aadd([item]) for item in numbered(4))) == [1] * 4
    assert len(await texts.asearch("note")) == 4
    assert threads and threading.current_thread() not in threads


async def test_verbs_of_several_handles_take_turns_on_one_connection(shared_db, own_name, lender):
    await asyncio.gather(*(shared_db.using(lender).texts(own_name).aadd([item]) for item in numbered(6)))
    await done(lender.commit())
    assert shared_db.texts(own_name).count() == 6


async def test_an_async_session_refuses_sync_verbs(shared_db, shared_url):
    async with AsyncSession(create_async_engine(through("asyncpg", shared_url), poolclass=NullPool)) as session:
        with pytest.raises(InvalidInputError, match="async verbs"):
            shared_db.using(session).texts().count()


def test_no_setting_leaks_and_search_path_is_not_needed(db, url, engine, thresholds):
    thresholds(index_from_rows=50)
    db.texts().add(numbered(150))
    assert len(hnsw_indexes(url)) == 1
    with engine.begin() as connection:
        connection.execute(text("set local search_path = ''"))
        before = connection.execute(SETTINGS).all()
        texts = db.using(connection).texts()
        texts.add(numbered(60, start=140, text="other"))
        for mode in MODES:
            assert texts.search("note w1", 100, mode=mode, where={"metadata.n": {"$lt": 99}})
        assert texts.update(["k00001"], set={"metadata": {}}) == texts.delete(where={"metadata.n": 2}) == 1
        assert texts.clear() == 199
        assert connection.execute(SETTINGS).all() == before


def test_reading_works_in_a_read_only_transaction(db, engine):
    db.texts().add(keyed(a="apple"))
    with engine.connect().execution_options(postgresql_readonly=True) as connection:
        texts = db.using(connection).texts()
        assert [keys(texts.search("apple", mode=mode, where={"key": "a"})) for mode in MODES] == [["a"]] * 4
        assert (texts.count(), keys(texts.scan()), db.using(connection).skills().search("x")) == (1, ["a"], [])
        with pytest.raises(DatabaseError, match="read-only"):
            texts.add(keyed(b="pear"))


def test_a_handle_outlives_the_rollback_of_the_collection_that_it_created(db, engine):
    with engine.connect() as connection:
        texts = db.using(connection).texts()
        texts.add(keyed(undone="apple"))
        assert keys(texts.search("apple")) == ["undone"]
        connection.rollback()
        db.texts().add(keyed(kept="apple"))
        assert keys(texts.search("apple")) == ["kept"]


def test_repeatable_read_keeps_its_snapshot_and_writes_beside_others(db, url, sql, engine):
    db.texts().add(numbered(3))
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        texts = db.using(connection).texts()
        before = texts.search("note")
        db.texts().add(numbered(2, start=2, text="note changed"))
        assert texts.search("note") == before
        texts.add(numbered(2, start=10))
        texts.delete(["k00000"])
        for verb in (lambda: texts.delete(["k00002"]), texts.clear):
            with pytest.raises(ConflictError):
                verb()
        connection.commit()
    assert (db.texts().count(), faults(url)) == (5, {})

    repeated = "select lexeme from memdb.counts group by lexeme having count(*) > 1 or sum(entries) = 0"
    assert sql(repeated)
    db.texts().optimize()
    assert (sql(repeated), faults(url)) == ([], {})


def test_repeatable_read_cannot_write_to_a_collection_cleared_or_created_since(db, url, engine):
    db.texts("cleared").add(numbered(1))
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        assert db.using(connection).texts("cleared").count() == 1
        db.texts("cleared").clear()
        db.texts("created").add(numbered(1))
        for name in ("cleared", "created"):
            with pytest.raises(ConflictError):
                db.using(connection).texts(name).add(keyed(late="x"))


def test_what_has_no_transaction_to_join_is_refused(db, engine):
    with pytest.raises(InvalidInputError, match="not Engine"):
        db.using(engine)
    with (
        engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection,
        pytest.raises(InvalidInputError, match="autocommit"),
    ):
        db.using(connection).texts().add(keyed(a="x"))
    assert db.collections() == []
