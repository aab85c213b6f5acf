"""How skills are recalled: with what is needed to use them."""

from typing import Any

from memdb.engine.recalled import Memory, Recalled
from memdb.engine.search.candidates import Candidate
from memdb.records import Skill


class RecalledSkills(Recalled):
    def __init__(self) -> None:
        super().__init__("Skills")

    def memory(self, candidate: Candidate[Skill]) -> Memory:
        skill, lines = candidate.record, []
        schema = skill.parameters or {}
        if isinstance(properties := schema.get("properties"), dict) and properties:
            required = schema["required"] if isinstance(schema.get("required"), list) else []
            spelt = (_parameter(name, each, name in required) for name, each in properties.items())
            lines.append(f"Parameters: {', '.join(spelt)}")
        # What a SKILL.md has below its front matter.
        if isinstance(body := skill.metadata.get("body"), str) and body:
            lines += [f"File: {skill.entrypoint}", body] if skill.entrypoint else [body]
        rest = "".join(f"\n{line}" for line in lines)
        return Memory(candidate, skill.desc, f"{skill.name}: ", rest, room=1000)


def _parameter(name: str, schema: Any, required: bool) -> str:
    type_ = schema.get("type") if isinstance(schema, dict) else None
    notes = [type_] * isinstance(type_, str) + ["optional"] * (not required)
    return f"{name} ({', '.join(map(str, notes))})" if notes else name
