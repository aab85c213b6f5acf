"""The fields of a caller's model, at any depth: how its JSON spells them, and which would not come back from it."""

from collections.abc import Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from memdb.errors import InvalidInputError
from memdb.records import added_fields


def no_such_field(model: type[BaseModel], name: object) -> InvalidInputError:
    return InvalidInputError(
        f"{model.__name__} has no field {name!r:.100}. Its fields are: {', '.join(model.model_fields)}."
    )


def spelt_path(model: type[BaseModel] | None, path: list[str]) -> list[str]:
    """A path of field names, as the JSON has it. From where it leaves the models, as into a dict, it stays as it is."""
    if model is None or not path:
        return path
    first, *rest = path
    if (field := model.model_fields.get(first)) is not None:
        return [field.serialization_alias or first, *spelt_path(_only_model(field.annotation), rest)]
    if model.model_config.get("extra") == "allow" or model.__pydantic_root_model__:
        return path
    raise no_such_field(model, first)


def _only_model(annotation: Any) -> type[BaseModel] | None:
    """The model that a field holds, if it can hold nothing else but None."""
    origin, members = get_origin(annotation), [member for member in get_args(annotation) if member is not NoneType]
    if origin is Annotated or (origin in (Union, UnionType) and len(members) == 1):
        return _only_model(members[0])
    return annotation if origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel) else None


def lost_fields(given: object, read: object) -> Iterator[str]:
    """The fields whose values are in `given`, but did not reach `read`, which was validated from its JSON."""
    if isinstance(given, BaseModel) and isinstance(read, BaseModel):
        model = type(given)
        yield from (f"{model.__name__}.{name}" for name in sorted(added_fields(model, type(read))))
        for name, field in model.model_fields.items():
            if name in read.model_fields_set:
                yield from lost_fields(getattr(given, name), getattr(read, name))
            elif not field.exclude and getattr(given, name) != getattr(read, name, getattr(given, name)):
                yield f"{model.__name__}.{name}"
    elif isinstance(given, Mapping) and isinstance(read, Mapping):
        for name in given.keys() & read.keys():
            yield from lost_fields(given[name], read[name])
    elif isinstance(given, list | tuple) and isinstance(read, list | tuple):
        for pair in zip(given, read, strict=False):
            yield from lost_fields(*pair)
