"""How `where`, `set` and `increment` name a place in the metadata."""

import json
import re

from memdb.engine import values
from memdb.errors import InvalidInputError
from memdb.settings import MAX_NESTING

_STEP = re.compile(r"""\.(?P<bare>[^.\[]+)|\[(?P<json>"(?:[^"\\]|\\.)*+")\]|\['(?P<plain>[^']*)'\]""")


def is_metadata_path(name: object) -> bool:
    return isinstance(name, str) and name.startswith(("metadata.", "metadata["))


def metadata_path(name: str) -> list[str]:
    """The keys in `metadata.a.b`, or in `metadata["a.b"].c`. In the first form a bracket is part of a key."""
    steps = values.clean_text(name, "A metadata path").removeprefix("metadata")
    dotted = steps.startswith(".")
    path = steps[1:].split(".", MAX_NESTING) if dotted else _bracketed(steps)
    if (dotted and "" in path) or len(path) > MAX_NESTING:
        raise InvalidInputError(f"{name[:100]!r} must have 1 to {MAX_NESTING} names after metadata, none empty.")
    return path


def _bracketed(steps: str) -> list[str]:
    problem = f'{"metadata" + steps[:100]!r} is not a path. Quote each key in brackets: metadata["origin.app"]["id"].'
    path: list[str] = []
    position = 0
    while position < len(steps) and len(path) <= MAX_NESTING:
        if (step := _STEP.match(steps, position)) is None:
            raise InvalidInputError(problem)
        try:
            key = json.loads(step["json"], strict=False) if step["json"] else step["bare"] or step["plain"]
        except ValueError:
            raise InvalidInputError(problem) from None
        path.append(values.clean_text(key, "A metadata path"))
        position = step.end()
    return path
