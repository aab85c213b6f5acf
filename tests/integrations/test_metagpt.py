"""MetaGPT 1.0 is not on a package index, so these tests stand in for the modules that `install` touches."""

import enum
import sys
from types import ModuleType, SimpleNamespace

import pytest
from pydantic import BaseModel

import memdb
from memdb.integrations.metagpt import install

TheirQuery = enum.Enum("TheirQuery", {"EXACT": "exact", "SEMANTIC": "semantic"}, type=str)
TheirEntry = enum.Enum("TheirEntry", {"MANUAL": "Manual"})
TheirRetrieval = enum.Enum("TheirRetrieval", {"BM25": "bm25"})


class TheirScore(BaseModel):
    val: int
    reason: str = ""


class TheirMetric(BaseModel):
    time_cost: float = 0.0
    money_cost: float = 0.0
    score: TheirScore = None


class TheirExperience(BaseModel):
    req: str
    resp: str
    tag: str = "Role.act"
    metric: TheirMetric | None = None
    entry_type: TheirEntry = TheirEntry.MANUAL


def theirs(req, val):
    return TheirExperience(req=req, resp=f"scored {val}", metric=TheirMetric(score=TheirScore(val=val)))


@pytest.fixture
def metagpt(monkeypatch):
    class LLM:
        async def aask(self, prompt, stream=None):
            return "[2, 1]"

    flags = SimpleNamespace(
        enabled=True, enable_read=True, enable_write=True, retrieval_type=TheirRetrieval.BM25, use_llm_ranker=True
    )
    contents = {
        "metagpt.exp_pool.manager": {"_exp_manager": None},
        "metagpt.config2": {"config": SimpleNamespace(exp_pool=flags)},
        "metagpt.llm": {"LLM": LLM},
    }
    for name, members in contents.items():
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
        vars(sys.modules[name]).update(members)
    return SimpleNamespace(flags=flags, seam=sys.modules["metagpt.exp_pool.manager"])


async def test_metagpts_own_objects_are_stored_and_the_perfect_one_comes_first(metagpt, db, sql):
    manager = install(db)
    assert metagpt.seam._exp_manager is manager
    for val in (10, 5, 6):
        manager.create_exp(theirs("sort a list", val))
    for query_type in TheirQuery:
        found = await manager.query_exps("sort a list", query_type=query_type, tag="Role.act")
        assert [exp.metric.score.val for exp in found] == [10, 6]
    assert sql("select distinct entry_type, time_cost, money_cost from memdb.experiences") == [("Manual", None, None)]


async def test_metagpts_llm_reranks(metagpt, db):
    manager = install(db)
    manager.create_exps([theirs("bread", 1), theirs("old bread pudding", 2)])
    assert [exp.resp for exp in await manager.query_exps("bread?")] == ["scored 2", "scored 1"]


async def test_metagpts_judge_is_shown_no_look_alike_request(metagpt, db):
    manager = install(db)
    manager.create_exp(theirs("sort\x00", 10))
    assert await manager.query_exps("sort\ufffd") == []
    assert [exp.req for exp in await manager.query_exps("sort\x00")] == ["sort\x00"]


def test_the_flags_are_metagpts_own(metagpt, db, caplog):
    metagpt.flags.enabled = False
    manager = install(db)
    assert "switched off" in caplog.text
    assert not manager.is_readable
    manager.is_writable = True
    metagpt.flags.enable_read = False
    assert (metagpt.flags.enabled, manager.is_writable, manager.is_readable) == (True, True, False)


def test_a_missing_metagpt_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "metagpt", None)
    with pytest.raises(memdb.MemdbError, match="needs the package metagpt"):
        install()
