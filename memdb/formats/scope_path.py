"""A scope as commands spell it: its names joined by slashes. In a name, a slash or backslash follows a backslash."""

import re

from memdb.errors import InvalidInputError

_NAME = r"(?:[^/\\]|\\[/\\])+"


def spell_scope(scope: tuple[str, ...]) -> str:
    return "/".join(re.sub(r"[/\\]", r"\\\g<0>", name) for name in scope)


def parse_scope(path: str) -> tuple[str, ...]:
    if not re.fullmatch(f"{_NAME}(?:/{_NAME})*", path):
        raise InvalidInputError(
            f"{path!r} is not a scope. Join names that are not empty with slashes, as in acme/alice. "
            "Inside a name, write a slash as \\/ and a backslash as \\\\."
        )
    return tuple(re.sub(r"\\(.)", r"\1", name) for name in re.findall(_NAME, path))
