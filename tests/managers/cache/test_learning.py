"""Scores that order experiences, and that count as feedback."""

import asyncio
import re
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


def test_the_example_agent_chooses_better_with_each_run(shared_url, monkeypatch):
    monkeypatch.setenv("MEMDB_URL", shared_url)
    command = [sys.executable, Path(__file__).parents[3] / "examples" / "learning_agent.py"]
    first, second = (
        int(re.search(r"(\d) of 4 right", subprocess.check_output(command, text=True))[1]) for _ in range(2)
    )
    assert first < second == 4
