"""The final answer in an LLM's reply: its text without the reasoning, and only if the model got to its end."""

import re
from collections.abc import Mapping
from typing import Any

from memdb.errors import BadReplyError, ModelError
from memdb.inference.failures import MAX_CAUSE_CHARACTERS, redact

# Where OpenAI's two APIs, Anthropic, Gemini, Bedrock and Ollama say why a reply ended, and what they say of a cut one.
_REASON_FIELDS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_TOO_LONG = {"length", "max_tokens", "model_length", "model_context_window_exceeded", "incomplete"}
_STOPPED = {
    *("content_filter", "content_filtered", "guardrail_intervened", "refusal", "safety", "recitation", "blocklist"),
    *("prohibited_content", "spii", "error", "failed", "abort", "cancelled", "pause_turn"),
    "insufficient_system_resource",
}
# A tag inside a JSON string or a code span is only quoted.
_TAG_OR_QUOTATION = re.compile(
    r'<(?P<closes>/?)(?P<name>think|thinking|thought)>|(?<![\w\\])"(?:[^"\\\n]|\\.)*+"|`[^`\n]++`', re.IGNORECASE
)


def final_answer(reply: object) -> str:
    """`reply` is text, or what a chat library returns. A cut one is refused, since a draft may look like an answer."""
    return _without_reasoning(reply if isinstance(reply, str) else _text_of(reply))


def _text_of(reply: object) -> str:
    choices = _field(reply, "choices") or _field(reply, "candidates")
    choice = choices[0] if isinstance(choices, list) else reply
    for holder in (choice, _field(reply, "response_metadata")):
        for name in _REASON_FIELDS:
            # Gemini's reason is an enum, which prints with its class.
            reason = str(_field(holder, name)).rpartition(".")[2].lower()
            if reason in _TOO_LONG | _STOPPED:
                advice = " Raise the model's limit of output tokens, or its context window." * (reason in _TOO_LONG)
                raise BadReplyError(f'The LLM\'s reply was cut off ({name} is "{reason}"), so it is not used.{advice}')
    message = _field(choice, "message") or choice
    content = _field(message, "content")
    parts = content if isinstance(content, list) else []
    if refusal := next(filter(None, (_field(each, "refusal") for each in (message, *parts))), None):
        raise BadReplyError(f"The LLM refused: {redact(str(refusal))[:MAX_CAUSE_CHARACTERS]!r}")
    if texts := [part if isinstance(part, str) else _field(part, "text") for part in parts if _is_text(part)]:
        return "".join(texts)
    for text in (content, getattr(reply, "output_text", None), getattr(reply, "text", None)):
        if isinstance(text, str) and not parts:
            return text
    if parts or message is not reply:
        raise BadReplyError("The LLM's reply holds no text. Use a chat model that answers in words.")
    raise ModelError(f"The LLM returned {type(reply).__name__}, not text. Make it return the reply as a str.")


def _is_text(part: object) -> bool:
    spoken = _field(part, "type") in ("text", "output_text", None)
    return isinstance(part, str) or (spoken and isinstance(_field(part, "text"), str))


def _field(holder: object, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _without_reasoning(text: str) -> str:
    kept: list[str] = []
    start = position = 0
    while found := _TAG_OR_QUOTATION.search(text, position):
        position = found.end()
        if found["closes"]:
            # The chat template opened the block, so all that came before is reasoning.
            kept, start = [], position
        elif found["name"]:
            if not (end := re.compile(f"</{found['name']}>", re.IGNORECASE).search(text, position)):
                raise BadReplyError("The LLM's reply was cut off in its reasoning. Raise its limit of output tokens.")
            kept.append(text[start : found.start()])
            start = position = end.end()
    if not start:
        return text
    if not (answer := "".join([*kept, text[start:]]).strip()):
        raise BadReplyError("The LLM's reply holds reasoning, and no answer. Raise its limit of output tokens.")
    return answer
