import asyncio
import gc
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy

import memdb
from tests.support.commands import memdb_command
from tests.support.databases import run_sql
from tests.support.every_verb import use_every_verb
from tests.support.samples import keyed, numbered

END_SESSIONS = """select pg_terminate_backend(pid, 10000) from pg_stat_activity
                  where datname = current_database() and pid <> pg_backend_pid() and backend_type = 'client backend'"""


@pytest.fixture(params=["url", "engine"])
def either_db(request, own_db, empty_url, embedder):
    """On memdb's own pool, and on the caller's."""
    if request.param == "url":
        yield own_db
        return
    engine = sqlalchemy.create_engine(empty_url.replace("postgresql:", "postgresql+psycopg:"))
    yield memdb.connect(engine, embedder=embedder)
    engine.dispose()


def test_the_call_after_a_restart_works(either_db, server):
    texts = either_db.texts()
    texts.add(keyed(a="first"))
    with either_db.transaction(), either_db.transaction(), either_db.transaction():
        pass  # leaves three connections in the pool
    server.stop()
    server.start()
    assert texts.get("a").text == "first"
    server.stop()
    with pytest.raises(memdb.ServerError, match="Cannot reach"):
        texts.count()
    server.start()
    assert texts.count() == 1


def test_each_kind_of_call_outlives_the_loss_of_its_connection(either_db, empty_url):
    texts = either_db.texts()
    texts.add(numbered(3))
    run_sql(empty_url, END_SESSIONS)
    assert texts.delete(["k00000"]) == 1
    run_sql(empty_url, END_SESSIONS)
    with either_db.transaction() as tx:
        assert tx.texts().delete(["k00001"]) == 1
    run_sql(empty_url, END_SESSIONS)
    assert texts.count() == 1


def test_a_transaction_that_loses_its_connection_fails_and_keeps_the_callers_own_error(either_db, empty_url):
    with pytest.raises(memdb.ServerError), either_db.transaction() as tx:
        tx.texts().add(numbered(1))
        run_sql(empty_url, END_SESSIONS)
    with pytest.raises(ZeroDivisionError), either_db.transaction() as tx:
        tx.texts().add(numbered(1))
        run_sql(empty_url, END_SESSIONS)
        raise ZeroDivisionError
    assert either_db.texts().count() == 0


def test_a_connection_lost_during_commit_is_reported_and_the_write_is_not_repeated(either_db, empty_url):
    run_sql(
        empty_url,
        """create sequence commits;
           create function hang_up() returns trigger language plpgsql as
             $$ begin perform nextval('commits'), pg_terminate_backend(pg_backend_pid()), pg_sleep(1); end $$;
           create constraint trigger hang_up after insert on memdb.entries initially deferred
             for each row execute function hang_up()""",
    )
    with pytest.raises(memdb.ServerError, match="may or may not be there"):
        either_db.texts().add(numbered(1))
    with pytest.raises(memdb.ServerError, match="may or may not be there"), either_db.transaction() as tx:
        tx.texts().add(numbered(1))
    assert run_sql(empty_url, "select last_value from commits") == [(2,)]


def test_one_handle_serves_two_event_loops(texts):
    assert asyncio.run(texts.aadd(keyed(a="first"))) == 1
    assert asyncio.run(texts.aget("a")).text == "first"


def test_more_threads_than_connections_take_turns(texts):
    with ThreadPoolExecutor(40) as threads:
        assert sum(threads.map(lambda n: texts.add(numbered(1, n)), range(40))) == 40
    assert texts.count() == 40


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_eight_forks_and_their_parent_write_a_new_collection_at_once(db, sql):
    sessions = "select pid from pg_stat_activity where datname = current_database() and application_name = 'memdb'"
    assert db.collections() == []
    before = sql(sessions)
    context = multiprocessing.get_context("fork")
    together = context.Barrier(9)

    def work(number):
        together.wait(60)
        db.texts().add(numbered(1, number))
        assert {db.texts().get(f"k{number:05}").text for _ in range(20)} == {f"note w{number}"}

    def child(number):
        work(number)
        db.close()
        gc.collect()

    children = [context.Process(target=child, args=[number]) for number in range(8)]
    for process in children:
        process.start()
    work(8)
    for process in children:
        process.join(60)
    assert [process.exitcode for process in children] == [0] * 8
    assert db.texts().count() == 9
    assert before[0] in sql(sessions)


def test_a_role_named_memdb_works_and_is_warned_of_its_default_schema(server, empty_url, embedder):
    run_sql(server.url, "create role memdb login superuser")
    url = sqlalchemy.make_url(empty_url).set(username="memdb").render_as_string()
    with memdb.connect(url, embedder=embedder) as db:
        db.migrate()
        use_every_verb(db, ["texts"])
    ran = memdb_command("doctor", "--url", url)
    assert ran.status == 0 and "ALTER ROLE memdb SET search_path = public;" in ran.out
    run_sql(url, "create table orders (id int); create function total() returns int return 1")
    assert memdb_command("migrate", "--to", "base", "--url", url).status == 0
    assert run_sql(url, "select memdb.total() + count(*) from memdb.orders") == [(1,)]
