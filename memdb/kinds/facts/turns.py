"""What `extract` reads of some messages: what was said, in parts that fit a prompt, each known by a hash."""

from collections.abc import Iterator
from typing import NamedTuple

from memdb.engine import values
from memdb.engine.kind import text_hash
from memdb.engine.message_shapes import message_of
from memdb.engine.writing.validating import each_item
from memdb.errors import InvalidInputError
from memdb.inference.llms import quoted
from memdb.records import Message

# A longer message is a pasted file or log, which would cost dozens of calls. Its start and its end are read.
_LONGEST_MESSAGE = 60_000


class Turn(NamedTuple):
    """A message, or a part of a long one."""

    # The digest of the whole message, and the one that says that this part was read. For the last part they are equal.
    whole: str
    digest: str
    message: Message
    # The question just before it, if the LLM may not see that in the same prompt.
    answers: str = ""


def by_digest(messages: object) -> dict[str, Message]:
    """The messages that somebody said, each under a hash that is the same whenever it is given again.

    A text or a dict with no key has an empty one here, and is known by its speaker, its text and what came before.
    """
    said: dict[str, Message] = {}
    digest = ""
    for position, item in enumerate(each_item(messages)):
        try:
            if not isinstance(message := message_of(item), Message):
                raise values.wrong_type("A message", "a memdb.Message, a text or a dict in OpenAI's format", item)
            keyed = isinstance(item, Message) or "key" in message.model_fields_set
            key, text = values.clean_key(message.key) if keyed else "", values.clean_text(message.text, "text")
            speaker = values.clean_text(message.speaker or message.role, "speaker")
        except InvalidInputError as error:
            raise InvalidInputError(f"messages[{position}]: {error}") from None
        if text.strip():
            digest = text_hash("\0".join([key, text] if keyed else [digest, speaker, text])).hex()
            if is_speech(message):
                said[digest] = message.model_copy(update={"key": key, "text": text})
    return said


def is_speech(message: Message) -> bool:
    """The same as memdb.voice(role, payload) = 'speech' in SQL."""
    is_reasoning = isinstance(message.payload, dict) and message.payload.get("type") == "reasoning"
    return message.role not in {"tool", "function", "system", "developer"} and not is_reasoning


def parts_of(digest: str, message: Message, most_bytes: int) -> Iterator[Turn]:
    """Each takes at most `most_bytes` when it is quoted."""
    text, start = message.text, 0
    if len(text) > _LONGEST_MESSAGE:
        text = f"{text[: _LONGEST_MESSAGE // 2]} … {text[-_LONGEST_MESSAGE // 2 :]}"
    while start < len(text):
        part = _first_part(text[start : start + most_bytes + 1], most_bytes)
        stop = start + len(part)
        own = digest if stop == len(text) else text_hash(f"{digest}\0{start}\0{stop}").hex()
        yield Turn(digest, own, message.model_copy(update={"text": part}))
        start = stop


def _first_part(text: str, most_bytes: int) -> str:
    part = text
    while (size := len(quoted(part).encode())) > most_bytes:
        part = part[: len(part) * most_bytes // size]
    if part != text:
        for boundary in ("\n", ". ", "。", " "):
            if (end := part.rfind(boundary, len(part) * 3 // 4)) >= 0:
                return part[: end + len(boundary)]
    return part
