import os
import subprocess
import sys

import pytest
from metagpt.actions import Action
from metagpt.actions.action_node import ActionNode
from metagpt.config2 import config
from metagpt.exp_pool import exp_cache, get_exp_manager
from metagpt.exp_pool.context_builders import SimpleContextBuilder
from metagpt.exp_pool.manager import ExperienceManager
from metagpt.exp_pool.schema import EntryType, Experience, ExperienceType, Metric, QueryType, Score, Trajectory
from metagpt.llm import LLM

import memdb
from memdb.integrations.metagpt import install


def scored(req, val):
    return Experience(req=req, resp=f"scored {val}", tag="Role.act", metric=Metric(score=Score(val=val)))


@pytest.mark.parametrize("pass_manager", [False, True])
async def test_metagpts_decorator_is_served_from_memdb(db, llm, pass_manager):
    manager, calls = install(db), []
    assert get_exp_manager() is manager
    assert isinstance(manager, ExperienceManager)

    @exp_cache(manager=manager if pass_manager else None)
    async def solve(req):
        calls.append(req)
        return "4"

    assert [await solve(req="2 + 2"), await solve(req="2 + 2")] == ["4", "4"]
    assert (len(calls), len(llm.requests), db.experiences("experience_pool").count()) == (1, 1, 1)
    assert "sk-mock" not in repr(manager) + str(manager) + repr(manager.config)


def test_a_second_process_is_served(url, llm):
    with memdb.connect(url, embedder=None) as db:
        install(db).create_exp(scored("2 + 2", 10))
    script = """
from metagpt.config2 import config
from metagpt.exp_pool import exp_cache
from memdb.integrations.metagpt import install

install().is_readable = True
print(exp_cache(tag="Role.act")(lambda req: "computed")(req="2 + 2"))
"""
    home = os.environ["METAGPT_PROJECT_ROOT"]
    environment = os.environ | {"HOME": home, "MEMDB_URL": url}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "scored 10\n"


@pytest.mark.parametrize("metric", [None, Metric(), Metric(time_cost=2.5, score=Score(val=7, reason="fair"))])
async def test_a_query_gives_metagpts_own_records(db, metric):
    manager = install(db)
    kinds = {"entry_type": EntryType.MANUAL, "exp_type": ExperienceType.INSIGHT}
    stored = Experience(req="sort", resp="sorted()", metric=metric, traj=Trajectory(plan="look it up"), **kinds)
    manager.create_exp(stored)
    [found] = await manager.query_exps("sort")
    assert (found, found.model_dump_json()) == (stored, stored.model_dump_json())
    assert found.entry_type is EntryType.MANUAL
    assert found.entry_type == memdb.EntryType.MANUAL
    assert found.exp_type is ExperienceType.INSIGHT
    assert "sorted()" in await SimpleContextBuilder(exps=[found]).build("sort")


async def test_the_perfect_answer_comes_first_and_costs_stay_unknown(db, sql):
    manager = install(db)
    manager.create_exps([scored("sort a list", val) for val in (10, 5, 6)])
    for query_type in QueryType:
        found = await manager.query_exps("sort a list", query_type=query_type, tag="Role.act")
        assert [exp.metric.score.val for exp in found] == [10, 6]
    manager.create_exps(found)
    assert sql("select distinct time_cost, money_cost from memdb.experiences") == [(None, None)]


async def test_metagpts_llm_reranks(db, llm):
    config.exp_pool.use_llm_ranker, llm.chat = True, lambda prompt: "[2, 1]"
    manager = install(db)
    manager.create_exps([scored("bread", 1), scored("old bread pudding", 2)])
    assert [exp.resp for exp in await manager.query_exps("bread?")] == ["scored 2", "scored 1"]


async def test_metagpts_judge_is_shown_no_look_alike_request(db):
    manager = install(db)
    manager.create_exp(scored("sort\x00", 10))
    assert await manager.query_exps("sort\ufffd") == []
    assert [exp.req for exp in await manager.query_exps("sort\x00")] == ["sort\x00"]


@pytest.mark.parametrize(
    "switch_on",
    [
        lambda manager: setattr(config.exp_pool, "enabled", True),
        lambda manager: setattr(manager.config.exp_pool, "enabled", True),
        lambda manager: setattr(manager.config, "enabled", True),
        lambda manager: setattr(manager, "is_writable", True),
    ],
)
async def test_there_is_one_set_of_flags(db, llm, caplog, switch_on):
    config.exp_pool.enabled = False
    manager = install(db)

    def flags():
        return {config.exp_pool.enabled, manager.config.exp_pool.enabled, manager.is_writable, manager.is_readable}

    assert "switched off" in caplog.text
    assert flags() == {False}
    switch_on(manager)
    assert flags() == {True}

    @memdb.exp_cache(manager=manager, metadata={"tenant": "acme"})
    async def solve(req):
        return "4"

    assert [await solve(req="2 + 2"), await solve(req="2 + 2")] == ["4", "4"]
    assert [exp.metadata["tenant"] for exp in await manager.query_exps("2 + 2")] == ["acme"]


class TestFaultsOfMetaGPTThatTheDocsWarnOf:
    @pytest.fixture(autouse=True)
    def _pool(self, db, llm):
        install(db)
        score = llm.chat
        llm.chat = lambda prompt: '[CONTENT]\n{"Answer": "4"}\n[/CONTENT]' if "[CONTENT]" in prompt else score(prompt)

    async def fill(self, instruction):
        node = ActionNode(key="Answer", expected_type=str, instruction=instruction, example="")
        return await node.fill(req="2 + 2", llm=LLM())

    async def test_an_action_with_an_instruction_crashes(self):
        with pytest.raises(AttributeError, match="model_dump_json"):
            await Action(name="Add", instruction="Add the numbers").run([])

    async def test_a_cached_node_has_no_get(self):
        assert (await self.fill("Add")).get("Answer") == "4"
        with pytest.raises(AttributeError, match="InstructContent"):
            (await self.fill("Add")).get("Answer")

    async def test_nodes_with_one_request_share_an_answer(self, llm):
        await self.fill("Add")
        llm.requests.clear()
        assert "4" in (await self.fill("Translate into French")).instruct_content.model_dump_json()
        assert llm.requests == []
