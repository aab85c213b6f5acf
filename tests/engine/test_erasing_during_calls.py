"""A call that began before its scope was erased stores nothing there."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy

import memdb
from memdb import ErasedError
from tests.support.embedders import WordEmbedder
from tests.support.waiting import until


@pytest.fixture
def tenant(shared_db, own_name):
    return shared_db.scope(own_name)


@pytest.fixture
def alice(tenant):
    return tenant.scope("alice")


@pytest.fixture
def engine(shared_url):
    engine = sqlalchemy.create_engine(sqlalchemy.make_url(shared_url).set(drivername="postgresql+psycopg"))
    yield engine
    engine.dispose()


def grow_older():
    """The server is told a call's age, and so takes its start to be later by the time that a statement travels."""
    time.sleep(0.1)


def slowly(meanwhile):
    yield "Lives in Lisbon"
    grow_older()
    meanwhile()


class Interrupted(WordEmbedder):
    def __init__(self, meanwhile):
        super().__init__()
        self.meanwhile = meanwhile

    def embed_documents(self, texts):
        grow_older()
        self.meanwhile()
        return super().embed_documents(texts)

    def embed_query(self, text):
        self.meanwhile()
        return super().embed_query(text)


@pytest.mark.parametrize("existed", [False, True])
@pytest.mark.parametrize("erased", ["alice", "tenant"])
def test_a_slow_add_is_refused_and_the_next_starts_anew(alice, erased, existed, request):
    if existed:
        alice.texts().add("Had a cat")
    with pytest.raises(ErasedError, match="erased after this call began") as refusal:
        alice.texts().add(slowly(request.getfixturevalue(erased).erase))
    assert alice.collections() == [] and "alice" not in str(refusal.value)
    assert alice.texts().add("Is back") == 1


def test_a_search_engines_update_stops_at_the_next_text(alice):
    class ErasingAfterTheFirst(dict):
        def items(self):
            yield "a", "Lives in Lisbon"
            if alice.collections():
                with ThreadPoolExecutor() as other:
                    other.submit(alice.erase).result()
            yield "b", "Has a cat"

    with pytest.raises(ErasedError):
        memdb.SearchEngine(db=alice).update(ErasingAfterTheFirst())
    assert alice.collections() == []


def test_erasing_another_scope_refuses_nothing(tenant, alice):
    for other in (tenant.scope("bob"), alice.scope("phone")):
        assert alice.texts().add(slowly(other.erase)) == 1


def test_a_scope_that_was_started_anew_gets_nothing_of_the_old_call(alice):
    def erase_and_return():
        alice.erase()
        alice.texts().add("Is back")

    with pytest.raises(ErasedError):
        alice.texts().add(slowly(erase_and_return))
    assert [text.text for text in alice.texts().scan()] == ["Is back"]


def test_extract_stores_no_fact_from_erased_messages(alice):
    def slow(prompt):
        alice.erase()
        return json.dumps({"add": [{"text": "Lives in Lisbon"}]})

    alice.messages().add("We moved to Lisbon")
    with pytest.raises(ErasedError):
        alice.facts().extract(alice.messages().history(), llm=slow)
    assert alice.collections() == []


def test_ingest_stops_at_the_next_file(alice, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"Letter {name}")
    with pytest.raises(ErasedError):
        alice.knowledge().ingest(tmp_path, progress=lambda *_: alice.erase())
    assert alice.collections() == []


def test_a_restore_stops_at_the_next_collection(alice, tmp_path):
    for name in "ab":
        alice.texts(name).add("A secret")
    alice.export(tmp_path / "copy")
    with pytest.raises(ErasedError):
        alice.restore(tmp_path / "copy", progress=lambda *_: alice.erase())

    def lines():
        yield from map(json.loads, (tmp_path / "copy/000001.jsonl").read_text().splitlines())
        alice.erase()

    with pytest.raises(ErasedError):
        alice.texts().restore(lines())
    assert alice.collections() == []


@pytest.mark.parametrize("verb", ["feedback", "reembed"])
def test_a_new_record_under_an_erased_key_is_left_alone(alice, verb):
    def erase_and_return():
        alice.erase()
        alice.texts().add(memdb.Text(key="k", text="Is back"))

    alice.texts().add(memdb.Text(key="k", text="A secret"))
    slow = Interrupted(erase_and_return)
    with pytest.raises(ErasedError):
        if verb == "feedback":
            alice.texts(embedder=slow).feedback("k", helped=True, query="a private question")
        else:
            slow.name = "another"
            alice.texts().reembed(slow)
    assert alice.texts().usage("k").queries == []
    assert [info.embedder for info in alice.collections()] == [WordEmbedder().name]


def test_a_cached_call_returns_its_answer_and_stores_none(alice, caplog):
    cached = memdb.exp_cache(manager=memdb.ExperienceManager(db=alice))

    @cached
    def answer(req):
        with ThreadPoolExecutor() as elsewhere:
            return elsewhere.submit(alice.erase).result()

    @cached
    async def answer_later(req):
        return await alice.aerase()

    assert (answer(req="My balance?"), asyncio.run(answer_later(req="My balance?"))) == (0, 0)
    assert alice.collections() == []
    assert caplog.text.count("erased after this call began") == 2


def test_an_erase_counts_from_its_commit(alice):
    reading, committed = [], []

    def read_then_wait():
        reading.append(True)
        until(lambda: committed)

    with ThreadPoolExecutor() as elsewhere:
        with alice.transaction() as tx:
            tx.erase()
            tx.texts().add("Is back")
            late = elsewhere.submit(alice.texts().add, slowly(read_then_wait))
            until(lambda: reading)
        committed.append(True)
        with pytest.raises(ErasedError):
            late.result()
    assert [text.text for text in alice.texts().scan()] == ["Is back"]


def test_an_old_snapshot_neither_hides_an_erase_nor_erases(alice, engine):
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        assert alice.scope("phone").using(connection).texts().add("Undisturbed") == 1
        with pytest.raises(memdb.InvalidInputError, match="READ COMMITTED"):
            alice.using(connection).erase()
        connection.commit()
        assert alice.using(connection).collections() == []
        with pytest.raises(memdb.ConflictError):
            alice.using(connection).texts().add(slowly(alice.erase))
        connection.commit()
    assert alice.collections() == []


def test_a_sweep_forgets_erasures_after_a_week(db, sql):
    db.scope("alice").erase()
    sql("update memdb.erasures set erased_at = now() - interval '8 days'")
    db.scope("bob").erase()
    assert sql("select count(*) from memdb.erasures") == [(1,)]
    sql("update memdb.erasures set erased_at = now() - interval '8 days'")
    db.sweep()
    assert sql("select count(*) from memdb.erasures") == [(0,)]
