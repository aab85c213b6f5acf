import functools
import math
import socket
import sys
import typing
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Literal, NamedTuple

import pytest
from pydantic import BaseModel, Field
from typing_extensions import Doc, TypedDict

from memdb import InvalidInputError, Skill


class Unit(Enum):
    CELSIUS = "C"
    FAHRENHEIT = "F"


class Place(BaseModel):
    city: str


def forecast(city: str, days: int = 3) -> "OnlyForTypeCheckers":  # noqa: F821
    """Forecast the weather.

    Covers two weeks at most.

    Args:
        city: Where to look.
        days: How far ahead.

    Returns:
        One line a day.
    """


def test_a_function_becomes_an_openai_tool():
    skill = Skill.from_function(forecast)
    assert skill.entrypoint == f"{__name__}:forecast"
    assert skill.as_tool() == {
        "type": "function",
        "function": {
            "name": "forecast",
            "description": "Forecast the weather.\n\nCovers two weeks at most.",
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Where to look."},
                    "days": {"type": "integer", "default": 3, "description": "How far ahead."},
                },
                "required": ["city"],
            },
        },
    }


@pytest.mark.parametrize(
    "docstring",
    [
        "Add.\n\n:param a: The first.",
        "Add.\n\nParameters\n----------\na : int\n    The first.",
        "Add.\n\nArgs:\n  a: The first.",
    ],
)
def test_each_docstring_style_describes_parameters(docstring):
    def add(a: int): ...

    add.__doc__ = "\n" + docstring
    skill = Skill.from_function(add)
    assert (skill.desc, skill.parameters["properties"]["a"]["description"]) == ("Add.", "The first.")


def test_rich_types_and_constraints_reach_the_schema():
    async def plan(
        place: "Place",
        unit: Unit,
        tags: list[str] | None,
        speed: Literal["fast", "slow"],
        stops: Annotated[int, Field(ge=1)],
        note: str = Field("", description="For the driver."),
    ): ...

    schema = Skill.from_function(plan).parameters
    assert schema["properties"] == {
        "place": {"$ref": "#/$defs/Place"},
        "unit": {"$ref": "#/$defs/Unit"},
        "tags": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]},
        "speed": {"enum": ["fast", "slow"], "type": "string"},
        "stops": {"minimum": 1, "type": "integer"},
        "note": {"default": "", "description": "For the driver.", "type": "string"},
    }
    assert schema["$defs"]["Unit"]["enum"] == ["C", "F"]


@pytest.mark.filterwarnings("error")
def test_any_parameter_name_and_default_can_be_stored(db):
    def odd(self, _id, /, schema: str, *args, model_config=object(), title: float = math.inf, **kwargs): ...  # noqa: B008

    skill = Skill.from_function(odd)
    assert skill.parameters == {
        "type": "object",
        "properties": {"_id": {}, "schema": {"type": "string"}, "model_config": {}, "title": {"type": "number"}},
        "required": ["_id", "schema"],
    }
    db.skills().add([skill])
    assert list(db.skills().get("odd").parameters["properties"]) == ["_id", "schema", "model_config", "title"]


def test_what_a_partial_binds_stays_out_of_the_schema():
    def send(connection: socket.socket, text: str, token: str):
        """Send a message."""

    skill = Skill.from_function(functools.partial(send, None, token="secret"))
    assert (skill.name, skill.desc, list(skill.parameters["properties"])) == ("send", "Send a message.", ["text"])


def test_callable_objects_methods_and_decorated_functions_are_read():
    class Translate:
        """Translate a text."""

        def __call__(self, text: str): ...

    for function, name in [(Translate(), "Translate"), (Translate().__call__, "__call__")]:
        skill = Skill.from_function(function)
        assert (skill.name, skill.parameters["required"]) == (name, ["text"])
    assert Skill.from_function(functools.cache(forecast)) == Skill.from_function(forecast)


@pytest.mark.parametrize("annotation", [socket.socket, "Undefined", "not a type"])
def test_a_type_without_a_schema_is_refused_by_name(annotation):
    def send(text: str, channel): ...

    send.__annotations__["channel"] = annotation
    with pytest.raises(InvalidInputError, match=r"Parameter 'channel' of .*send"):
        Skill.from_function(send)


def test_a_lambda_needs_a_name():
    with pytest.raises(InvalidInputError, match="name="):
        Skill.from_function(lambda x: x)
    skill = Skill.from_function(lambda x: x, name="echo", desc="Repeat it")
    assert (skill.name, skill.desc) == ("echo", "Repeat it")


def test_a_tool_needs_no_parameters_but_a_name_that_openai_takes():
    assert Skill(name="now", desc="").as_tool()["function"]["parameters"] == {"type": "object", "properties": {}}
    with pytest.raises(InvalidInputError, match="'write code' cannot be a tool"):
        Skill(name="write code", desc="").as_tool()


@pytest.mark.parametrize(
    "sections",
    [
        "Args:\n    a: The first.\n\n{later}",
        "Args:\n    a: The first.\n{later}\n\nReturns:\n    The sum.",
        "Args:\n    a: The first.\n\nReturns:\n    The sum.\n\n{later}",
        ":param a: The first.\n\n{later}",
        ":param a: The first.\n\n{later}\n\n:returns: The sum.",
        "Parameters\n----------\nb : int\n    The second.\n\na : int\n    The first.\n\n{later}",
        "Parameters\n----------\nb\n    The second.\na\n    The first.\n\n{later}\n\nReturns\n-------\nint\n    Sum.",
    ],
)
@pytest.mark.parametrize("later", ["Never use it for money.\n\nIt rounds:\n  badly.", "Notes\n-----\nIt rounds."])
def test_prose_after_a_section_is_kept(sections, later):
    def add(a: int, b: int): ...

    add.__doc__ = "\nAdd.\n\n" + sections.format(later=later)
    skill = Skill.from_function(add)
    assert (skill.desc, skill.parameters["properties"]["a"]["description"]) == (f"Add.\n\n{later}", "The first.")


def test_a_text_in_annotated_describes_its_parameter():
    def find(
        city: Annotated[str, "Where to look"],
        days: Annotated[int, Field(ge=1), Doc("How far ahead")] | None,
        unit: Annotated[Unit, "The scale"],
    ):
        """Find.

        Args:
            unit: Celsius in Europe.
        """

    descriptions = [part["description"] for part in Skill.from_function(find).parameters["properties"].values()]
    assert descriptions == ["Where to look", "How far ahead", "The scale\nCelsius in Europe."]


class Stop(NamedTuple):
    city: str
    nights: int


class Route(TypedDict):
    corners: list[tuple[float, float]]


def test_every_array_has_the_items_that_openai_requires():
    def plan(point: tuple[float, float], pair: tuple[str, int] | None, stop: Stop, route: Route): ...

    schema = Skill.from_function(plan).parameters
    assert schema["properties"]["point"]["items"] == {"type": "number"}
    assert schema["$defs"]["Route"]["properties"]["corners"]["items"]["items"] == {"type": "number"}
    for array in (schema["properties"]["pair"]["anyOf"][0], schema["$defs"]["Stop"]):
        assert [member["type"] for member in array["items"]["anyOf"]] == ["string", "integer"]


def test_typings_own_typed_dict_works_or_gets_the_true_remedy():
    class Options(typing.TypedDict):
        fast: bool

    def run(options: Options): ...

    if sys.version_info >= (3, 12):
        assert Skill.from_function(run).parameters["$defs"]["Options"]["required"] == ["fast"]
    else:
        with pytest.raises(InvalidInputError, match="TypedDict of typing_extensions"):
            Skill.from_function(run)


@dataclass
class Order:
    price: "Decimal"  # noqa: F821


class Invoice(BaseModel):
    price: "Decimal"  # noqa: F821


@pytest.mark.parametrize("annotation", ["Decimal", list["Decimal"], Order, Invoice])  # noqa: F821
def test_a_type_that_only_type_checkers_import_gets_the_true_remedy(annotation):
    def pay(amount: annotation): ...

    with pytest.raises(InvalidInputError, match=r"'amount'.*outside `if TYPE_CHECKING:`"):
        Skill.from_function(pay)
