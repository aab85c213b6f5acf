"""A chat of Open WebUI's export: a tree of messages under `history`, whose kept branch ends at `currentId`."""

import re
from typing import Any

from memdb.engine.message_shapes import message_of
from memdb.errors import InvalidInputError
from memdb.importing.chats import Chat, LeftOut, Sieve, Turn, digest, fields, kept_branch, members, string, time_in
from memdb.records import Message

# The page folds these away inside a reply.
_FOLDED = re.compile(r'<details type="(reasoning|tool_calls|code_interpreter)".*?(?:</details>\s*|\Z)', re.DOTALL)


def is_chat(item: dict[str, Any]) -> bool:
    chat = fields(item.get("chat", item))
    return "messages" in fields(chat.get("history")) or ("chat" in item and "messages" in chat)


def read_chat(item: dict[str, Any], sieve: Sieve) -> Chat:
    # The oldest exports have the chat itself as the item.
    chat = fields(item.get("chat", item))
    history = fields(chat.get("history"))
    messages = {name: fields(message) for name, message in fields(history.get("messages")).items()}
    kept, others = kept_branch(
        {name: string(message.get("parentId")) for name, message in messages.items()},
        {name: message.get("timestamp") for name, message in messages.items()},
        string(history.get("currentId")),
    )
    if not messages:
        listed = enumerate(map(fields, members(chat.get("messages"))))
        messages = {string(message.get("id")) or digest([position]): message for position, message in listed}
        kept = list(messages)
    return Chat(
        "Open WebUI",
        string(item.get("id") or chat.get("id")),
        string(item.get("title") or chat.get("title")),
        [turn for name in kept for turn in _turns(name, messages[name], sieve)],
        time_in(item.get("created_at") or chat.get("timestamp")),
        others,
        string(item.get("user_id")),
    )


def _turns(name: str, message: dict[str, Any], sieve: Sieve) -> list[Turn]:
    role, content, time = message.get("role"), message.get("content"), message.get("timestamp")
    sieve.leave(LeftOut.ATTACHMENTS, len(members(message.get("files"))))
    if role == "assistant" and isinstance(content, str):
        for folded in _FOLDED.findall(content):
            sieve.leave(LeftOut.REASONING if folded == "reasoning" else LeftOut.TOOL_CALLS)
        content = _FOLDED.sub("", content)
    # Newer versions may keep a reply only as items of OpenAI's Responses API.
    output = [
        each.get("content") for each in map(fields, members(message.get("output"))) if each.get("type") == "message"
    ]
    try:
        read = [message_of({"role": role, "content": each}) for each in ([content] if content else output)]
    except InvalidInputError:
        sieve.leave(LeftOut.DAMAGED)
        return []
    return sieve.turns(name, role, "\n".join(each.text for each in read if isinstance(each, Message)), time)
