"""What the commands need to know of a record's fields."""

from __future__ import annotations

from types import UnionType
from typing import TYPE_CHECKING, Any, Union, get_args, get_origin

if TYPE_CHECKING:
    import memdb


def types_of(record: type[memdb.Record], name: str) -> set[Any]:
    """The types that a field allows, without their parameters."""
    annotation = record.model_fields[name].annotation
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    return {get_origin(option) or option for option in options}


def is_nested(record: type[memdb.Record], name: str) -> bool:
    """Whether one cell can hold the field only as JSON."""
    return any(type_ in (Any, dict, list) or hasattr(type_, "model_fields") for type_ in types_of(record, name))


def text_field(collection: memdb.Collection[Any]) -> str:
    """The searched field. Where there are two, the first is a title."""
    return collection.kind.searched[-1]
