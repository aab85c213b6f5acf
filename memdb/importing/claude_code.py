"""A transcript of Claude Code: a row for each message, among rows of bookkeeping."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from memdb.importing.chats import Chat, LeftOut, Sieve, Turn, digest, fields, members, string, time_in
from memdb.importing.claude import read_blocks

# What the program itself writes in the user's turn.
_INJECTED = re.compile(
    r"<(system-reminder|local-command-\w+|bash-std(?:out|err)|ide_\w+|task-notification|command-message)>"
    r".*?(?:</\1>|\Z)|\A\[Request interrupted by user[^]]*\]",
    re.DOTALL,
)
_COMMAND = re.compile(r"\s*<command-name>([^<]*)</command-name>\s*(?:<command-args>(.*)</command-args>\s*)?", re.DOTALL)


def is_row(item: dict[str, Any]) -> bool:
    return "type" in item and (
        not item.keys().isdisjoint({"sessionId", "leafUuid", "parentUuid", "snapshot"})
        or "role" in fields(item.get("message"))
    )


def read_transcript(rows: Callable[[], Iterable[Any]], default_session: str, sieve: Sieve) -> Iterator[Chat]:
    """A part of a chat for each message. `rows` reads the file from its start, as a title may stand anywhere in it."""
    titles = _titles(rows, default_session)
    for row in map(fields, rows()):
        if "type" not in row:
            sieve.leave(LeftOut.DAMAGED)
        elif turns := _turns(row, sieve):
            session = string(row.get("sessionId")) or default_session
            yield Chat("Claude Code", session, titles.get(session) or titles.get("", ""), turns, global_ids=True)


def _titles(rows: Callable[[], Iterable[Any]], default_session: str) -> dict[str, str]:
    """By session. The user's own title outranks the model's, and that a summary."""
    found: dict[str, dict[str, str]] = {"summary": {}, "aiTitle": {}, "customTitle": {}}
    for row in map(fields, rows()):
        for name, titles in found.items():
            if row.get("type") in ("summary", "ai-title", "custom-title") and (title := string(row.get(name))):
                titles[string(row.get("leafUuid" if name == "summary" else "sessionId"))] = title
    # A summary names a message, and is often that of another file's session.
    summaries, summarised = found["summary"], {"": found["summary"].get("", "")}
    for row in map(fields, rows() if summaries else []):
        if (name := string(row.get("uuid"))) and name in summaries:
            summarised[string(row.get("sessionId")) or default_session] = summaries[name]
    return summarised | found["aiTitle"] | found["customTitle"]


def _turns(row: dict[str, Any], sieve: Sieve) -> list[Turn]:
    role, message, attachment = row["type"], fields(row.get("message")), fields(row.get("attachment"))
    if attachment.get("type") == "queued_command" and attachment.get("commandMode", "prompt") == "prompt":
        # The user typed this while the model was working.
        role, message, row = "user", {"content": attachment.get("prompt")}, attachment | row
    if role not in ("user", "assistant"):
        return []
    if row.get("isSidechain"):
        sieve.leave(LeftOut.SUBAGENTS)
        return []
    if (
        any(row.get(flag) for flag in ("isMeta", "isCompactSummary", "isApiErrorMessage"))
        or message.get("model") == "<synthetic>"
        or (role == "user" and fields(row.get("origin")).get("kind", "human") != "human")
    ):
        sieve.leave(LeftOut.UNSAID)
        return []
    content, time = message.get("content"), row.get("timestamp")
    # A resumed session begins with copies of the earlier one's rows, which so get the same keys.
    words = [string(content), *(string(fields(block).get("text")) for block in members(content))]
    name = digest([row.get("uuid"), (moment := time_in(time)) and moment.timestamp(), "".join(words)])
    texts, results = read_blocks(name, members(content), time, sieve)
    if not texts and members(content):
        return results
    text = "\n".join(texts) or string(content)
    if role == "user" and text and not (text := _typed(text)):
        sieve.leave(LeftOut.UNSAID)
        return results
    return results + sieve.turns(name, role, text, time)


def _typed(text: str) -> str:
    """What the user typed. A command without arguments, such as /clear, says nothing."""
    text = _INJECTED.sub("", text).strip()
    if command := _COMMAND.fullmatch(text):
        return f"{command[1]} {command[2]}" if command[2] else ""
    return text
