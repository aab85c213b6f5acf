"""A conversation of Claude's export: a list of `chat_messages`, which in newer exports holds every branch."""

import re
from typing import Any

from memdb.engine.message_parts import texts_in
from memdb.errors import InvalidInputError
from memdb.importing.chats import Chat, LeftOut, Sieve, Turn, digest, fields, kept_branch, members, string, time_in

# What the export writes in place of a tool's block.
_PLACEHOLDER = re.compile(r"```\nThis block is not supported on your current device yet\.\n```\n*")
# A long text that the user pasted becomes an attachment with such a name.
_PASTED = re.compile(r"(?:paste(?:-\d+)?\.txt)?")
_BLOCKS_LEFT_OUT = {
    "thinking": LeftOut.REASONING,
    "redacted_thinking": LeftOut.REASONING,
    "tool_use": LeftOut.TOOL_CALLS,
    "server_tool_use": LeftOut.TOOL_CALLS,
    "image": LeftOut.ATTACHMENTS,
    "document": LeftOut.ATTACHMENTS,
}


def is_chat(item: dict[str, Any]) -> bool:
    return "chat_messages" in item


def read_chat(item: dict[str, Any], sieve: Sieve) -> Chat:
    messages, parents, previous = {}, {}, ""
    for position, message in enumerate(map(fields, members(item["chat_messages"]))):
        name = string(message.get("uuid")) or digest([position, message.get("created_at")])
        messages[name], parents[name], previous = message, string(message.get("parent_message_uuid")) or previous, name
    kept, others = list(messages), list[str]()
    if any(parent in messages for parent in parents.values()):
        times = {name: message.get("created_at") for name, message in messages.items()}
        kept, others = kept_branch(parents, times, string(item.get("current_leaf_message_uuid")))
    turns = [turn for name in kept for turn in _turns(name, messages[name], sieve)]
    began = time_in(item.get("created_at"))
    return Chat("Claude", string(item.get("uuid")), string(item.get("name")), turns, began, others)


def read_blocks(name: str, blocks: list[Any], time: object, sieve: Sieve) -> tuple[list[str], list[Turn]]:
    """The texts among Anthropic's blocks, and a turn for each tool's result that is kept."""
    texts, results = [], []
    for position, block in enumerate(map(fields, blocks)):
        type_ = string(block.get("type"))
        if type_ in _BLOCKS_LEFT_OUT:
            sieve.leave(_BLOCKS_LEFT_OUT[type_])
        elif type_ == "tool_result":
            try:
                output = "".join(texts_in([block]).results) if sieve.tool_output else ""
                results += sieve.turns(f"{name}.{position}", "tool", output, time)
            except InvalidInputError:
                sieve.leave(LeftOut.REFUSED)
        elif text := string(block.get("text")):
            texts.append(text)
    return texts, results


def _turns(name: str, message: dict[str, Any], sieve: Sieve) -> list[Turn]:
    blocks, time = members(message.get("content")), message.get("created_at")
    texts, results = read_blocks(name, blocks, time, sieve)
    # `text` has the reasoning mixed in, so it serves only where the blocks say nothing.
    if not texts and not any(fields(block).get("type") == "thinking" for block in blocks):
        texts = [string(message.get("text"))]
    sieve.leave(LeftOut.ATTACHMENTS, len(members(message.get("files"))))
    for attachment in map(fields, members(message.get("attachments"))):
        if _PASTED.fullmatch(string(attachment.get("file_name"))):
            texts.append(string(attachment.get("extracted_content")))
        else:
            sieve.leave(LeftOut.ATTACHMENTS)
    text = _PLACEHOLDER.sub("", "\n".join(filter(None, texts)))
    return results + sieve.turns(name, message.get("sender"), text, time)
