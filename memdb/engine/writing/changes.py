"""What `update` may be asked to do, and what that does to one record."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from memdb.engine import values
from memdb.engine.filters.paths import is_metadata_path, metadata_path
from memdb.engine.kind import NUMBER, Entry, Kind, named_problems
from memdb.errors import InvalidInputError
from memdb.records import R
from memdb.settings import MAX_TEXT_BYTES

# Other keys that start with a dollar, such as JSON Schema's $ref, are ordinary data.
_UPDATE_OPERATOR = re.compile(
    r"\$(inc|incr|increment|dec|decrement|add|subtract|mul|multiply|divide|min|max|bit|set|setOnInsert|unset|rename"
    r"|currentDate|push|append|each|pull|pullAll|pop|addToSet|concat)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Changes:
    """The values to set, and the amounts to add after that, each by the name of a field or a metadata path."""

    set: Mapping[str, Any]
    increment: Mapping[str, float]

    @property
    def fields(self) -> frozenset[str]:
        return frozenset("metadata" if is_metadata_path(name) else name for name in (*self.set, *self.increment))


def checked_changes(kind: Kind[Any], set: Mapping[str, Any] | None, increment: Mapping[str, float] | None) -> Changes:
    if not isinstance(set, Mapping | None) or not isinstance(increment, Mapping | None) or not (set or increment):
        raise InvalidInputError(
            'set must be a dict of at least one field, such as {"metadata.seen": True}, '
            'or increment one of amounts, such as {"metadata.n": 1}.'
        )
    set, increment = set or {}, increment or {}
    numeric = [name for name in kind.settable if name in kind.fields and kind.fields[name].type == NUMBER]
    assigned = {_place(kind, name, "set", kind.settable) for name in set}
    for name in increment:
        if _place(kind, name, "increment", numeric) in assigned:
            raise InvalidInputError(f"{name} is in both set and increment. Leave it out of one.")
    for name, value in set.items():
        if isinstance(value, dict | list | tuple) and name != "score":
            # Cleaning refuses a value that is too large or too deep to search.
            _refuse_operators(name, values.clean_json(value, name, MAX_TEXT_BYTES))
    amounts = {name: values.clean_number(amount, f"The increment of {name}") for name, amount in increment.items()}
    return Changes(set, amounts)


def _refuse_operators(name: str, value: object) -> None:
    if isinstance(value, dict) and (operator := next(filter(_UPDATE_OPERATOR.fullmatch, value), None)):
        raise InvalidInputError(
            f"The value for {name} holds {operator}, but set has no operators. To add to a number, pass increment=. "
            "Otherwise give the new value itself. To store such a key as data, add the record again."
        )
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _refuse_operators(name, member)


def _place(kind: Kind[Any], name: str, verb: str, allowed: list[str]) -> tuple[str, ...]:
    if is_metadata_path(name):
        return ("metadata", *metadata_path(name))
    if name in allowed:
        return (name,)
    if name in ("key", kind.key, *kind.searched):
        why = "is the key or searched text: add the record again to change it"
    elif _UPDATE_OPERATOR.fullmatch(str(name)):
        why = "is unknown: give fields directly, in set= or increment="
    else:
        why = "is not a number" if name in kind.settable else "is unknown"
    known = ", ".join([*allowed, "metadata.PATH"])
    raise InvalidInputError(f"Field {name!r} {why}. An update of {kind.name} may {verb}: {known}.")


def changed_entry(kind: Kind[R], record: R, changes: Changes) -> Entry:
    """The record with the changes made, checked as `add` would check it."""
    if changes.set:
        record = _assigned(kind, record, changes.set)
    for name, amount in changes.increment.items():
        stored, label = _stored(kind, record, name), f"To be incremented, {name} of {kind.key_of(record)!r}"
        record = _assigned(kind, record, {name: amount + (0 if stored is None else values.clean_number(stored, label))})
    return kind.to_entry(record)


def _assigned(kind: Kind[R], record: R, assignments: Mapping[str, Any]) -> R:
    fields = dict(vars(record))
    with named_problems():
        for name, value in assignments.items():
            if is_metadata_path(name):
                fields["metadata"] = _with_value(fields["metadata"], metadata_path(name), value, name)
            else:
                kind.assign(fields, name, value)
    return kind.validated(fields)


def _stored(kind: Kind[R], record: R, name: str) -> object:
    if not is_metadata_path(name):
        return (vars(record) | kind.columns_of(record)).get(name)
    value: object = vars(record)["metadata"]
    for step in metadata_path(name):
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _with_value(container: object, path: list[str], value: object, name: str) -> dict[str, Any]:
    if not isinstance(container, dict):
        raise InvalidInputError(f"Cannot set {name}: a value on its path is not a dict. Set that value whole.")
    first, *rest = path
    return {**container, first: _with_value(container.get(first, {}), rest, value, name) if rest else value}
