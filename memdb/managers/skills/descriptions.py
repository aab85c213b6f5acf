"""Describing a skill from what its code says about it."""

import inspect
import logging
import re
from collections.abc import Callable
from typing import Any

from memdb import signatures
from memdb.inference.llms import LLM
from memdb.managers.skills.skill_records import desc_of
from memdb.records import Skill

logger = logging.getLogger("memdb")

_PROMPT = """\
Describe this skill of an AI agent in one or two plain sentences: what it does, and when to use it.
The description will be searched to pick a skill for a task. Reply with the description alone.

Name: {name}
Parameters: {parameters}
Documentation: {documentation}"""
_WORD_BREAK = re.compile(r"[\s_-]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def describe(name: str, skill: Any, llm: LLM | None) -> str:
    """The LLM's description of a Skill, function or action, or else its name, documentation and parameters."""
    documentation, parameters = _facts(skill)
    if llm is not None:
        prompt = _PROMPT.format(name=name, parameters=parameters or "none", documentation=documentation or "none")
        if reply := llm.ask(prompt).strip():
            return reply
        logger.warning("The LLM gave an empty description of skill %r, so its own documentation is used.", name)
    words = _WORD_BREAK.sub(" ", name).strip()
    parts = [words[:1].upper() + words[1:], documentation, parameters and f"Takes {parameters}"]
    return " ".join(part if part[-1] in ".!?。" else f"{part}." for part in parts if part)


def _facts(skill: Any) -> tuple[str, str]:
    """The documentation, and the parameters. Default values are left out, since one may be a secret."""
    texts = [desc_of(skill)]
    parameters: list[tuple[str, object]] = []
    if isinstance(skill, Skill):
        properties = (skill.parameters or {}).get("properties", {})
        parameters = [(name, isinstance(schema, dict) and schema.get("type")) for name, schema in properties.items()]
    else:
        texts.append(signatures.summary_of(signatures.definition_of(skill)))
        # A MetaGPT action does its work in `run`.
        function: Callable[..., object] = getattr(skill, "run", skill)
        if callable(function):
            texts.append(signatures.summary_of(signatures.definition_of(function)))
            parameters = [(p.name, _type_name(p)) for p in signatures.open_parameters(function)]
    documentation = " ".join(dict.fromkeys(" ".join(text.split()) for text in texts if text))
    return documentation, ", ".join(f"{name} ({type_})" if type_ else name for name, type_ in parameters)


def _type_name(parameter: inspect.Parameter) -> str:
    if parameter.annotation is parameter.empty:
        return ""
    return (
        parameter.annotation
        if isinstance(parameter.annotation, str)
        else inspect.formatannotation(parameter.annotation)
    )
