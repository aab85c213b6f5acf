import runpy
from pathlib import Path

import metagpt
from metagpt.roles.di.data_interpreter import DataInterpreter
from metagpt.schema import Plan, Task
from metagpt.tools import TOOL_REGISTRY
from metagpt.tools.tool_data_type import Tool
from metagpt.tools.tool_recommend import BM25ToolRecommender

from memdb import SkillManager
from memdb.integrations.metagpt import install


async def test_a_role_recalls_its_tools_from_memdb(db, llm, embedder):
    install(db, tool_recall=True)
    recommender = DataInterpreter(tools=["<all>"]).tool_recommender
    plan = Plan(goal="Clean the data")
    plan.add_tasks([Task(task_id="1", instruction="filling missing values")])
    recalled = await recommender.recall_tools(plan=plan, topk=3)
    assert (recalled[0], len(recalled)) == (TOOL_REGISTRY.get_tool("FillMissingValue"), 3)
    assert db.skills("metagpt_tools").count() == len(recommender.tools)
    llm.chat = lambda prompt: '```json\n["FillMissingValue"]\n```'
    assert await recommender.recommend_tools(plan=plan) == recalled[:1]


async def test_a_recommender_recalls_only_its_own_tools(db):
    install(db, tool_recall=True)
    await BM25ToolRecommender(tools=["<all>"]).recall_tools("anything")
    few = BM25ToolRecommender(tools=["MinMaxScale", "OneHotEncode"])
    for query in ("filling missing values", ""):
        assert {tool.name for tool in await few.recall_tools(query)} == {"MinMaxScale", "OneHotEncode"}


def test_metagpts_tool_is_stored_whole(db):
    tool, manager = TOOL_REGISTRY.get_tool("FillMissingValue"), SkillManager(db=db)
    manager.add_skill(tool)
    stored = db.skills("skill_manager").get(tool.name)
    assert (stored.desc, Tool(name=stored.name, **stored.metadata)) == (tool.schemas["description"], tool)
    assert manager.retrieve_skill("missing values", mode="keyword")[0] is tool


def test_metagpts_declared_skill_is_stored_whole(db):
    # Loaded by path, since the package metagpt.learn imports aioboto3, which MetaGPT does not require.
    their_skill = runpy.run_path(Path(metagpt.__file__).parent / "learn/skill_loader.py")["Skill"]
    declared = {
        "id": "text_to_speech.text_to_speech",
        "x-prerequisite": {"required": ["KEY"]},
        "examples": [{"ask": "Say hello", "answer": "text_to_speech('hello')"}],
        "returns": {"type": "string", "format": "base64"},
    }
    parameters = {"text": {"type": "string", "description": "What to say"}, "voice": {"type": "string"}}
    SkillManager(db=db).add_skill(their_skill(name="say", description="Speak", parameters=parameters, **declared))
    stored = db.skills("skill_manager").get("say")
    assert (stored.desc, stored.parameters["properties"], stored.metadata) == ("Speak", parameters, declared)
