import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

import memdb
from memdb import Experience, ExperienceType, Learned, Message
from memdb.testing import ScriptedLLM
from tests.learning.readers import Echo, known
from tests.support.audit import contents
from tests.support.databases import run_sql


@pytest.fixture
def scope(shared_db, own_name):
    return shared_db.scope(own_name)


@pytest.fixture
def backlog(shared_url, own_name):
    sql = "select session, waiting, state from memdb_report.learning where scope[1] = %s order by 1"
    return lambda: run_sql(shared_url, sql, [own_name])


async def test_each_session_is_read_once_into_the_facts_of_its_name_and_scope(scope, shared_db, own_name, backlog):
    alice, other = scope.scope("alice"), shared_db.scope(f"{own_name} other")
    alice.messages().add(["a1", {"role": "tool", "content": "output"}, "a2"], session="one")
    alice.messages().add(["a3"], session="two")
    scope.messages("work").add(["w1"])
    other.messages().add(["o1"])
    assert backlog() == [("default", 1, "due"), ("one", 2, "due"), ("two", 1, "due")]
    assert await scope.alearn(llm=(llm := Echo())) == Learned(facts=4, lessons=0, failed=0)
    assert sorted(llm.calls) == [["a1", "a2"], ["a3"], ["w1"]]
    assert (known(alice), known(scope, "work"), known(other), backlog()) == (["a1", "a2", "a3"], ["w1"], [], [])
    alice.facts().delete(where={"text": "a1"})
    alice.messages().add(["a4"], session="one")
    assert (scope.learn(llm=llm).facts, llm.calls[3:], known(alice)) == (1, [["a4"]], ["a2", "a3", "a4"])


def test_sessions_are_read_in_the_order_of_their_dates(scope):
    days = [3, 1, 2]
    scope.messages().add(
        Message(text=f"d{d}", session=f"s{-d}", created_at=datetime(2024, 1, d, tzinfo=UTC)) for d in days
    )
    scope.learn(llm=(llm := Echo()))
    assert llm.calls == [["d1"], ["d2"], ["d3"]]


def test_a_dry_run_counts_the_calls_and_max_calls_bounds_them(scope):
    said = [f"t{n} " + "word " * (3000 if n == 130 else 12) for n in range(260)]
    (messages := scope.messages(embedder=None)).add(said)
    scope.facts(embedder=None).extract(messages.history()[20:120], llm=lambda prompt: "{}")
    due, llm = scope.learn(dry_run=True).calls, Echo(lambda turns: "{}")
    assert 5 < due < 12 and scope.learn(llm=llm, max_calls=0).calls == 0
    assert scope.learn(llm=llm, max_calls=2).calls == len(llm.calls) == 2
    assert scope.learn(dry_run=True).calls == scope.learn(llm=llm).calls == due - 2
    assert "".join(text for turns in llm.calls for text in turns) == "".join(said[:20] + said[120:])


def test_turns_that_were_extracted_deleted_or_have_expired_cost_no_call(scope, backlog):
    (messages := scope.messages()).add([Message(key="read", text="read"), Message(key="gone", text="gone"), ""])
    messages.add("brief", ttl=timedelta(microseconds=1))
    scope.facts().extract(messages.get("read"), llm=Echo())
    messages.delete(["gone"])
    assert (scope.learn(llm=ScriptedLLM()), backlog()) == (Learned(), [])


def test_a_restored_turn_is_due_unless_it_was_read(scope, tmp_path):
    (old := scope.scope("old")).messages().add("read")
    old.learn(llm=Echo())
    old.messages().add("unread")
    old.export(tmp_path / "out")
    (new := scope.scope("new")).restore(tmp_path / "out")
    new.learn(llm=(llm := Echo()))
    assert (llm.calls, known(new)) == ([["unread"]], ["read", "unread"])


def test_after_an_upgrade_what_was_never_read_is_due(db):
    db.messages().add(["read", "unread", {"role": "system", "content": "Be kind"}])
    db.facts().extract(db.messages().history()[:1], llm=Echo())
    db.experiences().add(Experience(req="deploy", resp="done"))
    db.migrate("0006", confirm=lambda lost: None)
    db.migrate()
    db.learn(llm=(llm := Echo(lambda turns: None if turns else '{"lessons": []}')))
    assert sorted(llm.calls) == [[], ["unread"]]


def test_a_turn_that_is_edited_or_moved_is_still_read(scope, backlog):
    (messages := scope.messages()).add(Message(key="m", text="first"))
    scope.learn(llm=Echo())
    messages.add(Message(key="m", text="first"))
    assert backlog() == []
    messages.add(Message(key="m", text="second"))
    messages.update(["m"], set={"session": "moved"})
    assert backlog() == [("moved", 1, "due")]
    scope.learn(llm=Echo())
    assert known(scope) == ["first", "second"]


def test_a_short_answer_comes_with_the_question_of_the_last_call(scope):
    scope.messages().add(Message(role="assistant", text="Here is a stew. Are you vegetarian?"))
    scope.learn(llm=ScriptedLLM("{}"))
    scope.messages().add("Yes")
    scope.learn(llm=(llm := ScriptedLLM("{}")), instructions="Keep diets.")
    assert ["Are you vegetarian?" in llm.prompts[0], "stew" in llm.prompts[0]] == [True, False]
    assert "Keep diets." in llm.prompts[0]


def test_while_the_llm_answers_nothing_is_held_but_the_lease_and_a_new_turn_is_not_lost(db, sql):
    def meanwhile(turns):
        db.messages().add("during")
        assert db.learn(llm=ScriptedLLM()) == Learned()
        assert sql("select state from memdb_report.learning") == [("leased",)]
        assert sql("""select count(*) from pg_stat_activity where datname = current_database()
                      and backend_type = 'client backend' and state like 'idle in%'""") == [(0,)]

    db.messages().add("before")
    assert db.learn(llm=Echo(meanwhile)) == Learned(facts=1)
    assert db.learn(llm=Echo()) == Learned(facts=1) and known(db) == ["before", "during"]


def test_an_open_transaction_keeps_neither_writers_nor_the_learner_waiting_and_loses_nothing(scope):
    scope.messages().add("first", session="a")
    scope.experiences().add(Experience(req="one", resp=""))
    with ThreadPoolExecutor(1) as other, scope.transaction() as open_:
        open_.messages().add("late", session="a")
        open_.experiences().add(Experience(req="two", resp=""))
        other.submit(scope.messages().add, "beside", session="b").result(20)
        other.submit(scope.experiences().add, Experience(req="three", resp="")).result(20)
        with pytest.raises(memdb.InvalidInputError, match="outside transaction"):
            open_.learn(llm=Echo())
    scope.experiences().drop()
    with ThreadPoolExecutor(1) as other, scope.transaction() as open_:
        open_.messages().add("last", session="a")
        assert other.submit(scope.learn, llm=Echo()).result(20) == Learned(facts=3)
    scope.learn(llm=Echo())
    assert known(scope) == ["beside", "first", "last", "late"]


def test_learners_at_once_read_each_turn_once(scope):
    said = [f"u{user}s{session}" for user in range(4) for session in range(3)]
    for text in said:
        scope.scope(text[:2]).messages().add(text, session=text)
    llm = Echo()
    with ThreadPoolExecutor(3) as pool:
        passes = list(pool.map(lambda _: scope.learn(llm=llm), range(3)))
    assert sorted(llm.calls) == [[text] for text in said] and sum(each.facts for each in passes) == len(said)


def test_nothing_is_written_for_a_user_who_is_erased_meanwhile(db, url):
    db.scope("alice").messages().add("secret", session="private")
    assert db.learn(llm=Echo(lambda turns: db.scope("alice").erase())) == Learned()
    rows = contents(url)
    assert [rows[table] for table in ("collections", "unlearned", "learning_leases", "learning_visits")] == [[]] * 4


def test_nothing_is_drawn_from_a_turn_that_is_deleted_meanwhile(scope):
    scope.messages().add([Message(key="m", text="secret"), "kept"])
    assert scope.learn(llm=Echo(lambda turns: scope.messages().delete(["m"]))) == Learned(failed=1)
    scope.learn(llm=Echo())
    assert known(scope) == ["kept"]


def test_a_busy_tenant_takes_turns_with_the_rest_within_a_run_and_across_runs(scope):
    for user in range(6):
        scope.scope("busy", str(user)).messages().add(Message(text="busy", session=f"s{n}") for n in range(2))
    scope.scope("quiet", "ann").messages().add(Message(text="quiet", session=f"s{n}") for n in range(2))
    llm = Echo()
    for most in (1, 1, 3):
        scope.learn(llm=llm, max_calls=most)
    assert [text for [text] in llm.calls] == ["busy", "quiet", "busy", "quiet", "busy"]


def test_new_facts_get_the_embedder_and_language_of_their_messages(scope, shared_url, own_name):
    scope.messages(embedder=None, language="german").add("Häuser")
    with memdb.connect(shared_url) as learner:
        learner.scope(own_name).learn(llm=Echo())
    assert {(info.language, info.embedder, info.count) for info in scope.collections()} == {("german", None, 1)}


def test_new_experiences_become_lessons_once(scope, backlog):
    scope.experiences().add(Experience(req="deploy on Friday", resp="it broke", exp_type=ExperienceType.FAILURE))
    assert (backlog(), scope.learn(dry_run=True).calls) == ([(None, 1, "due")], 1)
    llm = ScriptedLLM(json.dumps({"lessons": [{"when": "Deploying", "do": "Wait until Monday"}]}))
    assert scope.learn(llm=llm) == Learned(lessons=1)
    assert (scope.learn(llm=llm), backlog()) == (Learned(), [])


def test_an_experience_whose_outcome_changes_is_due_again(scope, backlog):
    (pool := scope.experiences()).add(tried := Experience(req="deploy on Friday", resp="done"))
    for change in ({"metadata.seen": True}, {"exp_type": "failure"}, {"score": 1}):
        scope.learn(llm=lambda prompt: '{"lessons": []}')
        pool.update([tried.uuid], set=change)
        assert scope.learn(dry_run=True).calls == len(backlog()) == ("metadata.seen" not in change)


def test_a_restored_scope_has_all_that_was_learned_and_pays_for_nothing_again(scope, tmp_path):
    def llm(prompt):
        fact = {"text": "Tom is allergic", "entities": ["Tom"], "pinned": True}
        return json.dumps({"add": [fact]} if "Messages:" in prompt else {"lessons": [{"when": "a", "do": "b"}]})

    old, new = scope.scope("old"), scope.scope("new")
    old.messages().add(Message(key="m", text="Tom cannot eat shellfish"))
    old.experiences().add(tried := Experience(req="deploy", resp="it broke"))
    assert old.learn(llm=llm) == Learned(facts=1, lessons=1)
    old.export(tmp_path / "export")
    new.restore(tmp_path / "export")
    assert new.learn(llm=llm).calls == 0 and [fact.pinned for fact in new.facts().about("TOM")] == [True]
    assert len(new.forget([("messages", "m"), ("experiences", tried.uuid)])) == 4


def test_bad_arguments_are_named(scope):
    for arguments, cause in [({}, "no LLM"), ({"max_calls": -1}, "max_calls"), ({"instructions": 5}, "instructions")]:
        with pytest.raises(memdb.InvalidInputError, match=cause):
            scope.learn(**arguments)
