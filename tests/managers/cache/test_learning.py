"""Scores that order experiences, and that count as feedback."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

import memdb
from memdb import Experience, ExperienceManager, ExperiencePoolConfig, Metric, Score, exp_cache


class FromAnswer(memdb.BaseScorer):
    async def evaluate(self, req, resp):
        return Score(val=int(resp))


@pytest.fixture
def manager(shared_db, own_name):
    return ExperienceManager(ExperiencePoolConfig(collection_name=own_name), db=shared_db)


def scored(req, val, **fields):
    return Experience(req=req, resp=f"got {val}", metric=Metric(score=val and Score(val=val)), tag="t", **fields)


def answers(manager, req):
    return [exp.resp for exp in asyncio.run(manager.query_exps(req))]


def counts(manager, exp):
    usage = manager.storage.collection.usage(exp.uuid)
    return usage.helped, usage.failed


@pytest.mark.parametrize("retrieval_type", ["hybrid", "bm25", "vector"])
def test_among_equally_relevant_experiences_the_better_scored_comes_first(manager, retrieval_type):
    manager.create_exps(scored("sort a list of names", val) for val in [*[2, None] * 40, 9, 7])
    manager.create_exp(scored("bake a list cake slowly", 10))
    manager.config.retrieval_type = retrieval_type
    assert answers(manager, "sort names list") == ["got 9", "got 7"]


def test_a_floor_keeps_unrelated_experiences_out(manager):
    manager.create_exps([scored("sort a list of names", 3), scored("bake bread", 10)])
    assert answers(manager, "sort a list") == ["got 3", "got 10"]
    manager.config.min_similarity = 0.6
    assert (answers(manager, "sort a list"), answers(manager, "tune guitars")) == (["got 3"], [])
    with pytest.raises(ValueError, match="compares none"):
        ExperiencePoolConfig(retrieval_type="bm25", min_similarity=0.5)


@pytest.mark.parametrize(
    ("options", "score", "expected", "stored_as"),
    [
        ({}, 6, (1, 0), "success"),
        ({}, 5, (0, 1), "success"),
        ({"failure_below": 8}, 7, (0, 1), "failure"),
        ({"failure_below": 3}, 3, (1, 0), "success"),
        ({"feedback": False}, 9, (0, 0), "success"),
        ({}, "no score", (0, 0), "success"),
    ],
)
def test_the_new_score_counts_for_what_was_in_the_prompt(manager, options, score, expected, stored_as):
    manager.config.top_k = 1
    manager.create_exps([shown := scored("sort a list", 5), other := scored("bake bread", 5)])
    exp_cache(manager=manager, scorer=FromAnswer(), tag="t", **options)(lambda req: score)(req="sort a long list")
    assert (counts(manager, shown), counts(manager, other)) == (expected, (0, 0))
    assert [exp.exp_type for exp in manager.storage.collection.scan({"req": "sort a long list"})] == [stored_as]


def test_what_a_builder_leaves_out_gets_no_feedback(manager):
    manager.create_exp(exp := scored("sort a list", 5))
    call = exp_cache(manager=manager, scorer=FromAnswer(), tag="t", context_builder=memdb.RoleZeroContextBuilder())(
        lambda req: 9
    )
    call(req=[{"role": "user", "content": "sort a list"}])
    assert counts(manager, exp) == (0, 0)
    call(req=[{"role": "user", "content": "sort a list <experience>"}])
    assert counts(manager, exp) == (1, 0)


def test_an_experience_deleted_during_the_call_costs_the_others_nothing(manager, caplog):
    manager.create_exps([gone := scored("sort a list", 9), kept := scored("sort a list", 5)])

    @exp_cache(manager=manager, scorer=FromAnswer(), tag="t")
    def solve(*, req):
        manager.storage.collection.delete([gone.uuid])
        return 9

    solve(req="sort a long list")
    assert (counts(manager, kept), caplog.text) == ((1, 0), "")


def test_a_failure_is_shown_as_what_to_avoid(manager):
    manager.create_exps([scored("sort a list", 9), scored("sort a list", 2, exp_type="failure")])
    prompt = exp_cache(manager=manager, tag="t")(lambda req: req)(req="sort a long list")
    assert "Score: 9\n2. " in prompt and "Score: 2\n   This response failed. Avoid repeating it." in prompt


def prompt_for(manager, req, **options):
    return exp_cache(manager=manager, tag="t", **options)(lambda req: req)(req=req)


def lesson(advice, **fields):
    return Experience(req="sort a list", resp=advice, exp_type="insight", tag="t", **fields)


class AcceptsAll(memdb.BasePerfectJudge):
    async def is_perfect_exp(self, exp, serialized_req, *args, **kwargs):
        return True


@pytest.mark.parametrize("options", [{}, {"serializer": memdb.SimpleSerializer()}])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_call_that_raised_is_kept_as_a_failure_and_never_reused(manager, options, is_async):
    prompts, error = [], KeyError("no such column")

    def fail(req):
        prompts.append(req)
        raise error

    async def afail(req):
        fail(req)

    call = exp_cache(manager=manager, perfect_judge=AcceptsAll(), tag="t", **options)(afail if is_async else fail)
    for _ in range(2):
        with pytest.raises(KeyError) as raised:
            asyncio.run(call(req="q")) if is_async else call(req="q")
        assert raised.value is error
    stored = [(exp.req, exp.resp, exp.exp_type) for exp in manager.storage.collection.scan()]
    assert stored == [("q", "KeyError: 'no such column'", "failure")] * 2
    assert "no such column'\n   Score: N/A\n   This response failed." in prompts[1]


def test_lessons_lead_the_prompt_and_answer_no_call(manager):
    manager.create_exps([scored("sort a list", 5), lesson("Use sorted", metric=Metric(score=Score(val=10)))])
    assert "1. Lesson: sort a list\n   Advice: Use sorted\n2. Request:" in prompt_for(manager, "sort a list")
    assert "Lesson" not in prompt_for(manager, "sort a list", query_type=memdb.QueryType.EXACT, metadata={"a": 1})


def test_a_lesson_that_keeps_failing_leaves_the_prompt(manager):
    manager.create_exp(lesson("Shuffle it"))
    prompts = []
    call = exp_cache(manager=manager, scorer=FromAnswer(), tag="t")(lambda req: prompts.append(req) or 1)
    for _ in range(4):
        call(req="sort a list")
    assert ["Shuffle it" in prompt for prompt in prompts] == [True, True, True, False]


def test_identical_requests_with_identical_answers_take_one_place(manager):
    manager.create_exps([*(scored("sort a list", 9) for _ in range(40)), scored("sort a long list", 3)])
    prompt = prompt_for(manager, "sort a list")
    assert (prompt.count("got 9"), prompt.count("got 3")) == (1, 1)


def test_a_lesson_reaches_only_the_callers_that_it_came_from(manager):
    def llm(prompt):
        [name] = (name for name in ("ann", "bob", "cy", "unknown") if f"secret of {name}" in prompt)
        return json.dumps({"lessons": [{"when": "my balance", "do": f"Advice for {name}"}]})

    prompts = []

    @exp_cache(manager=manager, tag="t", metadata=lambda tenant: {"tenant": tenant})
    def ask(*, req, tenant, user):
        prompts.append(req)
        return f"secret of {user}"

    callers = [{"tenant": "a", "user": "ann"}, {"tenant": "a", "user": "bob"}, {"tenant": "b", "user": "cy"}]
    # As release 0.2.0 cached it, for a call that is not known.
    old = {"metric": Metric(time_cost=3), "metadata": {"tenant": "a"}, "tag": "t"}
    manager.create_exp(Experience(req="my balance", resp="secret of unknown", **old))
    for _ in range(2):
        for caller in callers:
            ask(req="my balance", **caller)
        manager.storage.collection.reflect(llm)
    assert [prompt.count("Advice for") for prompt in prompts] == [0, 0, 0, 1, 1, 1]
    assert all(f"Advice for {caller['user']}" in prompt for caller, prompt in zip(callers, prompts[3:], strict=True))
    assert manager.storage.collection.count({"exp_type": "insight"}) == 4


def test_the_example_agent_fails_reflects_and_succeeds(shared_url, monkeypatch):
    monkeypatch.setenv("MEMDB_URL", shared_url)
    command = [sys.executable, Path(__file__).parents[3] / "examples" / "learning_agent.py"]
    steps = [line.split()[0] for line in subprocess.check_output(command, text=True).splitlines() if line[0] == " "]
    assert steps == ["Failed:", "Reflected,", "Succeeded:"]
