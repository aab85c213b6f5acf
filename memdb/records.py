"""What memdb stores and returns, as plain pydantic models."""

import copy
import re
import time
from collections.abc import Callable, Mapping
from enum import Enum, StrEnum
from typing import Any, Generic, Self, TypeVar
from uuid import UUID, uuid4

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from memdb import signatures
from memdb.errors import InvalidInputError
from memdb.secret_defaults import without_secret_defaults

MAX_SCORE = 10
DEFAULT_SIMILARITY_TOP_K = 2


def added_fields(subclass: type[BaseModel], model: type[BaseModel]) -> set[str]:
    """The fields that are the subclass's own."""
    return set(subclass.model_fields) - set(model.model_fields)


class _Model(BaseModel):
    # A misspelt field is refused, because dropping it would lose data unnoticed.
    model_config = ConfigDict(extra="forbid")


class Record(_Model):
    """What every stored record has. Equality ignores `created_at` and `updated_at`, which the store fills in."""

    metadata: dict[str, Any] = Field(default_factory=dict)
    created_at: AwareDatetime | None = None
    # A dump leaves out `updated_at`, which only the store sets, and an `expires_at` of None.
    updated_at: AwareDatetime | None = Field(default=None, exclude=True)
    expires_at: AwareDatetime | None = None

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        ignored = {"created_at": None, "updated_at": None}
        return vars(self) | ignored == vars(other) | ignored

    @model_serializer(mode="wrap")
    def _without_unused_expiry(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # A return annotation would replace the record's JSON Schema.
        fields = dump(self)
        if self.expires_at is None:
            fields.pop("expires_at", None)
        return fields


class Text(Record):
    """Any text under a key, which is generated if it is left out."""

    key: str = Field(default_factory=lambda: str(uuid4()))
    text: str


class QueryType(StrEnum):
    EXACT = "exact"
    SEMANTIC = "semantic"


class ExperienceType(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    INSIGHT = "insight"


class EntryType(Enum):
    AUTOMATIC = "Automatic"
    MANUAL = "Manual"

    def __eq__(self, other: object) -> bool:
        # Equal to MetaGPT's enum of this name too, since a program may hold records of both libraries.
        return isinstance(other, Enum) and (type(other).__name__, other.value) == ("EntryType", self.value)

    __hash__ = Enum.__hash__


class Score(_Model):
    """A judgement of an answer, by convention from 1 to `MAX_SCORE`."""

    val: int = 1
    reason: str = ""


class Metric(_Model):
    """What an answer cost, in milliseconds and US dollars, and how good it was."""

    time_cost: float = 0.0
    money_cost: float = 0.0
    score: Score | None = None


class Trajectory(_Model):
    """How an answer was reached."""

    plan: str = ""
    action: str = ""
    observation: str = ""
    reward: int = 0


class Experience(Record):
    """A remembered request and its answer. The key is `str(uuid)`, and only `req` is searched."""

    req: str
    resp: str
    metric: Metric | None = None
    exp_type: ExperienceType = ExperienceType.SUCCESS
    entry_type: EntryType = EntryType.AUTOMATIC
    tag: str = ""
    traj: Trajectory | None = None
    timestamp: float | None = Field(default_factory=time.time)
    uuid: UUID | None = Field(default_factory=uuid4)

    def rag_key(self) -> str:
        """The text that is indexed and embedded."""
        return self.req


class Skill(Record):
    """Something that an agent can do. `parameters` is a JSON Schema; memdb never imports or runs `entrypoint`."""

    name: str
    desc: str
    parameters: dict[str, Any] | None = None
    entrypoint: str | None = None

    def model_post_init(self, context: Any, /) -> None:
        # Every skill passes here: one that is built, one that is about to be stored, and one that is read.
        vars(self)["parameters"] = without_secret_defaults(self.parameters)

    @classmethod
    def from_function(cls, fn: Callable[..., object], *, name: str | None = None, desc: str | None = None) -> Self:
        """The skill that a function's name, docstring and signature describe. The function is not called."""
        if not callable(fn):
            raise InvalidInputError(f"from_function needs a function, not {type(fn).__name__}.")
        definition = signatures.definition_of(fn)
        if name is None and definition.__name__ == "<lambda>":
            raise InvalidInputError("A lambda has no name. Pass name= to Skill.from_function.")
        return cls(
            name=definition.__name__ if name is None else name,
            desc=signatures.summary_of(definition) if desc is None else desc,
            parameters=signatures.parameters_schema(fn),
            entrypoint=f"{definition.__module__}:{definition.__qualname__}",
        )

    @classmethod
    def from_mcp(cls, tool: Any) -> Self:
        """The skill for an MCP tool: the SDK's `Tool`, or its JSON as a dict. Other fields go in `metadata["mcp"]`."""
        if isinstance(tool, BaseModel):
            tool = tool.model_dump(mode="json", by_alias=True, exclude_none=True)
        given = tool if isinstance(tool, Mapping) else getattr(tool, "__dict__", {})
        fields = {name: value for name, value in given.items() if value is not None}
        name, schema = fields.pop("name", None), fields.pop("inputSchema", None)
        # An empty description stays among the other fields, so that as_mcp can tell it from a missing one.
        desc = fields.pop("description") if fields.get("description") else ""
        if not (isinstance(name, str) and isinstance(desc, str) and isinstance(schema, dict)):
            raise InvalidInputError(
                "An MCP tool needs a name, an inputSchema that is a dict and, if it has a description, one that is "
                "text. Pass one item of the `tools` that list_tools() returns."
            )
        metadata = {"mcp": copy.deepcopy(fields)} if fields else {}
        return cls(name=name, desc=desc, parameters=copy.deepcopy(schema), metadata=metadata)

    def as_mcp(self) -> dict[str, Any]:
        """The JSON of an MCP tool, which the SDK's `Tool.model_validate` takes."""
        others = self.metadata.get("mcp")
        tool = {
            **(others if isinstance(others, dict) else {}),
            "name": self.name,
            **({"description": self.desc} if self.desc else {}),
            "inputSchema": self.parameters or {"type": "object", "properties": {}},
        }
        return copy.deepcopy(tool)

    def as_tool(self) -> dict[str, Any]:
        """The definition for `tools` in OpenAI's chat completions."""
        # The name is refused, not changed: the model calls a tool by that name, which would then match no skill.
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise InvalidInputError(
                f"Skill {self.name!r} cannot be a tool: OpenAI takes names of 1 to 64 ASCII letters, digits, "
                "underscores and hyphens. Rename the skill."
            )
        parameters = copy.deepcopy(self.parameters) or {"type": "object", "properties": {}}
        return {"type": "function", "function": {"name": self.name, "description": self.desc, "parameters": parameters}}


class Node(Record):
    """A state in a search space. It is claimed in order of `priority`, or of `value` if it has none."""

    key: str
    instruction: str = ""
    content: str = ""
    example: Any = None
    expected_type: str = "str"
    value: float = 0.0
    visits: int = 0
    status: str = "open"
    priority: float | None = None


class Passage(Record):
    """A piece of a document."""

    key: str
    text: str
    source: str
    page: int | None = None
    heading: str = ""


class Message(Record):
    """One turn of a conversation. `payload` is any JSON, such as a tool call; it is kept as given, and not searched."""

    text: str
    role: str = "user"
    speaker: str | None = None
    session: str = "default"
    key: str = Field(default_factory=lambda: str(uuid4()))
    payload: Any = None


class Fact(Record):
    """Something that is true from `created_at` on. `sources` has the keys of the messages that it came from."""

    key: str = Field(default_factory=lambda: str(uuid4()))
    text: str
    topic: str | None = None
    sources: list[str] = Field(default_factory=list)
    # Whether it is recalled whatever the query.
    pinned: bool = False
    # The names of the people, places and things that it is about.
    entities: list[str] = Field(default_factory=list)
    # Set only in a topic's history.
    replaced_at: AwareDatetime | None = None


# A `Record`, or a model of the caller's own.
R = TypeVar("R", bound=BaseModel)


class Hit(_Model, Generic[R]):
    """A search result. A higher `score` is better in every mode; a part that was not computed is `None`."""

    item: R
    score: float
    keyword_score: float | None = None
    vector_score: float | None = None
    # The parts of the score, by name. They add up to it.
    signals: dict[str, float] = Field(default_factory=dict)
    # The piece of the searched text that matches best. Of a short text, it is the whole.
    excerpt: str = ""


class Page(_Model, Generic[R]):
    """Some of a collection's records. `after` leads to the next page, and is `None` on the last."""

    items: list[R]
    after: str | None


class Usage(_Model):
    """A record's feedback. `utility` is (helped + 1) / (helped + failed + 2), and `queries` are oldest first."""

    helped: int
    failed: int
    utility: float
    queries: list[str]


class CollectionInfo(_Model):
    """One line of `Database.collections()`. `dimensions` is `None` for a keyword-only collection."""

    kind: str
    name: str
    count: int
    language: str
    embedder: str | None
    dimensions: int | None
