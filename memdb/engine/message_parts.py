"""The text in a message's content, whichever library spelt its parts."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from memdb.engine import values
from memdb.errors import InvalidInputError
from memdb.settings import MAX_TEXT_BYTES

# The field that says what a part is: in most libraries, in Pydantic AI (two), and in LlamaIndex.
_TYPE_FIELDS = ("type", "part_kind", "kind", "block_type")
# Gemini's and Bedrock's parts have no type, and are known by a field, which may be in camel case.
_KNOWN_BY_FIELD = {
    *("text", "refusal", "functioncall", "functionresponse", "executablecode", "codeexecutionresult", "inlinedata"),
    *("filedata", "thoughtsignature", "tooluse", "toolresult", "reasoningcontent", "image", "document", "cachepoint"),
    *("toolcall", "toolresponse", "video"),
}
_RESULTS = {"toolresult", "mcptoolresult", "toolreturn", "retryprompt", "functionresponse", "codeexecutionresult"}
_THINKING = re.compile("thinking|reasoning")
_MEDIA = re.compile("(?:input|output|computer)?(?:image|audio|video|file|document|screenshot|binary)(?:url)?")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')


class Texts(NamedTuple):
    """What a message holds, by whose words they are."""

    said: list[str]
    results: list[str]
    instructions: list[str]


def texts_in(content: object, *, from_tool: bool = False) -> Texts:
    """Thinking, calls and media have no text."""
    found = Texts([], [], [])
    if not from_tool and not isinstance(content, str | list | tuple | None):
        raise values.wrong_type("content", "text, None or a list of parts", content)
    for part in _listed(content):
        type_, fields = _typed(part)
        if type_ in _RESULTS:
            output = next((fields[name] for name in ("content", "response", "output", "result") if name in fields), "")
            found.results.append("\n".join(filter(None, map(_output_text, _listed(output)))))
        elif from_tool:
            found.results.append(_output_text(part))
        elif type_ == "systemprompt":
            found.instructions.append(_part_text(part))
        elif type_ == "userprompt":
            found.said.extend(map(_part_text, _listed(fields.get("content"))))
        else:
            found.said.append(_part_text(part))
    return found


def _listed(content: object) -> list[object]:
    return list(content) if isinstance(content, list | tuple) else [] if content is None else [content]


def _typed(part: object) -> tuple[str | None, Mapping[str, Any]]:
    """A part's type, in lower case and without separators, and its fields."""
    if not isinstance(part, Mapping):
        return None, {}
    for name in _TYPE_FIELDS:
        if isinstance(type_ := part.get(name), str):
            return _bare(type_), part
    for name, value in part.items():
        if value is not None and (type_ := _bare(str(name))) in _KNOWN_BY_FIELD:
            return type_, value if type_ in _RESULTS and isinstance(value, Mapping) else part
    return None, part


def _bare(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()


def _part_text(part: object) -> str:
    if isinstance(part, str):
        return part
    if not isinstance(part, Mapping):
        raise values.wrong_type("Each part of content", "text or a dict", part)
    type_, _ = _typed(part)
    if type_ is None and any(part.values()):
        raise InvalidInputError('A part of content is of no shape that memdb knows. It needs a "type" or a "text".')
    if part.get("thought") or _THINKING.search(type_ or ""):
        return ""
    text = part.get("text") or part.get("refusal") or part.get("transcript")
    if not text and type_ in ("text", "textcontent", "systemprompt"):
        text = part.get("content")
    return values.clean_text(text or "", "The text of a part")


def _output_text(output: object) -> str:
    """A tool returns text, parts, or any data."""
    if isinstance(output, str):
        return _unescaped(output)
    type_, fields = _typed(output)
    if isinstance(text := fields.get("text"), str) and (len(fields) == 1 or fields.keys() & _TYPE_FIELDS):
        return _unescaped(text)
    if fields.keys() & _TYPE_FIELDS and _MEDIA.fullmatch(type_ or ""):
        return ""
    return _unescaped(json.dumps(values.clean_json(output, "A tool's output", MAX_TEXT_BYTES), ensure_ascii=False))


def _unescaped(text: str) -> str:
    """JSON with its strings spelt out, since a search for "Zürich" would not match `Z\\u00fcrich`."""
    if "\\" not in text or not text.lstrip().startswith(("{", "[", '"')):
        return text
    try:
        json.loads(text)
        return _JSON_STRING.sub(lambda string: f'"{_unescaped(json.loads(string[0]))}"', text)
    except (ValueError, RecursionError):
        return text
