"""The first step of an import: tell each file's format from its content, and turn it into checked records."""

import itertools
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from memdb.arguments import Progress
from memdb.engine import values
from memdb.engine.kind import Kind
from memdb.errors import InvalidInputError
from memdb.importing import chatgpt, claude, claude_code, mem0, open_webui
from memdb.importing.chats import Chat, LeftOut, Sieve, digest, fields, string
from memdb.importing.files import ExportFile, open_export
from memdb.importing.items import UnreadableError, items_in
from memdb.kinds.facts.collection import Facts
from memdb.kinds.messages.collection import Messages
from memdb.records import Fact, Message

# A file is of no known format if none of this many first items is.
_TRIED_ITEMS = 50
_CHAT_FORMATS = [(each.is_chat, each.read_chat) for each in (chatgpt, claude, open_webui)]
_KNOWN = [*(is_chat for is_chat, _ in _CHAT_FORMATS), mem0.is_memory]

Items = Callable[[], Iterator[Any]]


class Part(NamedTuple):
    """A conversation, a part of one, or a memory, as JSON."""

    source: str
    user: str
    records: list[dict[str, Any]]
    # The keys of messages that an earlier export may have had on its kept branch.
    abandoned: list[str]
    # The session, if this is all of it.
    whole: str = ""


def read_export(path: Path, sieve: Sieve, progress: Progress) -> Iterator[Part]:
    with open_export(path) as export:
        total, before, furthest, unknown = sum(file.size for file in export.files), 0, 0, 0

        def on_read(size: int) -> None:
            nonlocal furthest
            if furthest < before + size < total:
                furthest = before + size
                progress("reading bytes", furthest, total)

        for file in export.files:
            if reader := _reader_of(file):
                yield from reader(partial(items_in, file, on_read), file, sieve)
            else:
                unknown += 1
            before += file.size
        if unknown == len(export.files):
            raise InvalidInputError(
                f"{path} holds no export of ChatGPT, Claude, Open WebUI, Claude Code or mem0. "
                "For rows of your own, or an export of memdb, use `memdb add` or `memdb restore`."
            )
        sieve.leave(LeftOut.FILES, export.other_files + unknown)
        progress("reading bytes", total, total)


def _reader_of(file: ExportFile) -> Callable[[Items, ExportFile, Sieve], Iterator[Part]] | None:
    empty = True
    try:
        for item in map(fields, itertools.islice(items_in(file, lambda size: None), _TRIED_ITEMS)):
            empty = False
            if any(is_known(item) for is_known in _KNOWN):
                return _read_items
            if claude_code.is_row(item):
                return _read_transcript
    except UnreadableError:
        if file.expected:
            raise
        return None
    # An account with no chats exports an empty list.
    return _read_items if empty and file.expected and file.size else None


def _read_transcript(items: Items, file: ExportFile, sieve: Sieve) -> Iterator[Part]:
    return (_part_of(chat, sieve) for chat in claude_code.read_transcript(items, Path(file.name).stem, sieve))


def _read_items(items: Items, file: ExportFile, sieve: Sieve) -> Iterator[Part]:
    for item in map(fields, items()):
        if read_chat := next((read for is_chat, read in _CHAT_FORMATS if is_chat(item)), None):
            yield _part_of(read_chat(item, sieve), sieve)
        elif not mem0.is_memory(item):
            sieve.leave(LeftOut.DAMAGED)
        elif (fact := mem0.read_memory(item)).expires_at and fact.expires_at <= datetime.now(UTC):
            sieve.leave(LeftOut.EXPIRED)
        else:
            user = string(item.get("user_id"))
            # A user_id that is no name must not put the memory in the scope that all users share.
            if item.get("user_id") and not user:
                sieve.leave(LeftOut.REFUSED)
            else:
                yield Part(mem0.SOURCE, user, _checked(Facts.kind, [fact], user, sieve), [])


def _part_of(chat: Chat, sieve: Sieve) -> Part:
    sieve.leave(LeftOut.BRANCHES, len(chat.abandoned))
    if not chat.turns:
        sieve.leave(LeftOut.EMPTY)
        return Part(chat.source, chat.user, [], [])
    session = chat.id or digest([chat.began and chat.began.timestamp(), chat.turns[0].id, chat.turns[0].text])
    prefix = "" if chat.global_ids else f"{session}/"
    metadata = {"source": chat.source} | ({"title": chat.title} if chat.title else {})
    messages, time = [], chat.began or next((turn.time for turn in chat.turns if turn.time), None)
    for turn in chat.turns:
        time = turn.time or time
        own = {"key": prefix + turn.id, "role": turn.role, "text": turn.text, "created_at": time}
        messages.append(Message.model_validate(own | {"session": session, "metadata": metadata}))
    abandoned = [prefix + name for name in chat.abandoned if _is_key(prefix + name)]
    records = _checked(Messages.kind, messages, chat.user, sieve)
    return Part(chat.source, chat.user, records, abandoned, "" if chat.global_ids else session)


def _is_key(name: str) -> bool:
    try:
        values.clean_key(name)
    except InvalidInputError:
        return False
    return True


def _checked(kind: Kind[Any], records: list[Message] | list[Fact], user: str, sieve: Sieve) -> list[dict[str, Any]]:
    """Those that can be stored, as they will be stored. One bad record must not cost the others."""
    kept = []
    for record in records:
        try:
            values.clean_key(user)
            entry = kind.to_entry(kind.record_of(record))
        except InvalidInputError:
            sieve.leave(LeftOut.REFUSED)
        else:
            cleaned = record.model_copy(update={"text": entry.text, "metadata": entry.metadata})
            kept.append(cleaned.model_dump(mode="json", exclude_unset=True))
    return kept
