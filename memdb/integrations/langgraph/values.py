"""An item's value: the text by which it is searched, and LangGraph's filters on it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any
from uuid import UUID

from langgraph.store.base import get_text_at_path

from memdb import InvalidInputError, Where
from memdb.settings import MAX_NESTING

_JOINING = ("$and", "$or", "$not")


def searched_text(value: Mapping[str, Any], fields: Sequence[str]) -> str:
    """What LangGraph's paths pick from the value, a line each."""
    plain = json.loads(json.dumps(dict(value), default=_as_stored))
    return "\n".join(line for field in fields for text in get_text_at_path(plain, field) for line in _unpacked(text))


def _as_stored(item: object) -> str:
    """Metadata takes times, dates and UUIDs, but LangGraph's paths cannot spell a dict or list that holds one."""
    if not isinstance(item, date | UUID):
        raise TypeError(f"it holds an object of type {type(item).__name__}")
    return item.isoformat() if isinstance(item, date) else str(item)


def _unpacked(text: str) -> list[str]:
    """LangGraph spells a dict or a list as JSON, in which an escaped line break would spoil the word after it."""
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return list(_lines(json.loads(text), ""))
    return [text]


def _lines(value: object, label: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _lines(member, f"{name}: ")
    elif isinstance(value, list):
        for member in value:
            yield from _lines(member, label)
    elif value is not None:
        yield f"{label}{value}"


def conditions(filter: Mapping[str, Any], path: str = 'metadata["value"]', depth: int = 0) -> Iterator[Where]:
    """memdb's filters that must all hold. As in `InMemoryStore`, a nested dict names some fields of a larger one."""
    if not isinstance(filter, Mapping) or depth > MAX_NESTING:
        raise InvalidInputError(f'filter must be a dict of at most {MAX_NESTING} levels, such as {{"kind": "food"}}.')
    for name, wanted in filter.items():
        field = f"{path}[{json.dumps(name, ensure_ascii=False)}]"
        if name == "$not":
            yield {name: {"$and": list(conditions(wanted, path, depth + 1))}}
        elif name in ("$and", "$or"):
            if not isinstance(wanted, list | tuple):
                raise InvalidInputError(f"{name} takes a list of filters, not {type(wanted).__name__}.")
            yield {name: [{"$and": list(conditions(each, path, depth + 1))} for each in wanted]}
        elif not isinstance(wanted, Mapping):
            yield _condition(field, "$eq", wanted)
        elif any(str(operator).startswith("$") and operator not in _JOINING for operator in wanted):
            yield from (_condition(field, operator, operand) for operator, operand in wanted.items())
        else:
            yield {field: {"$exists": True}}
            yield from conditions(wanted, field, depth + 1)


def _condition(field: str, operator: str, operand: object) -> Where:
    if not str(operator).startswith("$"):
        raise InvalidInputError(f"filter has the field {operator!r:.60} beside an operator. Join the two with $and.")
    if operand is None and operator in ("$eq", "$ne"):
        # To LangGraph, a missing field is None.
        is_none = {"$or": [{field: None}, {field: {"$exists": False}}]}
        return is_none if operator == "$eq" else {"$not": is_none}
    return {field: {operator: operand}}
