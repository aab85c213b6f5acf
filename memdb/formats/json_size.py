"""Refusing a value that is too large as JSON, before a library spends time and memory on spelling it."""

from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from memdb.errors import InvalidInputError
from memdb.settings import MAX_NESTING


def check_json_size(value: object, field: str, limit: int) -> None:
    """It goes by a lower bound of the size, and reads a list, dict or model only once, however often it is repeated."""
    sizes: dict[int, int] = {}

    def size(item: object, depth: int) -> int:
        if isinstance(item, str):
            return 1 + len(item)
        # What is nested too deeply is left for the caller's own check to name.
        if depth > 2 * MAX_NESTING or not isinstance(item, list | tuple | set | frozenset | Mapping | BaseModel):
            return 1
        if id(item) not in sizes:
            sizes[id(item)] = limit + 1  # the size that it meets if it contains itself
            sizes[id(item)] = 1 + sum(size(member, depth + 1) for member in _members(item))
        return sizes[id(item)]

    if size(value, 0) > limit:
        raise InvalidInputError(f"{field} is larger than the limit of {limit >> 20} MiB, or contains itself.")


def _members(item: Iterable[object]) -> Iterable[object]:
    if isinstance(item, BaseModel):
        excluded = {name for name, field in type(item).model_fields.items() if field.exclude}
        return (member for name, member in (vars(item) | (item.model_extra or {})).items() if name not in excluded)
    return item.values() if isinstance(item, Mapping) else item
