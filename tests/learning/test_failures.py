import threading

import pytest

import memdb
from memdb import Learned, Message
from tests.learning.readers import Echo, known
from tests.support.audit import contents
from tests.support.commands import start_memdb
from tests.support.mock_openai import MockOpenAI, Reply


@pytest.fixture
def scope(shared_db, own_name):
    return shared_db.scope(own_name)


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr("memdb.inference.retries.pause", lambda seconds: None)
    with MockOpenAI() as server:
        server.configure(monkeypatch, llm_model="mock")
        server.chat = Echo()
        yield server


def add_sessions(scope, *texts):
    scope.messages(embedder=None).add(Message(text=text, session=f"s{n}") for n, text in enumerate(texts))


def failing_on(text, outcome):
    def meanwhile(turns):
        if text in (None, *turns) and isinstance(outcome, Exception):
            raise outcome
        return outcome if text in turns else None

    return Echo(meanwhile)


@pytest.mark.parametrize("outcome", ["I cannot help", '{"retract": [9]}', RuntimeError("filtered")])
@pytest.mark.parametrize("texts", [("bad", "good"), ("good", "bad")])
def test_a_session_that_keeps_failing_is_set_aside_until_it_is_retried(scope, outcome, texts):
    add_sessions(scope, *texts)
    llm = failing_on("bad", outcome)
    passes = [scope.learn(llm=llm) for _ in range(4)]
    assert passes == [Learned(facts=1, failed=1), Learned(failed=1), Learned(failed=1), Learned()]
    assert [scope.learn(dry_run=True, retry=retry).calls for retry in (True, False)] == [1, 0]
    assert scope.learn(llm=Echo(), retry=True) == Learned(facts=1) and known(scope) == ["bad", "good"]


@pytest.mark.parametrize("outcome", ["I cannot help", RuntimeError("filtered")])
def test_a_batch_of_experiences_that_keeps_failing_holds_up_no_later_one(scope, outcome):
    def llm(prompt):
        if "poison" in prompt and isinstance(outcome, Exception):
            raise outcome
        return outcome if "poison" in prompt else '{"lessons": []}'

    def set_aside():
        return [(row["waiting"], row["set_aside"]) for row in scope.report().to_dict()["learning"]]

    pool = scope.experiences(embedder=None)
    for n in range(8):
        pool.add(memdb.Experience(req=f"poison {n}" if n < 2 else f"task {n}", resp=""))
    passes = [scope.learn(llm=llm) for _ in range(4)]
    assert [(each.calls, each.failed) for each in passes] == [(2, 1), (1, 1), (1, 1), (0, 0)]
    pool.add(memdb.Experience(req="later", resp=""))
    assert (scope.learn(llm=llm).calls, set_aside()) == (1, [(6, 1)])
    pool.delete(where={"req": {"$in": ["poison 0", "poison 1"]}})
    assert (set_aside(), scope.learn(dry_run=True, retry=True).calls) == ([(4, 1)], 1)
    assert (scope.learn(llm=llm, retry=True).calls, set_aside()) == (1, [])


@pytest.mark.parametrize(("error", "calls"), [(ConnectionError(), 2), (RuntimeError("down"), 10)])
def test_an_llm_that_is_down_ends_the_pass_and_sets_nothing_aside(scope, error, calls):
    add_sessions(scope, *map(str, range(12)))
    assert [scope.learn(llm=failing_on(None, error)).calls for _ in range(5)] == [calls] * 5
    assert scope.learn(llm=Echo()) == Learned(facts=12)


@pytest.mark.parametrize(("status", "set_aside"), [(503, 0), (401, 0), (400, 1)])
def test_an_endpoints_status_tells_whose_fault_it_is(scope, endpoint, status, set_aside):
    add_sessions(scope, "one")
    endpoint.script(*[Reply(status)] * 9)
    assert [scope.learn().failed for _ in range(3)] == [1, 1, 1]
    [row] = scope.report().to_dict()["learning"]
    assert (row["set_aside"], row["last_error"]) == (set_aside, f"The LLM failed with HTTP status {status}.")


def test_a_session_whose_replies_are_cut_off_is_set_aside(scope, endpoint):
    add_sessions(scope, "one")
    choice = {"message": {"content": '<think>Maybe {"add": ['}, "finish_reason": "length"}
    endpoint.script(*[Reply(body={"choices": [choice]})] * 4)
    assert [scope.learn().calls for _ in range(4)] == [1, 1, 1, 0]


def test_with_backoff_a_session_waits_longer_after_each_failure(db, sql):
    add_sessions(db, "one")
    llm, calls = failing_on(None, TimeoutError()), []
    for failures, seconds_ago in [(6, 40), (5, 40), (30, 400)]:
        db.learn(llm=llm)
        change = "update memdb.learning_leases set failures = %s, failed_at = now() - %s * interval '1 second'"
        sql(change, [failures, seconds_ago])
        calls.append(db.learn(llm=llm, backoff=True).calls)
    assert calls == [0, 1, 1]


def test_doctor_and_the_report_show_failures_and_nothing_that_was_said(db, url, sql, run, caplog):
    add_sessions(db.scope("ann"), "my secret", "good")
    assert "backlog of `memdb learn`: 2," in run("doctor").out
    for _ in range(3):
        db.learn(llm=failing_on("my secret", ValueError("cannot read: my secret")))
    sql("update memdb.unlearned set marked_at = now() - interval '3 days'")
    doctor = " ".join(run("doctor").out.split())
    assert all(part in doctor for part in ("for 3 days", "set aside: 1", "ValueError", "memdb learn --retry"))
    report = db.report(all_scopes=True)
    assert "messages/default 1 3 days 0 1 The LLM failed" in " ".join(report.to_text().split())
    assert "3 days" in report.to_html() and db.report().to_dict()["learning"] == []
    assert "secret" not in caplog.text + str(contents(url)["learning_leases"])
    db.scope("ann").messages().delete(where={"session": "s0"})
    assert contents(url)["learning_leases"] == []


def test_a_missing_embedder_fails_before_the_llm_is_paid(scope, shared_url, own_name):
    scope.facts().remember("Likes tea")
    add_sessions(scope, "one")
    with memdb.connect(shared_url) as learner:
        learned = learner.scope(own_name).learn(llm=Echo())
    assert (learned.failed, learned.calls) == (1, 0)


def test_a_lease_is_renewed_while_the_llm_answers(db, sql, monkeypatch):
    monkeypatch.setattr("memdb.learning.leases.LEASE_SECONDS", 0.1)

    def until_renewed(turns):
        first = sql("select leased_until from memdb.learning_leases")
        return None if any(sql("select leased_until from memdb.learning_leases") != first for _ in range(2000)) else ""

    add_sessions(db, "one")
    assert db.learn(llm=Echo(until_renewed)) == Learned(facts=1)


def test_a_learner_that_has_lost_its_lease_stores_nothing_twice(db, sql):
    def overtaken(turns):
        sql("update memdb.learning_leases set leased_until = now()")
        assert db.learn(llm=Echo()) == Learned(facts=1)
        return '{"add": [{"text": "the same in other words"}]}'

    add_sessions(db, "one")
    assert db.learn(llm=Echo(overtaken)) == Learned() and known(db) == ["one"]


def test_a_watcher_that_is_killed_loses_nothing(db, url, sql, endpoint, run):
    asked = threading.Event()
    endpoint.chat = Echo(lambda turns: (asked.set(), endpoint.closing.wait()) if turns == ["two"] else None)
    add_sessions(db, "one", "two")
    with start_memdb("learn", "--watch", "--url", url) as watcher:
        try:
            assert asked.wait(60)
        finally:
            watcher.kill()
    endpoint.chat = Echo()
    sql("update memdb.learning_leases set leased_until = now()")
    assert run("learn", "--dry-run").out == "It would make 1 call of the LLM.\n"
    assert run("learn").out == "Learned 1 fact and 0 lessons in 1 call.\n"
    assert (known(db), endpoint.chat.calls) == (["one", "two"], [["two"]])


def test_a_watcher_backs_off_while_the_llm_is_down_and_ends_at_max_calls(db, endpoint, run, monkeypatch):
    pauses = []
    monkeypatch.setattr("memdb.cli.commands.learn.time", type("Clock", (), {"sleep": pauses.append}))
    add_sessions(db, *"abcdefg")
    endpoint.script(*[Reply(401)] * 6)
    ran = run("learn", "--watch", "--max-calls", 7, "--instructions", "Keep letters.")
    assert (ran.status, pauses, len(known(db))) == (0, [10, 20, 40], 1)
    assert "HTTP status 401" in ran.err and "Keep letters." in endpoint.requests[-1].body["messages"][-1]["content"]


def test_the_command_fails_without_an_llm_or_after_a_failure(db, endpoint, run, monkeypatch):
    add_sessions(db, "one")
    endpoint.chat = lambda prompt: "No."
    ran = run("learn", "--json")
    assert (ran.status, ran.json) == (1, {"facts": 0, "lessons": 0, "failed": 1, "calls": 1})
    monkeypatch.delenv("MEMDB_LLM_MODEL")
    assert "MEMDB_LLM_MODEL" in run("learn", "--watch").err
