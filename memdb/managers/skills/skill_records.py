"""The record for each thing that `SkillManager` takes as a skill."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from memdb import signatures
from memdb.engine import values
from memdb.errors import InvalidInputError
from memdb.kinds.skills.collection import Skills
from memdb.managers.subclass_fields import as_base
from memdb.records import Skill
from memdb.secret_defaults import without_secret_literals


def to_record(skill: Any, prefix: str = "") -> Skill:
    """The record that stands for `skill`, with `prefix` before its name. The caller's object is not changed."""
    record: Skill
    if isinstance(skill, Skill):
        record = as_base(skill, Skills.kind)
    elif is_function(skill):
        record = Skill.from_function(skill)
    else:
        record = tool_record(skill) or Skill(name=name_of(skill), desc=desc_of(skill))
    return record.model_copy(update={"name": prefix + record.name}) if prefix else record


def tool_record(skill: Any) -> Skill | None:
    """The whole of an MCP tool, or of MetaGPT's `Tool` or `skill_loader.Skill`; None for anything else.

    These are known by their fields, since memdb imports neither library. Of other objects, only the name and
    description are stored, because any other field may hold a key or a connection.
    """
    if isinstance(skill, Mapping):
        return Skill.from_mcp(skill) if "inputSchema" in skill else None
    if hasattr(skill, "inputSchema") or _has_fields(skill, "input_schema", "output_schema", "annotations"):
        return Skill.from_mcp(skill)
    if _has_fields(skill, "name", "path", "schemas", "code", "tags"):
        fields = without_secret_literals(skill.model_dump(mode="json", exclude={"name"}))
        desc = skill.schemas.get("description") or ""
        return Skill(name=skill.name, desc=desc, entrypoint=f"{skill.path}:{skill.name}", metadata=fields)
    if _has_fields(skill, "name", "description", "parameters", "examples", "returns"):
        fields = skill.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"name", "description"})
        parameters = {"type": "object", "properties": fields.pop("parameters", {})}
        return Skill(name=skill.name, desc=skill.description or "", parameters=parameters, metadata=fields)
    return None


def is_function(skill: object) -> bool:
    return callable(skill) and not hasattr(skill, "name") and not hasattr(skill, "desc")


def name_of(skill: Any) -> str:
    if not (callable(skill) or hasattr(skill, "name") or hasattr(skill, "desc")):
        raise values.wrong_type("A skill", "a Skill, a function, an MCP tool, or an object with name and desc", skill)
    return values.clean_key(getattr(skill, "name", None) or signatures.definition_of(skill).__name__, "A skill's name")


def desc_of(skill: Any) -> str:
    """An object's `desc`, or else its `description`, which is what most agent libraries call it."""
    description = getattr(skill, "description", None)
    desc = getattr(skill, "desc", None) or (description if isinstance(description, str) else "")
    return values.clean_text(desc, f"The desc of skill {name_of(skill)!r}")


def refuse_shared_names(added: list[tuple[Skill, Any]]) -> None:
    """Refuse different functions or tools under one name, of which only the last would be stored."""
    by_name: dict[str, tuple[Skill, Any]] = {}
    for record, skill in added:
        first_record, first = by_name.setdefault(record.name, (record, skill))
        if first is skill:
            continue
        if is_function(first) and is_function(skill):
            differ = first != skill
        elif tool_record(first) and tool_record(skill):
            differ = first_record != record
        else:
            differ = first_record.entrypoint != record.entrypoint
        if differ:
            origins = " and ".join(filter(None, dict.fromkeys([first_record.entrypoint, record.entrypoint])))
            raise InvalidInputError(
                f"Two different skills are named {record.name!r}{origins and f' ({origins})'}. Nothing was stored. "
                'Add them in separate calls, each with its own prefix=, such as prefix="json_".'
            )


def _has_fields(skill: object, *names: str) -> bool:
    return isinstance(skill, BaseModel) and type(skill).model_fields.keys() >= set(names)
