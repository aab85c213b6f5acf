"""No key or password gets into a stored skill, however the skill was made."""

import json

import pytest
from pydantic import BaseModel

from memdb import InvalidInputError, Skill, SkillManager

SECRET = "sk-live-123"


class Login(BaseModel):
    host: str = "db"
    password: str = SECRET


def weather(
    city: str,
    api_key: str = SECRET,
    accessToken: str = SECRET,
    clientsecret: str = SECRET,
    api_keys: tuple[str, ...] = (SECRET,),
    headers: dict[str, str] = {"Authorization": SECRET},  # noqa: B006
    login: Login = Login(),  # noqa: B008
    url: str = f"postgresql://app:{SECRET}@db/app",
    max_tokens: int = 100,
    keyword: str = "rain",
):
    """Tell the weather."""


def test_only_the_defaults_that_are_secrets_are_left_out():
    parameters = Skill.from_function(weather).as_tool()["function"]["parameters"]
    defaults = {name: part["default"] for name, part in parameters["properties"].items() if "default" in part}
    assert (defaults, parameters["required"]) == ({"max_tokens": 100, "keyword": "rain"}, ["city"])
    assert parameters["$defs"]["Login"]["properties"] == {
        "host": {"type": "string", "default": "db"},
        "password": {"type": "string"},
    }


def test_no_way_of_making_a_skill_stores_a_secret(db, sql):
    class Owned(Skill):
        api_key: str = SECRET

    class MetaGPTTool(BaseModel):
        name: str = "tool"
        path: str = "tool.py"
        schemas: dict = {"signature": f"(city: str, token: str = {SECRET!r}, unit='C')"}
        code: str = f'def tool(city, token="{SECRET}"): ...'
        tags: list = []

    schema = {"type": "object", "properties": {"token": {"anyOf": [{"default": SECRET}], "default": SECRET}}}
    assigned = Skill(name="assigned", desc="")
    assigned.parameters = schema
    given = [Skill(name="plain", desc="", parameters=schema), {"name": "mcp", "inputSchema": schema}, assigned]
    SkillManager(db=db).add_skills([weather, Owned(name="owned", desc=""), MetaGPTTool(), *given])
    rows = sql(
        """select e.metadata::text, s.parameters::text from memdb.entries e
           join memdb.skills s on s.collection_id = e.collection_id and s.entry_id = e.id"""
    )
    assert len(rows) == 6 and SECRET not in str(rows) and any("unit='C'" in row[0] for row in rows)
    assert schema["properties"]["token"]["default"] == SECRET


def test_a_secret_that_is_stored_already_reaches_no_llm(db, sql):
    db.skills().add([Skill(name="old", desc="", parameters={})])
    stored = json.dumps({"properties": {"api_key": {"default": SECRET}}})
    assert sql(f"update memdb.skills set parameters = $${stored}$$ returning 1") == [(1,)]
    assert db.skills().get("old").as_tool()["function"]["parameters"] == {"properties": {"api_key": {}}}


def test_parameters_that_repeat_or_contain_themselves_are_refused_quickly(db):
    repeated, endless = {}, {}
    endless["items"] = endless
    for _ in range(40):
        repeated = {"anyOf": [repeated, repeated]}
    for parameters in (repeated, endless, {"default": repeated}):
        with pytest.raises(InvalidInputError, match="parameters"):
            db.skills().add([Skill(name="s", desc="", parameters=parameters)])
