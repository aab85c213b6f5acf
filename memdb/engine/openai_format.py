"""Making a `Message` of a text, a dict of its fields, or a message in OpenAI's formats, for `add` and `extract`."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from memdb.engine import values
from memdb.engine.kind import named_problems
from memdb.errors import InvalidInputError
from memdb.records import Message, Record

# A `Message`, a text, or a message in OpenAI's format: a dict, or one of the SDK's objects.
MessageItem = Message | str | Mapping[str, Any] | BaseModel

# A dict in OpenAI's format may have these of a message's fields too.
_OWN = Message.model_fields.keys() - {"role", "text", "payload"}
# One with none of these says nothing, and most likely has a misspelt name.
_SUBSTANCE = {"content", "tool_calls", "function_call", "refusal", "audio", "type"}


def message_of(item: object) -> object:
    """An item of any other type passes through, for the kind to refuse."""
    if isinstance(item, str):
        return Message(text=item)
    if isinstance(item, BaseModel) and not isinstance(item, Record):
        item = item.model_dump(mode="json", exclude_none=True)
    if not isinstance(item, Mapping):
        return item
    with named_problems():
        return Message.model_validate(dict(item) if "text" in item and "content" not in item else _fields(item))


def _fields(item: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in item.items() if name not in _OWN}
    role, content, type_ = given.get("role"), given.get("content"), given.get("type")
    if role is None and isinstance(type_, str):
        # The Responses API gives its calls and their outputs a type, and no role.
        role, content = ("tool", given.get("output")) if type_.endswith("_output") else ("assistant", content)
        content = content if isinstance(content, str | list) else None
    if role is None or not given.keys() & _SUBSTANCE:
        raise InvalidInputError(
            'A dict needs "role" and "content", as in OpenAI\'s chat format, or "text" and other fields of a Message.'
        )
    fields = {"role": role, "text": _text(given.get("refusal") if content is None else content)}
    # A tool's name is not a speaker's.
    if role not in ("tool", "function") and type_ in (None, "message"):
        fields["speaker"] = given.get("name")
    if given != {"role": role, "content": fields["text"]}:
        fields["payload"] = given
    return fields | {name: value for name, value in item.items() if name in _OWN}


def _text(content: object) -> str:
    """The parts that are text, a line each."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list) or not all(isinstance(part, str | Mapping) for part in content):
        raise values.wrong_type("content", "text, None or a list of parts", content)
    texts = (part if isinstance(part, str) else part.get("text") or part.get("refusal") for part in content)
    return "\n".join(values.clean_text(text, "The text of a part") for text in texts if text)
