"""What a Python callable says about itself: its name, its docstring, and its parameters as JSON Schema."""

import functools
import inspect
import math
import re
import sys
from collections.abc import Callable
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import docstring_parser
from pydantic import Field, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema

from memdb.errors import InvalidInputError

_SECTION_TITLE = (
    r"(Other )?(Arguments|Args|Parameters|Params)|Attributes?|Receives?|Returns?|Yields?|Raises?|Warns?|"
    r"Exceptions|Except|Examples?"
)
# The first line of a section that is not prose, in Google's style, NumPy's, and reST's or Epydoc's.
_SECTION_START = re.compile(rf"^({_SECTION_TITLE})(:[ \t]*$|[ \t]*\n-{{3,}})|^[:@]\w[^:\n]*:(?!`)", re.MULTILINE)
# Where a line with no indent follows a blank or indented one.
_BLOCK_BREAK = re.compile(r"^([ \t].*|)\n(?=\S)", re.MULTILINE)
# In NumPy's style, an entry has no indent: "name : type", or names above an indented description.
_NUMPY_ENTRY = re.compile(r"[\w*, ]+ :|\S+$|.*\n[ \t]+\S|>>>", re.MULTILINE)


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
    parsed, later_prose = _read_docstring(text)
    gap = "\n\n" if parsed.blank_after_short_description else "\n"
    opening = gap.join(filter(None, (parsed.short_description, parsed.long_description)))
    return "\n\n".join(filter(None, (opening, later_prose)))


def _read_docstring(text: str) -> tuple[docstring_parser.Docstring, str]:
    """The parsed docstring, and the prose after its first section, which the parser would drop or misplace."""
    text = inspect.cleandoc(text)
    starts = [0, *(match.end() for match in _BLOCK_BREAK.finditer(text))]
    parsable, prose = "", ""
    section, in_prose = None, False
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        block = text[start:end]
        if opened := _SECTION_START.search(block):
            section, in_prose = opened[0], False
        elif section is not None and not in_prose:
            is_numpy_entry = section.endswith("-") and _NUMPY_ENTRY.match(block) and "\n---" not in block
            in_prose = not is_numpy_entry and not block.startswith(">>>")
        if in_prose:
            prose += block
        else:
            parsable += block
    # The line break keeps the parser from removing the indent of the second line onwards once more.
    return docstring_parser.parse("\n" + parsable), prose.strip()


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
    notes: dict[str, list[str]] = {}
    for position, parameter in enumerate(open_parameters(function)):
        default = ... if parameter.default is parameter.empty else parameter.default
        hint = _type_of(parameter, definition)
        notes[parameter.name] = _notes_in(hint)
        # Aliases, because pydantic reserves some names that a parameter may have, such as `_id` and `schema`.
        fields[f"field_{position}"] = Annotated[hint, Field(alias=parameter.name)], default
    schema: dict[str, Any] = create_model("Arguments", **fields).model_json_schema(schema_generator=_ToolSchema)
    del schema["title"]
    _give_tuples_items(schema)
    documented = {part.arg_name: part.description for part in _read_docstring(definition.__doc__ or "")[0].params}
    for name, described in schema["properties"].items():
        if texts := dict.fromkeys(filter(None, [*notes.get(name, []), documented.get(name)])):
            described.setdefault("description", "\n".join(texts))
        if isinstance(described.get("default"), float) and not math.isfinite(described["default"]):
            del described["default"]
    return schema


def _notes_in(hint: Any) -> list[str]:
    """The texts in `Annotated[str, "text"]` or `Annotated[str, Doc("text")]`, also where the type is optional."""
    if get_origin(hint) is Annotated:
        inner, *extras = get_args(hint)
        texts = [getattr(extra, "documentation", extra) for extra in extras]
        return _notes_in(inner) + [text for text in texts if isinstance(text, str)]
    if get_origin(hint) in {Union, UnionType}:
        return [text for member in get_args(hint) for text in _notes_in(member)]
    return []


def _give_tuples_items(schema: object) -> None:
    """Pydantic describes a tuple by `prefixItems` alone, and OpenAI refuses an array that has no `items`."""
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        _give_tuples_items(part)
    if isinstance(schema, dict) and schema.get("type") == "array" and "maxItems" in schema:
        members = schema.get("prefixItems", [{}])
        distinct = [member for position, member in enumerate(members) if member not in members[:position]]
        schema.setdefault("items", dict(distinct[0]) if len(distinct) == 1 else {"anyOf": distinct})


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
            f"{inspect.formatannotation(parameter.annotation)}, which has no JSON Schema. {_remedy(error)}"
        ) from error
    return hint


def _remedy(error: Exception) -> str:
    code = getattr(error, "code", None)
    if code == "typed-dict-version":
        return "Before Python 3.12, pydantic reads only the TypedDict of typing_extensions: import it from there."
    if isinstance(error, NameError) or code == "class-not-fully-defined":
        name = repr(error.name) if isinstance(error, NameError) else "A type that it uses"
        return (
            f"{name} is not defined when the program runs. Import or define it at module level, "
            "outside `if TYPE_CHECKING:`, or bind the parameter with functools.partial."
        )
    return "Give it a type that pydantic knows, or bind it with functools.partial."
