import asyncio
import json
import logging
import subprocess
import sys
import threading
import time
from pathlib import Path

import pydantic
import pytest

import memdb
from memdb import Experience, ExperienceManager, ExperiencePoolConfig, Metric, Score, exp_cache


class Fixed(memdb.BaseScorer):
    val: int = 10

    async def evaluate(self, req, resp):
        return Score(val=self.val)


class Untouched(memdb.BaseContextBuilder):
    async def build(self, req):
        return req


class Judge(memdb.BasePerfectJudge):
    def __init__(self, accepts):
        self.accepts = accepts

    async def is_perfect_exp(self, exp, serialized_req, *args, **kwargs):
        return self.accepts(exp)


@pytest.fixture
def manager(db):
    return ExperienceManager(db=db)


@pytest.fixture
def pool(db):
    return db.experiences("experience_pool")


@pytest.fixture
def calls():
    return []


@pytest.fixture
def cached(manager, calls):
    """Decorates a sync function that records its requests, and numbers its answers."""

    def ask(*, req, **kwargs):
        calls.append(req)
        return f"answer {len(calls)}"

    defaults = {"manager": manager, "scorer": Fixed(), "context_builder": Untouched()}
    return lambda **options: exp_cache(**defaults | options)(ask)


def test_only_the_identical_request_is_answered_from_the_pool(cached, calls, embedder, monkeypatch):
    ask = cached(context_builder=None, perfect_judge=Judge(lambda exp: True))
    assert [ask(req="add 2 and 3"), ask(req="add 2 and 4")] == ["answer 1", "answer 2"]
    assert "Request: add 2 and 3\n   Response: answer 1\n   Score: 10" in calls[1]
    monkeypatch.setattr(embedder, "embed_query", None)
    assert ask(req="add 2 and 3") == "answer 1"


async def test_sync_and_async_functions_work_inside_a_running_loop(manager, pool):
    threads = []

    class Agent:
        @exp_cache(manager=manager, scorer=Fixed())
        async def plan(self, *, req):
            """Plan it."""
            return step(req="inner")

    @exp_cache(manager=manager, scorer=Fixed())
    def step(*, req):
        threads.append(threading.current_thread())
        return 7

    assert [await Agent().plan(req="outer"), await Agent().plan(req="outer"), step(req="inner")] == [7, 7, 7]
    assert threads == [threading.current_thread()]
    assert {(exp.tag, exp.req) for exp in pool.scan()} == {("Agent.plan", "outer"), ("step", "inner")}
    assert Agent.plan.__doc__ == "Plan it."


def test_without_parentheses_it_uses_the_default_pool_and_stores_no_score(url, monkeypatch, sql):
    monkeypatch.setenv("MEMDB_URL", url)
    memdb.get_exp_manager().config.retrieval_type = "bm25"

    @exp_cache
    def ask(*, req):
        return "done"

    assert [ask(req="a"), ask(req="a")] == ["done", "done"]
    assert sql("select score, money_cost, time_cost > 0 from memdb.experiences") == [(None, None, True)] * 2


@pytest.mark.parametrize("value", [None, 0, "", [], False])
def test_a_falsy_answer_is_reused(manager, calls, value):
    class Json(memdb.SimpleSerializer):
        def serialize_resp(self, resp):
            return json.dumps(resp)

        def deserialize_resp(self, resp):
            return json.loads(resp)

    ask = exp_cache(lambda req: calls.append(req) or value, manager=manager, scorer=Fixed(), serializer=Json())
    assert (ask(req="a"), ask(req="a"), len(calls)) == (value, value, 1)


@pytest.mark.parametrize(("val", "judge"), [(10, None), (1, Judge(lambda exp: exp.resp == "wanted"))])
def test_the_accepted_answer_is_found_among_many(cached, pool, val, judge):
    def row(resp, val, timestamp):
        return Experience(req="a", resp=resp, tag="ask", metric=Metric(score=Score(val=val)), timestamp=timestamp)

    pool.add([row("wanted", val, 0), *(row("other", 9, n // 50) for n in range(200))])
    assert cached(perfect_judge=judge)(req="a") == "wanted"


def test_a_judge_sees_each_answer_once(cached, pool):
    pool.add([Experience(req="a", resp=str(n), tag="ask", timestamp=n // 30) for n in range(100)])
    seen = []
    cached(perfect_judge=Judge(lambda exp: seen.append(int(exp.resp))))(req="a", exp="the call's own")
    assert sorted(seen) == list(range(100))


def test_requests_that_are_stored_as_the_same_text_are_not_identical(cached):
    ask, requests = cached(), ["a\x00", "a\ufffd", "a\ud83d"]
    assert [ask(req=req) for req in requests * 2] == ["answer 1", "answer 2", "answer 3"] * 2


def test_it_follows_its_own_managers_flags(cached, manager):
    ask = cached()
    manager.is_writable = False
    assert (ask(req="a"), manager.get_exps_count()) == ("answer 1", 0)
    manager.is_writable, manager.is_readable = True, False
    assert (ask(req="a"), ask(req="a"), manager.get_exps_count()) == ("answer 2", "answer 3", 2)
    manager.config.enabled = False
    assert exp_cache(lambda text: text, manager=manager)("no req") == "no req"


def test_wrong_use_is_refused_before_the_function_runs(cached, calls):
    with pytest.raises(ValueError, match=r"ask\(req=...\)"):
        cached()()
    for option in ("manager", "scorer", "perfect_judge", "context_builder", "serializer"):
        with pytest.raises(pydantic.ValidationError, match=option):
            cached(**{option: "wrong"})(req="a")
    assert calls == []


def test_a_generator_is_not_stored(manager):
    assert list(exp_cache(lambda req: (n for n in [1]), manager=manager)(req="a")) == [1]
    assert manager.get_exps_count() == 0


def test_the_function_runs_once_when_memdb_fails(cached, create_database, caplog):
    with memdb.connect(create_database(), embedder=None) as unmigrated:
        assert cached(manager=ExperienceManager(db=unmigrated))(req="a") == "answer 1"
    assert "stored nothing for ask. SchemaError" in caplog.text


def test_a_failing_scorer_or_cost_leaves_that_part_out(cached, sql, caplog):
    ask = cached(scorer=memdb.SimpleScorer(lambda prompt: "no idea"), cost=lambda result: float("nan"))
    assert ask(req="a") == "answer 1"
    assert sql("select resp, score, money_cost from memdb.experiences") == [("answer 1", None, None)]
    assert "stores no score" in caplog.text
    assert "stores no cost" in caplog.text


def test_costs_and_the_managers_llms_score_are_recorded(db, pool, caplog):
    manager = ExperienceManager(db=db, llm=lambda prompt: '{"val": 8, "reason": "fine"}')
    ask = exp_cache(lambda req: time.sleep(0.02) or "four", manager=manager, tag="t", cost=lambda text: len(text) / 8)
    started = time.perf_counter()
    with caplog.at_level(logging.DEBUG, "memdb"):
        ask(req="a")
    [exp] = pool.scan()
    assert 20 <= exp.metric.time_cost <= (time.perf_counter() - started) * 1000
    assert (exp.metric.money_cost, exp.metric.score) == (0.5, Score(val=8, reason="fine"))
    line = json.loads(caplog.messages[-1].removeprefix("New experience: "))
    assert line == {"uuid": str(exp.uuid), "req": "a", "resp": "four", "tag": "t"}


@pytest.mark.parametrize(
    "metadata",
    [lambda tenant: {"t": tenant}, lambda **kwargs: {"t": kwargs["tenant"]}, lambda call: {"t": call["tenant"]}],
)
def test_metadata_keeps_tenants_answers_and_context_apart(cached, calls, metadata):
    ask = cached(metadata=metadata, context_builder=None)
    tenants = ["acme", "zeta", {"$ne": "nobody"}]
    assert [ask(req="a", tenant=tenant) for tenant in tenants * 2] == ["answer 1", "answer 2", "answer 3"] * 2
    assert not any("answer 1" in prompt for prompt in calls)


@pytest.mark.parametrize("scope", [None, {}, {"t": "a\x00"}, {"t.u": 1}])
def test_metadata_that_cannot_scope_a_call_keeps_it_from_the_pool(cached, manager, scope, caplog):
    cached(metadata={"t": "a\ufffd"})(req="a")
    assert cached(metadata=lambda: scope)(req="a") == "answer 2"
    assert manager.get_exps_count() == 1
    assert "without the pool" in caplog.text


async def test_concurrent_calls_get_their_own_manager_and_builder(db):
    managers = {name: ExperienceManager(ExperiencePoolConfig(collection_name=name), db=db) for name in "abc"}
    for name, manager in managers.items():
        manager.create_exp(Experience(req="secret", resp=name, tag="ask"))
    all_building = asyncio.Barrier(3)

    class Waiting(memdb.BaseContextBuilder):
        async def build(self, req):
            await all_building.wait()
            return [exp.resp for exp in self.exps]

    @exp_cache(manager=lambda tenant: managers[tenant], context_builder=Waiting())
    async def ask(*, req, tenant):
        return req

    assert await asyncio.gather(*(ask(req="secret", tenant=name) for name in "abc")) == [["a"], ["b"], ["c"]]


def test_the_example_agent_is_cheaper_on_its_second_run(url, monkeypatch):
    monkeypatch.setenv("MEMDB_URL", url)
    command = [sys.executable, Path(__file__).parents[3] / "examples" / "cheaper_agent.py"]
    first, second = (subprocess.check_output(command, text=True) for _ in range(2))
    assert first.endswith("600851475143: 71 (worked out)\nThis run cost $0.11\n")
    assert second == first.replace("worked out", "remembered").replace("$0.11", "$0.00")
