import functools
import json
import pickle
from types import SimpleNamespace

import pytest
from mcp.types import Tool

from memdb import InvalidInputError, Skill, SkillManager

SEARCH = {
    "name": "search",
    "title": "Search issues",
    "description": "Find open bugs in a repository",
    "inputSchema": {"type": "object", "properties": {"repo": {"type": "string"}, "label": {"default": None}}},
    "outputSchema": {"type": "object", "properties": {"count": {"type": "integer"}}},
    "annotations": {"readOnlyHint": True, "destructiveHint": False},
    "icons": [{"src": "data:image/png;base64,AAAA"}],
    "_meta": {"owner": None},
}
BARE = {"name": "now", "inputSchema": {"type": "object"}}


@pytest.fixture
def manager(db):
    return SkillManager(db=db)


@pytest.mark.parametrize("given", [SEARCH, BARE, BARE | {"description": ""}])
def test_an_mcp_tool_comes_back_whole_from_the_database(db, given):
    tool = Tool.model_validate(given)
    assert Skill.from_mcp(tool) == Skill.from_mcp(given)
    db.skills().add([Skill.from_mcp(tool)])
    stored = db.skills().get(tool.name)
    assert (stored.as_mcp(), Tool.model_validate(stored.as_mcp())) == (given, tool)


def test_any_skill_is_an_mcp_tool():
    tool = Tool.model_validate(Skill(name="now", desc="Tell the time", metadata={"mcp": "no"}).as_mcp())
    assert (tool.name, tool.description) == ("now", "Tell the time")


@pytest.mark.parametrize("bad", ["search", [SEARCH], {"name": "a"}, BARE | {"description": 3}, BARE | {"name": None}])
def test_what_is_no_mcp_tool_is_refused(bad):
    with pytest.raises(InvalidInputError, match="An MCP tool needs"):
        Skill.from_mcp(bad)


@pytest.mark.parametrize("tool", [Tool.model_validate(SEARCH), SEARCH, SimpleNamespace(**SEARCH)])
def test_the_manager_finds_an_mcp_tool_by_its_description(manager, db, tool):
    manager.add_skill(tool)
    assert manager.retrieve_skill("bugs", mode="keyword")[0] is tool
    assert db.skills("skill_manager").get("search").as_mcp() == SEARCH
    assert manager.generate_skill_desc(tool) == "Search. Find open bugs in a repository. Takes repo (string), label."


def test_of_another_librarys_tool_only_name_and_description_are_stored(manager, db):
    manager.add_skill(SimpleNamespace(name="mail", description="Send a letter", token="secret"))
    assert db.skills("skill_manager").get("mail") == Skill(name="mail", desc="Send a letter")


@pytest.mark.parametrize(
    "pair",
    [
        (json.loads, pickle.loads),
        (functools.partial(json.dumps, indent=1), functools.partial(json.dumps, indent=2)),
        (Skill.from_function(json.loads), Skill.from_function(pickle.loads)),
        (SEARCH, SEARCH | {"description": "Search the web"}),
    ],
)
def test_different_functions_or_tools_with_one_name_are_refused(manager, pair):
    with pytest.raises(InvalidInputError, match=r"Two different skills are named .* prefix="):
        manager.add_skills(pair)
    assert manager.get_all_skills() == []


def test_a_repeated_function_and_a_redefined_skill_are_no_clash(manager):
    manager.add_skills([json.loads, json.loads, Skill(name="a", desc="old"), Skill(name="a", desc="new")])
    assert manager.get_all_skills() == [Skill(name="a", desc="new"), json.loads]


def test_a_prefix_tells_skills_with_one_name_apart(manager):
    plain = Skill(name="now", desc="Tell the time")
    manager.add_skills([json.loads, SEARCH, plain], prefix="json_")
    manager.add_skill(pickle.loads, prefix="pickle_")
    assert (manager.get_skill("json_loads"), manager.get_skill("pickle_loads")) == (json.loads, pickle.loads)
    assert manager.get_skill("json_search") is SEARCH
    assert (manager.get_skill("json_now").name, plain.name) == ("json_now", "now")
