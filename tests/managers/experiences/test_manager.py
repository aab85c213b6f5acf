import enum
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from uuid import uuid4

import pytest

import memdb
from memdb import Experience, ExperienceManager, ExperiencePoolConfig, Metric, QueryType, Score


def scored(req, val, resp=None, **fields):
    metric = None if val is None else Metric(score=Score(val=val))
    return Experience(req=req, resp=resp or f"scored {val}", metric=metric, **fields)


def answers(exps):
    return [exp.resp for exp in exps]


@pytest.fixture
def manager(db):
    return ExperienceManager(db=db)


async def test_experiences_are_stored_found_counted_and_deleted(manager):
    assert (manager.get_exps_count(), await manager.query_exps("req")) == (0, [])
    join = scored("speed up a slow join", 7, tag="sql", traj=memdb.Trajectory(plan="explain", reward=2))
    manager.create_exps([join, scored("bake bread", 3), scored("plant a tree", 4)])
    found = await manager.query_exps("slow join")
    assert (found[0], len(found), manager.get_exps_count()) == (join, 2, 3)
    manager.delete_all_exps()
    manager.create_exp(scored("after", 1))
    assert manager.get_exps_count() == 1


async def test_flags_gate_the_verbs_and_leave_the_callers_config_alone(db):
    config = ExperiencePoolConfig(enabled=False)
    manager = ExperienceManager(SimpleNamespace(exp_pool=config), db=db)
    manager.create_exp(scored("a", 1))
    assert manager.get_exps_count() == 0
    manager.is_writable, manager.is_readable = True, False
    manager.create_exp(scored("a", 1))
    assert await manager.query_exps("a") == []
    manager.is_writable, manager.is_readable = False, True
    manager.delete_all_exps()
    assert len(await manager.query_exps("a")) == 1
    assert manager.config.exp_pool.enabled
    assert config == ExperiencePoolConfig(enabled=False)


async def test_tag_and_exact_match_apply_before_the_cut(manager):
    manager.create_exps([scored("what is this thing", 9, tag="common") for _ in range(30)])
    manager.create_exps([scored("thing of beauty", 1, "rare", tag="rare"), scored("what is this", 1, "stop words")])
    assert answers(await manager.query_exps("what is this thing", tag="rare")) == ["rare"]
    assert answers(await manager.query_exps("what is this", query_type=QueryType.EXACT)) == ["stop words"]


@pytest.mark.parametrize(
    ("oldest_first", "best"),
    [
        ([5, 6, 10], [10, 6]),
        ([10, *[11] * 40], [10, 11]),
        ([9, 8, *[3] * 20, *[2] * 20, *[None] * 20], [9, 8]),
        ([None, -1, *[None] * 40], [-1, None]),
    ],
)
async def test_the_best_answers_to_the_identical_request_come_first(manager, oldest_first, best):
    manager.create_exps([scored("sort a list", val, timestamp=float(n)) for n, val in enumerate(oldest_first)])
    assert answers(await manager.query_exps("sort a list")) == [f"scored {val}" for val in best]


async def test_similar_requests_follow_the_identical_one(manager):
    manager.create_exps([scored("sort a long list", 10), scored("sort a list", 2), scored("bake bread", 9)])
    assert answers(await manager.query_exps("sort a list")) == ["scored 2", "scored 10"]


def test_a_repeated_or_missing_uuid_loses_no_row(manager, db):
    uuid = uuid4()
    first = scored("a", 1, uuid=uuid)
    manager.create_exps([first, scored("b", 2, uuid=uuid), scored("c", 3, uuid=None)])
    manager.create_exp(first)
    manager.create_exps([scored("d", 4, uuid=uuid), scored("e", 5)])
    pool = db.experiences("experience_pool")
    assert pool.get(str(uuid)) == first
    assert sorted(exp.req for exp in pool.scan({"metadata.original_uuid": str(uuid)})) == ["a", "b", "d"]
    assert (pool.count(), first.metadata) == (6, {})


def test_writers_that_race_for_the_same_uuids_lose_no_row(manager):
    uuids = [uuid4() for _ in range(3)]
    batches = [[scored(f"writer {n}", 1, uuid=uuid) for uuid in [*uuids, uuid4()]] for n in range(6)]
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(manager.create_exps, batches))
    assert manager.get_exps_count() == 24


async def test_a_failed_write_raises_and_a_failed_query_logs(create_database, caplog):
    with memdb.connect(create_database(), embedder=None) as unmigrated:
        manager = ExperienceManager(db=unmigrated)
        with pytest.raises(memdb.SchemaError):
            manager.create_exp(scored("a", 1))
        assert await manager.query_exps("a") == []
    assert [record.levelno for record in caplog.records if "experience_pool" in record.message] == [logging.WARNING]


def test_a_bad_row_stores_none_of_its_batch(manager):
    with pytest.raises(memdb.InvalidInputError, match="req and resp, not str"):
        manager.create_exps([scored("a", 1), "b"])
    with pytest.raises(memdb.InvalidInputError, match="create_exp for one"):
        manager.create_exps(scored("a", 1))
    assert manager.get_exps_count() == 0


async def test_a_bm25_pool_has_no_vectors_and_says_how_to_get_them(db, embedder, caplog):
    keywords = ExperienceManager(ExperiencePoolConfig(retrieval_type="bm25"), db=db)
    keywords.create_exps([scored("sorting lists", 1), scored("bake bread", 2)])
    assert answers(await keywords.query_exps("sort")) == ["scored 1"]
    assert embedder.embedded == []
    vectors = ExperienceManager(ExperiencePoolConfig(retrieval_type="chroma"), db=db)
    with pytest.raises(memdb.EmbedderMismatchError, match="reembed"):
        vectors.storage.retrieve("sort")
    assert await vectors.query_exps("sort") == []
    assert "reembed" in caplog.text


def test_a_bm25_manager_keeps_the_vectors_of_a_pool_that_has_them(manager, db, embedder):
    manager.create_exp(scored("first", 1))
    ExperienceManager(ExperiencePoolConfig(retrieval_type="bm25"), db=db).create_exp(scored("second", 1))
    assert embedder.embedded == ["first", "second"]


async def test_the_llm_ranker_chooses_among_more_than_top_k(db):
    prompts = []

    async def llm(prompt):
        prompts.append(prompt)
        return "[" + next(line[0] for line in prompt.splitlines() if "pudding" in line) + "]"

    manager = ExperienceManager(ExperiencePoolConfig(use_llm_ranker=True), db=db, llm=llm)
    manager.create_exps([scored("bread", 10), scored("rye bread", 2), scored("old bread makes a fine pudding", 3)])
    assert answers(await manager.query_exps("bread?")) == ["scored 3", "scored 10"]
    assert answers(await manager.query_exps("bread"))[0] == "scored 10"
    assert len(prompts) == 1


async def test_a_foreign_config_works_without_the_llm_that_it_asks_for(db, caplog):
    kind = enum.Enum("Retrieval", {"BM25": "bm25"})
    pool = SimpleNamespace(retrieval_type=kind.BM25, use_llm_ranker=True, collection_name="theirs")
    manager = ExperienceManager(SimpleNamespace(exp_pool=pool), db=db)
    manager.create_exp(scored("rye bread", 1))
    assert [answers(await manager.query_exps("bread")) for _ in range(2)] == [["scored 1"]] * 2
    assert caplog.text.count("use_llm_ranker is ignored") == 1
    assert db.experiences("theirs").count() == 1


def test_a_custom_path_needs_a_name_and_an_old_pool_is_announced_once(tmp_path, caplog):
    with pytest.raises(memdb.InvalidInputError, match="collection_name of its own"):
        ExperienceManager(ExperiencePoolConfig(persist_path=tmp_path))
    (tmp_path / "docstore.json").write_text("{}")
    for _ in range(2):
        ExperienceManager(ExperiencePoolConfig(persist_path=tmp_path, collection_name="coder"))
    assert caplog.text.count(f"memdb import-metagpt {tmp_path} experiences/coder") == 1
    with pytest.raises(memdb.InvalidInputError, match="not dict"):
        ExperienceManager({"enabled": False})


async def test_storage_has_the_engines_methods(manager):
    exp = scored("rye bread", 1)
    manager.storage.add_objs([exp])
    manager.storage.persist("unused")
    [node] = manager.storage.retrieve(SimpleNamespace(query_str="bread"))
    assert (node.text, node.metadata["obj"]) == ("rye bread", exp)
    assert (manager.storage.count(), manager.storage.clear(), await manager.storage.aretrieve("bread")) == (1, 1, [])


async def test_an_assigned_storage_is_the_one_that_is_used(manager, db):
    class Engine(list):
        add_objs, count = list.extend, list.__len__

        def persist(self, persist_dir):
            self.folder = persist_dir

        def clear(self, **kwargs):
            del self[:]

        async def aretrieve(self, query):
            return [SimpleNamespace(metadata={"obj": exp}) for exp in self]

    manager.storage = engine = Engine()
    manager.create_exps([scored("a", 1, tag="x"), scored("a", 2, metadata={"tenant": 1}), scored("b", 3, tag="x")])
    assert answers(await manager.query_exps("a", "x", QueryType.EXACT)) == ["scored 1"]
    assert answers(await manager.query_exps("a", metadata={"tenant": 1})) == ["scored 2"]
    assert (manager.get_exps_count(), engine.folder, db.collections()) == (3, ".chroma_exp_data", [])
    manager.delete_all_exps()
    assert engine == []


def test_the_default_manager_is_built_once_and_connects_to_nothing(monkeypatch, tmp_path):
    with ThreadPoolExecutor(8) as threads:
        assert len({id(manager) for manager in threads.map(lambda _: memdb.get_exp_manager(), range(8))}) == 1
    assert not (tmp_path / "memdb-home").exists()


def test_a_bm25_pool_loads_no_model(url, monkeypatch):
    monkeypatch.setenv("MEMDB_URL", url)
    program = """
import asyncio, sys, memdb
manager = memdb.ExperienceManager(memdb.ExperiencePoolConfig(retrieval_type="bm25"))
manager.create_exp(memdb.Experience(req="rye bread", resp="bake"))
print(asyncio.run(manager.query_exps("bread"))[0].resp, {"onnxruntime", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "bake set()\n"
