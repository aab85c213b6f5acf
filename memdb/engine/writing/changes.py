"""What `update` does to one record."""

from collections.abc import Mapping
from typing import Any

from memdb.engine.filters import metadata_path
from memdb.engine.kind import Entry, Kind, named_problems
from memdb.errors import InvalidInputError
from memdb.records import R


def changed_entry(kind: Kind[R], record: R, changes: Mapping[str, Any]) -> Entry:
    """The record with the changes made, checked as `add` would check it."""
    fields = dict(vars(record))
    with named_problems():
        for name, value in changes.items():
            if name.startswith("metadata."):
                fields["metadata"] = _with_value(fields["metadata"], metadata_path(name), value, name)
            else:
                kind.assign(fields, name, value)
    return kind.to_entry(kind.validated(fields))


def _with_value(container: object, path: list[str], value: object, name: str) -> dict[str, Any]:
    if not isinstance(container, dict):
        raise InvalidInputError(f"Cannot set {name}: a value on its path is not a dict. Set that value whole.")
    first, *rest = path
    return {**container, first: _with_value(container.get(first, {}), rest, value, name) if rest else value}
