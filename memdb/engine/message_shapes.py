"""The one reader of messages. It knows each library's shape by its fields, and imports none of them."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, ClassVar, Protocol

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from memdb.engine.kind import named_problems
from memdb.engine.message_parts import texts_in
from memdb.engine.writing.validating import each_item
from memdb.errors import InvalidInputError
from memdb.records import Message, Record


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


# A `Message`, a text, a pair of role and content, or a library's message as a dict or as its own object.
MessageItem = Message | str | tuple[str, Any] | Mapping[str, Any] | BaseModel | _Dataclass

TOOL_ROLES = ("tool", "function")
_ROLES = {role: role for role in ("user", "assistant", "system", "developer", *TOOL_ROLES)} | {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "chatbot": "assistant",
}
# A dict of any shape may have these of a message's fields too.
_OWN = Message.model_fields.keys() - {"role", "text", "payload"}
_CONTENT = ("content", "parts", "blocks", "refusal")
# A message that has one of these needs no content.
_INSTEAD_OF_CONTENT = {"tool_calls", "function_call", "audio"}
# The items of OpenAI's Responses API that are not messages.
_RESPONSES_TYPE = re.compile(
    r"\w+_(?:call|output)|mcp_\w+|(?:reasoning|compaction)\w*|item_reference|program|additional_tools"
    "|configuration_update|current_time_reminder"
)
# Open models write their reasoning into the reply, before the answer.
_THOUGHTS = re.compile(r"\s*<(think|thinking|thought)>.*?(?:</\1>\s*|\Z)", re.DOTALL)
_TIME = TypeAdapter(datetime)
_UNKNOWN = (
    'This is no shape of message that memdb knows. A dict needs "role" and "content", as in OpenAI\'s chat format, '
    'or "text" and other fields of a Message.'
)


def each_message(items: object) -> Iterable[object]:
    """`items` is one message, or any iterable of them."""
    return [items] if isinstance(items, tuple) and _is_pair(items) else each_item(items)


def message_of(item: object) -> object:
    """An item of any other type passes through, for the kind to refuse."""
    if isinstance(item, str):
        return Message(text=item)
    if isinstance(item, Message):
        return item if (role := role_of(item.role)) == item.role else item.model_copy(update={"role": role})
    if isinstance(item, tuple | list) and _is_pair(item):
        item = {"role": item[0], "content": item[1]}
    if not isinstance(item := _as_json(item), Mapping):
        return item
    if "text" in item and "content" not in item:
        fields = {name: value for name, value in item.items() if name != "timestamp"}
    else:
        fields = _fields(item)
    if "role" in fields:
        fields["role"] = role_of(fields["role"])
    if fields.get("created_at") is None and (timestamp := _timestamp(item)) is not None:
        fields["created_at"] = time_of(timestamp)
    with named_problems():
        return Message.model_validate(fields)


def role_of(role: Any) -> Any:
    """The usual name of a role that libraries have several names for. Any other stays as it is."""
    return _ROLES.get(role.strip().lower(), role) if isinstance(role, str) else role


def time_of(timestamp: object) -> datetime:
    """ISO 8601, or Unix seconds or milliseconds. As in Python, a time without a zone is this machine's."""
    try:
        time = _TIME.validate_python(timestamp)
        return time if time.tzinfo else time.astimezone()
    except (ValueError, OverflowError, OSError):
        raise InvalidInputError("timestamp must be Unix seconds or a time such as 2026-01-31T09:30:00Z.") from None


def _is_pair(item: tuple[Any, ...] | list[Any]) -> bool:
    return len(item) == 2 and isinstance(item[0], str) and role_of(item[0]) in _ROLES


def _as_json(item: object) -> object:
    """A library's object as a dict. Anything else is returned as it is."""
    if isinstance(item, BaseModel) and not isinstance(item, Record):
        item = item.model_dump(exclude_none=True)
    elif isinstance(item, type) or not dataclasses.is_dataclass(item):
        return item
    try:
        return to_jsonable_python(item, bytes_mode="base64", serialize_unknown=True)
    except ValueError as error:
        raise InvalidInputError(f"The message cannot be written as JSON: {error}") from error


def _fields(item: Mapping[str, Any]) -> dict[str, Any]:
    own = {name: value for name, value in item.items() if name in _OWN and value is not None}
    # A dict may hold objects, as {"role": "assistant", "content": response.content} does.
    given = {
        name: [_as_json(each) for each in value] if isinstance(value, list) else _as_json(value)
        for name, value in item.items()
        if name not in own
    }
    message = _unwrapped(given)
    role, content = _role_and_content(message)
    said, results, instructions = texts_in(content, from_tool=role in TOOL_ROLES)
    # Anthropic, Gemini and Pydantic AI send a tool's result, or the system prompt, in the user's turn.
    if role == "user" and not any(said):
        role = "tool" if results else "system" if instructions and not said else role
    text = "\n".join(filter(None, instructions if role == "system" and instructions else [*results, *said]))
    if role == "assistant" and (thoughts := _THOUGHTS.match(text)):
        text = text[thoughts.end() :]
    fields = {"role": role, "text": text}
    # A tool's name is not a speaker's.
    if role not in TOOL_ROLES and not _is_responses_item(message):
        fields["speaker"] = message.get("name")
    if given.keys() != {"role", "content"} or given["content"] != text:
        fields["payload"] = given
    return fields | own


def _unwrapped(item: Mapping[str, Any]) -> Mapping[str, Any]:
    """The message inside a row of Claude Code, a serialised message of LangChain, or an event of Google's ADK."""
    if "role" not in item:
        for name in ("message", "data", "kwargs", "content"):
            if isinstance(inner := item.get(name), Mapping) and not inner.keys().isdisjoint(_CONTENT):
                return item if _is_responses_item(item) else {"type": item.get("type"), **inner}
    return item


def _is_responses_item(message: Mapping[str, Any]) -> bool:
    return isinstance(type_ := message.get("type"), str) and bool(_RESPONSES_TYPE.fullmatch(type_))


def _role_and_content(message: Mapping[str, Any]) -> tuple[Any, object]:
    role, type_ = role_of(message.get("role")), message.get("type")
    content = next((message[name] for name in _CONTENT if message.get(name) is not None), None)
    if content is None and isinstance(audio := message.get("audio"), Mapping):
        content = audio.get("transcript")
    if not content and isinstance(text := message.get("text"), str):
        content = text
    if _is_responses_item(message):
        if str(type_).endswith("_output") or message.get("output") is not None:
            return "tool", message.get("output")
        return role or "assistant", None if type_ == "reasoning" else content
    if role is None and isinstance(type_, str):
        # LangChain has the role as the type, such as "human", or "AIMessageChunk" for a streamed reply.
        role = "assistant" if type_ == "message" else _ROLES.get(type_.removesuffix("MessageChunk").lower())
    elif role is None and "parts" in message:
        # Pydantic AI has a `kind`. Gemini takes content without a role to be the user's.
        role = "assistant" if message.get("kind") == "response" else "user"
    if role is None or message.keys().isdisjoint({*_CONTENT, *_INSTEAD_OF_CONTENT}):
        raise InvalidInputError(_UNKNOWN)
    return role, content


def _timestamp(item: Mapping[str, Any]) -> object:
    """Pydantic AI may date only the parts of a request."""
    parts = item.get("parts")
    dated = [item, *(parts if isinstance(parts, list) else [])]
    return next((one["timestamp"] for one in dated if isinstance(one, Mapping) and one.get("timestamp")), None)
