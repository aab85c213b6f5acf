"""Scopes keep their data apart, whatever their names, and are erased whole."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest
import sqlalchemy
from hypothesis import example, given, settings
from hypothesis import strategies as st

import memdb
from memdb import InvalidInputError, Text
from memdb.formats.scope_path import parse_scope, spell_scope
from tests.support import audit
from tests.support.dumps import dumped_data
from tests.support.every_verb import RECORDS, records, use_every_verb
from tests.support.samples import MODES, keyed, keys, numbered

NAMES = st.sampled_from(
    ["a", "A", "a/b", "b", "a%", "a_", "a ", "\\", "{a}", "a,b", "NULL", "é", "e\u0301", "@"]
) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=5)
SCOPES = st.lists(st.lists(NAMES, min_size=1, max_size=3).map(tuple), min_size=2, max_size=6, unique=True)


@settings(max_examples=20)
@given(SCOPES)
@example([("a",), ("a/b",), ("a%",), ("a_",), ("A",), ("a", "b"), ("ab",), ("a,b",)])
def test_nothing_reaches_outside_a_scope(shared_db, own_name, scopes):
    top = shared_db.scope(own_name)
    top.erase()
    for number, names in enumerate(scopes):
        assert parse_scope(spell_scope(names)) == names
        top.scope(*names).texts().add(Text(key="k", text="shared words", metadata={"owner": number}))
    assert list(top.scopes()) == sorted(scopes)
    for number, names in enumerate(scopes):
        texts = top.scope(*names).texts()
        found = [hit.item for mode in MODES for hit in texts.search("shared words", mode=mode)]
        assert [t.metadata["owner"] for t in [*found, *texts.scan(), texts.get("k")]] == [number] * 6
        assert texts.update(where={"metadata.owner": {"$gte": 0}}, set={"metadata.seen": number}) == 1
    first = scopes[0]
    inside = [names for names in scopes if names[: len(first)] == first]
    assert list(top.scope(*first).scopes()) == sorted(names[len(first) :] for names in inside[1:])
    assert top.scope(*first).erase() == len(inside)
    assert list(top.scopes()) == sorted(set(scopes) - set(inside))
    for names in top.scopes():
        assert top.scope(*names).texts().get("k").metadata == dict.fromkeys(["owner", "seen"], scopes.index(names))


@pytest.mark.parametrize("names", [(), ("",), (None,), ("a", ""), (7,), (("a", "b"),), ("a\0",), ("a",) * 33])
def test_a_missing_name_is_never_the_root(shared_db, names):
    with pytest.raises(InvalidInputError, match="scope"):
        shared_db.scope(*names)


def test_the_root_is_not_erased(shared_db):
    with pytest.raises(InvalidInputError, match="root"):
        shared_db.erase()


def test_every_verb_works_in_a_scope_with_the_longest_names(db):
    use_every_verb(db.scope(*(chr(0x20000 + depth) * 512 for depth in range(32))), kinds=["texts", "search_space"])
    assert db.collections() == []


def test_erased_data_is_in_no_dump_and_other_scores_stay(db, url, sql, tmp_path, thresholds):
    thresholds(index_from_rows=20)
    kept = db.scope("acme", "bob").texts()
    kept.add(numbered(5))
    before, untouched = kept.search("note w1"), dumped_data(url, tmp_path)
    alice = db.scope("acme", "alice")
    for kind in RECORDS:
        alice.collection(f"{kind}/diary").add(records(kind, range(3)))
    alice.scope("laptop").texts().add(numbered(25, text="secret"), ttl=timedelta(days=1))
    alice.knowledge("diary").add_text("letter.md", "Dear Carol")
    alice.search_space("diary").add(memdb.Node(key="child"), parent=records("search_space", [0])[0].key)
    assert len(audit.hnsw_indexes(url)) == 1

    assert alice.erase() == 3 * len(RECORDS) + 27
    assert kept.search("note w1") == before

    def rows(dump):
        return [line for line in dump.splitlines() if not line.startswith(("SELECT pg_catalog.setval", "\\"))]

    # All that stays is a number and the time of the erase.
    assert len(sql("delete from memdb.erasures returning *")[0]) == 2
    assert rows(dumped_data(url, tmp_path)) == rows(untouched)


def test_an_erase_in_the_callers_transaction_leaves_no_vector_and_can_be_undone(db, url, sql, thresholds):
    thresholds(index_from_rows=20)
    alice = db.scope("alice")
    alice.texts().add(numbered(25))
    [table] = audit.hnsw_indexes(url)
    engine = sqlalchemy.create_engine(sqlalchemy.make_url(url).set(drivername="postgresql+psycopg"))
    with engine.connect() as connection:
        assert alice.using(connection).erase() == 25
        connection.rollback()
        assert len(alice.texts().search("note", 25, mode="vector")) == 25
        db.using(connection).scope("alice").erase()
        connection.commit()
    engine.dispose()
    assert sql(f"select count(*) from memdb.{table}") == [(0,)]


def test_sweep_and_erase_reach_an_index_that_waits_to_come_into_use(db, url, sql, thresholds):
    thresholds(index_from_rows=100, index_pause_seconds=0)
    alice = db.scope("alice")
    alice.texts().add(numbered(30))
    thresholds(index_from_rows=20)
    with alice.transaction() as tx:
        tx.texts().delete(["absent"])
        alice.texts().optimize()
    [table] = audit.hnsw_indexes(url)
    sql("update memdb.entries set expires_at = now() where key < 'k00010'")
    assert (db.sweep(), sql(f"select count(*) from memdb.{table}")) == (10, [(20,)])
    engine = sqlalchemy.create_engine(sqlalchemy.make_url(url).set(drivername="postgresql+psycopg"))
    with engine.begin() as connection:
        alice.using(connection).erase()
    engine.dispose()
    assert sql(f"select count(*) from memdb.{table}") == [(0,)]


def test_a_writer_that_races_erase_leaves_whole_records_or_none(db, url):
    done = threading.Event()

    def write(user):
        skills = db.scope("acme", user).skills()
        for batch in range(200):
            if done.is_set():
                return
            with suppress(memdb.ErasedError):
                skills.add(memdb.Skill(name=f"{batch} {n}", desc="does a thing") for n in range(3))

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, user) for user in "aab"]
        erased = 0
        while erased < 60 and not all(writer.done() for writer in writers):
            erased += (count := db.scope("acme").erase())
            assert count % 3 == 0
            time.sleep(0.05)  # an add that overlaps an erase is refused
        done.set()
        [writer.result() for writer in writers]
    assert erased > 0 and audit.faults(url) == {}
    assert not any(finding.is_problem for finding in db.doctor())


async def test_scopes_work_async_and_in_transactions(shared_db, own_name):
    alice = shared_db.scope(own_name, "alice")
    with pytest.raises(ZeroDivisionError), alice.transaction() as tx:
        tx.texts().add("lost")
        tx.scope("phone").texts().add("lost")
        assert ([info.count for info in tx.collections()], list(tx.scopes())) == ([1], [("phone",)])
        raise ZeroDivisionError
    assert await alice.acollections() == []
    async with alice.atransaction() as tx:
        await tx.texts().aadd("kept")
    assert [names async for names in shared_db.scope(own_name).ascopes()] == [("alice",)]
    assert (await alice.asweep(), await alice.aerase(), await alice.aerase()) == (0, 1, 0)


def test_an_open_collection_survives_the_erasing_of_its_scope(shared_db, own_name):
    texts = shared_db.scope(own_name).texts()
    texts.add(keyed(old="slow join"))
    assert keys(texts.search("join")) == ["old"]
    shared_db.scope(own_name).erase()
    assert texts.search("join") == []
    texts.add(keyed(new="slow join"))
    assert keys(texts.search("join")) == ["new"]


def test_the_client_remembers_a_bounded_number_of_collections(shared_db, own_name, thresholds):
    thresholds(most_remembered=3)
    for user in "abcdefg":
        texts = shared_db.scope(own_name, user).texts(embedder=None)
        texts.add(Text(key=user, text="word"))
        assert keys(texts.search("word")) == [user]
        assert len(shared_db._provider.catalogs) <= 3


def test_a_remedy_names_the_scope(shared_db, own_name):
    shared_db.scope(own_name, "a b").texts(embedder=None).add("words")
    with pytest.raises(memdb.EmbedderMismatchError, match=f"memdb reembed texts/default --scope '{own_name}/a b' "):
        shared_db.scope(own_name, "a b").texts().search("words", mode="vector")


async def test_managers_keep_to_their_scope(shared_db, own_name):
    def tool():
        """Forecast the weather."""

    alice, bob = (shared_db.scope(own_name, user) for user in ("alice", "bob"))
    memdb.ExperienceManager(db=alice).create_exp(memdb.Experience(req="slow join", resp="index"))
    memdb.SkillManager(db=alice).add_skill(tool)
    alice.texts().add("slow join")

    async def seen(db):
        return (
            len(await memdb.ExperienceManager(db=db).query_exps("slow join")),
            memdb.SkillManager(db=db).get_skill("tool"),
            len(memdb.MemdbRetriever("texts", db=db).retrieve("slow join")),
        )

    assert await seen(shared_db.scope(own_name, "alice")) == (1, tool, 1)
    assert await seen(bob) == (0, None, 0)


def test_removing_everything_lifts_the_roles_statement_timeout_except_in_a_transaction(url, sql):
    sql("""create table seen (place serial, setting text);
           create function note() returns trigger language plpgsql as $$
           begin insert into public.seen (setting) values (current_setting('statement_timeout')); return null; end $$;
           create trigger note after delete on memdb.collections for each row execute function note()""")
    with memdb.connect(f"{url}{'&' if '?' in url else '?'}options=-cstatement_timeout%3D1min", embedder=None) as db:
        alice = db.scope("alice")
        for remove in (lambda h: h.texts().clear(), lambda h: h.texts().drop(), lambda h: h.erase()):
            alice.texts().add("a text")
            remove(alice)
            alice.texts().add("a text")
            with alice.transaction() as tx:
                remove(tx)
    assert sql("select setting from seen order by place") == [("0",), ("1min",)] * 3
