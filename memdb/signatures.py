"""What a Python callable says about itself: its name, its docstring, and its parameters as JSON Schema."""

import functools
import inspect
import math
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

import docstring_parser
from pydantic import Field, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema

from memdb.errors import InvalidInputError


class _ToolSchema(GenerateJsonSchema):
    # A default that is not JSON, such as a sentinel, is left out; its parameter stays optional.
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012 (pydantic's declaration)

    def field_title_should_be_set(self, schema: object) -> bool:
        # A title would only repeat the parameter's name, at a cost in tokens.
        return False


def definition_of(function: Callable[..., object]) -> Any:
    """The function or class that has the name and docstring: a partial's function, a callable object's class."""
    while isinstance(function, functools.partial):
        function = function.func
    return function if hasattr(function, "__qualname__") else type(function)


def summary_of(definition: Any) -> str:
    """The docstring's prose, without its sections on arguments, results and errors."""
    text = definition.__doc__ or ""
    # Python writes these itself, for a dataclass or named tuple with its default values, and they describe no skill.
    if isinstance(definition, type) and (definition is SimpleNamespace or text.startswith(f"{definition.__name__}(")):
        return ""
    parsed = docstring_parser.parse(text)
    gap = "\n\n" if parsed.blank_after_short_description else "\n"
    return gap.join(filter(None, (parsed.short_description, parsed.long_description)))


def open_parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    """The named parameters that a caller may fill. What a partial has bound, perhaps a secret, is not among them."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"Cannot read a signature: {error}. Build the Skill from its fields.") from error
    if parameters and parameters[0].name in {"self", "cls"}:
        del parameters[0]
    bound = function.keywords if isinstance(function, functools.partial) else {}
    return [p for p in parameters if p.name not in bound and p.kind not in {p.VAR_POSITIONAL, p.VAR_KEYWORD}]


def parameters_schema(function: Callable[..., object]) -> dict[str, Any]:
    """The JSON Schema of an object that holds the function's arguments, described as in its docstring."""
    definition = definition_of(function)
    fields: dict[str, Any] = {}
    for position, parameter in enumerate(open_parameters(function)):
        default = ... if parameter.default is parameter.empty else parameter.default
        # Aliases, because pydantic reserves some names that a parameter may have, such as `_id` and `schema`.
        fields[f"field_{position}"] = Annotated[_type_of(parameter, definition), Field(alias=parameter.name)], default
    schema: dict[str, Any] = create_model("Arguments", **fields).model_json_schema(schema_generator=_ToolSchema)
    del schema["title"]
    descriptions = {part.arg_name: part.description for part in docstring_parser.parse(definition.__doc__ or "").params}
    for name, described in schema["properties"].items():
        if descriptions.get(name):
            described.setdefault("description", descriptions[name])
        if isinstance(described.get("default"), float) and not math.isfinite(described["default"]):
            del described["default"]
    return schema


def _type_of(parameter: inspect.Parameter, definition: Any) -> Any:
    """One parameter's type, resolved alone, so that a return type that exists only for type checkers does no harm."""
    if parameter.annotation is parameter.empty:
        return Any
    module = getattr(sys.modules.get(definition.__module__), "__dict__", {})
    names = getattr(inspect.unwrap(definition), "__globals__", module)
    holder = SimpleNamespace(__annotations__={"value": parameter.annotation})
    try:
        hint = get_type_hints(holder, names, include_extras=True)["value"]
        TypeAdapter(hint).json_schema(schema_generator=_ToolSchema)
    except (NameError, SyntaxError, TypeError, PydanticUserError, PydanticUndefinedAnnotation) as error:
        raise InvalidInputError(
            f"Parameter {parameter.name!r} of {definition.__qualname__} has the type "
            f"{inspect.formatannotation(parameter.annotation)}, which has no JSON Schema. Give it a type that "
            "pydantic knows and that is defined at module level, or bind it with functools.partial."
        ) from error
    return hint
