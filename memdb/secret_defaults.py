"""Keeping keys and passwords out of skills, whose parameters are stored and are sent to LLMs."""

import re
from typing import Any

from memdb.settings import MAX_NESTING, MAX_TEXT_BYTES

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r".*(password|passwd|passphrase|secret(?!ar)|credential).*|.*token|pwd|pass|auth|authorization|bearer|cookie"
    r"|(api|app|access|auth|private|ssh|signing|license|master|encryption)?key"
)
_URL_WITH_PASSWORD = re.compile(r"://[^/:@\s]*+:[^/@\s]++@")
# In Python's source, `name="text"` or `name: type = "text"`.
_ASSIGNED_TEXT = re.compile(
    r"\b(\w++)((?::(?:[^=,()\[\n]|\[[^=\n]{0,80}\]){1,80}+)? *= *)"
    r"""[rb]?("(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
)


def holds_secret(name: str, value: object) -> bool:
    """Whether the name is that of a secret, or the value has a part so named, or a URL with a password."""
    words = [word.lower() for word in _WORD.findall(name)]
    # `api_keys` is a secret, but a number under `max_tokens` is not.
    singular = [] if isinstance(value, int | float | None) else [word.removesuffix("s") for word in words]
    if any(map(_SECRET_WORD.fullmatch, words + singular)):
        return True
    if isinstance(value, dict):
        return any(holds_secret(str(key), member) for key, member in value.items())
    if isinstance(value, list | tuple):
        # A pair may be a header's name and value.
        key = value[0] if len(value) == 2 and isinstance(value[0], str) else ""
        return any(holds_secret(key, member) for member in value)
    return isinstance(value, str) and bool(_URL_WITH_PASSWORD.search(value))


def without_secret_defaults(schema: Any) -> Any:
    """A copy of a JSON Schema without the defaults that hold a secret.

    One that is too large or too deep to store is returned as it is, for `add` to refuse. pydantic would quote it
    whole in an error from here.
    """
    sizes: dict[tuple[int, int], int] = {}

    def size(part: Any, depth: int) -> int:
        """At least how many bytes it takes as JSON. A part that repeats is measured once."""
        if not isinstance(part, dict | list | tuple):
            return 2
        if depth > MAX_NESTING:
            return MAX_TEXT_BYTES + 1
        if (id(part), depth) not in sizes:
            members = part.values() if isinstance(part, dict) else part
            sizes[id(part), depth] = 1 + sum(size(member, depth + 1) for member in members)
        return sizes[id(part), depth]

    return schema if size(schema, 1) > MAX_TEXT_BYTES else _copy(schema, "")


def _copy(schema: Any, name: str) -> Any:
    """`name` has the names of the properties above."""
    if isinstance(schema, list):
        return [_copy(part, name) for part in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {}
    for keyword, value in schema.items():
        if keyword == "properties" and isinstance(value, dict):
            copy[keyword] = {key: _copy(part, f"{name} {key}") for key, part in value.items()}
        elif keyword != "default":
            copy[keyword] = _copy(value, name)
        elif not holds_secret(name, value):
            copy[keyword] = value
    return copy


def without_secret_literals(value: Any) -> Any:
    """A copy of JSON that holds Python code, with `...` for each text that is assigned to a secret."""
    if isinstance(value, dict):
        return {key: without_secret_literals(member) for key, member in value.items()}
    if isinstance(value, str):
        return _ASSIGNED_TEXT.sub(lambda m: f"{m[1]}{m[2]}..." if holds_secret(m[1], m[3]) else m[0], value)
    return value
