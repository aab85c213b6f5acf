import asyncio
from collections.abc import Callable
from datetime import date

import pytest
from pydantic import BaseModel, ConfigDict, Field

import memdb
from memdb.errors import InvalidInputError


class Owned(memdb.Skill):
    owner: str = "ops"
    token: str = Field(default="secret", exclude=True)


class Steps(memdb.Trajectory):
    steps: int = 0


class Sure(memdb.Score):
    confidence: float


def pool(db):
    return memdb.ExperienceManager(memdb.ExperiencePoolConfig(retrieval_type="bm25"), db=db)


def test_a_skill_keeps_its_added_fields_and_comes_back_live_until_one_changes(db):
    manager, skill = memdb.SkillManager(db=db), Owned(name="deploy", desc="Ship it", metadata={"a": 1})
    manager.add_skill(skill)
    assert manager.get_skill("deploy") is skill
    assert skill.metadata == {"a": 1}
    skill.owner = "dev"
    assert manager.get_skill("deploy") == memdb.Skill(name="deploy", desc="Ship it", metadata={"a": 1, "owner": "ops"})


def test_a_field_with_no_json_form_stays_with_the_node_and_is_named_once(db, caplog):
    class Move(memdb.Node):
        model_config = ConfigDict(extra="allow")
        day: date
        play: Callable

    space, node = memdb.SearchSpace(db=db), Move(key="e4", day=date(2024, 5, 1), play=len, depth=2)
    space.add_node(node)
    space.add_node(node)
    assert space.get_node("e4") is node
    assert db.search_space("default").get("e4").metadata == {"day": "2024-05-01", "depth": 2}
    assert caplog.text.count("Move.play has no JSON form") == 1


def test_an_experience_keeps_the_added_fields_of_itself_and_its_parts(db):
    class Ours(memdb.Experience):
        model: str = "small"

    class Theirs(BaseModel):
        req: str
        resp: str
        team: str

    manager, metric = pool(db), memdb.Metric(score=Sure(val=9, confidence=0.5))
    manager.create_exps(
        [Ours(req="q", resp="a", metric=metric, traj=Steps(steps=3)), Theirs(req="q", resp="b", team="x")]
    )
    assert [exp.metadata for exp in asyncio.run(manager.query_exps("q"))] == [
        {"model": "small", "metric": {"score": {"confidence": 0.5}}, "traj": {"steps": 3}},
        {"team": "x"},
    ]


def test_a_retriever_keeps_added_fields(db):
    memdb.MemdbRetriever(db.skills("tools")).add_nodes([Owned(name="deploy", desc="Ship it")])
    assert db.skills("tools").get("deploy").metadata == {"owner": "ops"}


def test_a_field_that_would_overwrite_metadata_is_refused(db):
    with pytest.raises(InvalidInputError, match="'owner'"):
        memdb.SkillManager(db=db).add_skill(Owned(name="deploy", desc="Ship it", metadata={"owner": "dev"}))


@pytest.mark.parametrize("part", [{"traj": Steps(steps=3)}, {"metric": memdb.Metric(score=Sure(confidence=0.5))}])
def test_a_collection_refuses_a_part_with_added_fields(db, part):
    with pytest.raises(InvalidInputError, match=r"steps|confidence"):
        db.experiences("pool").add([memdb.Experience(req="q", resp="a", **part)])


def test_a_collection_refuses_undeclared_fields_too(db):
    class Open(memdb.Text):
        model_config = ConfigDict(extra="allow")

    with pytest.raises(InvalidInputError, match="colour"):
        db.texts().add([Open(key="k", text="t", colour="red")])
