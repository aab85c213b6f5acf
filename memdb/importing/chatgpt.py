"""A conversation of ChatGPT's export: a tree of messages under `mapping`, whose kept branch ends at `current_node`."""

import re
from typing import Any

from memdb.importing.chats import Chat, LeftOut, Sieve, Turn, fields, kept_branch, members, string, time_in

# The page draws these marks as links. An entity's mark holds its name, which is part of the sentence.
_ENTITY = re.compile('\ue200(?:product_)?entity\ue202\\["[^"\ue200]*", ?"([^"\ue200]*)"[^\ue200\ue201]*\ue201')
_CITATION = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue203\ue204\ue206]| ?【[\\d:]+†[^【】]*】")


def is_chat(item: dict[str, Any]) -> bool:
    return "mapping" in item and not item.keys().isdisjoint({"current_node", "create_time", "title"})


def read_chat(item: dict[str, Any], sieve: Sieve) -> Chat:
    nodes = {name: fields(node) for name, node in fields(item["mapping"]).items()}
    messages = {name: message for name, node in nodes.items() if (message := fields(node.get("message")))}
    # Newer exports have no `children`, so only `parent` is followed.
    kept, others = kept_branch(
        {name: string(node.get("parent")) for name, node in nodes.items()},
        {name: message.get("create_time") for name, message in messages.items()},
        string(item.get("current_node")),
    )
    return Chat(
        "ChatGPT",
        string(item.get("conversation_id") or item.get("id")),
        string(item.get("title")),
        [turn for name in kept if name in messages for turn in _turns(name, messages[name], sieve)],
        time_in(item.get("create_time")),
        [name for name in others if name in messages],
    )


def _turns(name: str, message: dict[str, Any], sieve: Sieve) -> list[Turn]:
    content, metadata = fields(message.get("content")), fields(message.get("metadata"))
    role, type_ = fields(message.get("author")).get("role"), string(content.get("content_type"))
    if type_ in ("thoughts", "reasoning_recap") or (role == "assistant" and message.get("channel") == "analysis"):
        sieve.leave(LeftOut.REASONING)
    elif metadata.get("is_visually_hidden_from_conversation") or type_.endswith("_editable_context"):
        sieve.leave(LeftOut.UNSAID)
    elif role == "assistant" and message.get("recipient") not in (None, "all"):
        sieve.leave(LeftOut.TOOL_CALLS)
    else:
        parts = members(content.get("parts")) or [content.get("text") or content.get("result")]
        # What was said aloud is a part with a text. A picture may be both a part and an attachment.
        media = sum(isinstance(part, dict) and "text" not in part for part in parts)
        sieve.leave(LeftOut.ATTACHMENTS, max(media, len(members(metadata.get("attachments")))))
        text = "\n".join(filter(None, (string(fields(part).get("text", part)) for part in parts)))
        if role == "assistant":
            text = _CITATION.sub("", _ENTITY.sub(r"\1", text))
        return sieve.turns(name, role, text, message.get("create_time"))
    return []
