"""How `exp_cache` turns a call and its result into text, and back."""

import json
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from memdb.engine import values
from memdb.managers.cache.fingerprints import fingerprint
from memdb.managers.cache.strategy import CacheStrategy

# How MetaGPT's RoleZero reports that it has read a file.
_FILE_READ = "Command Editor.read executed: file_path"


def dump_result(result: object) -> tuple[str, str | None]:
    """With no serializer: the text to store, and its form. That is "text", "json", or None if it cannot be restored."""
    with suppress(TypeError, ValueError, RecursionError):
        if type(result) is str and values.clean_text(result, "resp") == result:
            return result, "text"
        for only_ascii in (False, True):
            spelt = values.clean_text(json.dumps(result, ensure_ascii=only_ascii), "resp")
            # Types are compared too, since JSON makes a list of a tuple, and a string of an enum or of a number as key.
            if fingerprint(json.loads(spelt)) == fingerprint(result):
                return spelt, "json"
    return str(result), None


class BaseSerializer(CacheStrategy):
    """With a serializer, two calls of a function are identical when their requests serialize to the same text."""

    @abstractmethod
    def serialize_req(self, **kwargs: Any) -> str:
        """The request to store and look up, from the call's keyword arguments."""

    @abstractmethod
    def serialize_resp(self, resp: Any) -> str:
        """The function's result, as text."""

    @abstractmethod
    def deserialize_resp(self, resp: str) -> Any:
        """What a call that is answered from the pool returns."""


class SimpleSerializer(BaseSerializer):
    """`str()` of `req` and of the result, so an answer from the pool is a string."""

    def serialize_req(self, **kwargs: Any) -> str:
        return str(kwargs.get("req", ""))

    def serialize_resp(self, resp: Any) -> str:
        return str(resp)

    def deserialize_resp(self, resp: str) -> Any:
        return resp


@dataclass(frozen=True)
class _StoredContent:
    text: str

    def model_dump_json(self) -> str:
        return self.text


@dataclass
class _BlankNode:
    instruct_content: _StoredContent
    key: str = ""
    expected_type: type = str
    instruction: str = ""
    example: Any = ""
    content: str = ""
    children: dict[str, Any] = field(default_factory=dict)


class ActionNodeSerializer(SimpleSerializer):
    """Stores a node's `instruct_content`. It comes back in a blank node, and offers only `model_dump_json()`."""

    def serialize_resp(self, resp: Any) -> str:
        return str(resp.instruct_content.model_dump_json())

    def deserialize_resp(self, resp: str) -> Any:
        return _BlankNode(_StoredContent(resp))


class RoleZeroSerializer(SimpleSerializer):
    """Of a list of chat messages, keeps those that report a file's content, then the call's `state_data`."""

    def serialize_req(self, **kwargs: Any) -> str:
        messages, state = kwargs.get("req"), kwargs.get("state_data")
        if not messages:
            return ""
        reads = [message for message in messages if _FILE_READ in (message.get("content") or "")]
        # json's default spelling is that of the requests in pools that MetaGPT wrote.
        return json.dumps([*reads, {"role": "user", "content": state}] if state else reads)
