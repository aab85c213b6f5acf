"""An import reads the whole export into a temporary file, and only then stores it, so a damaged one stores nothing."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field

from memdb.arguments import Progress
from memdb.collection import Collection
from memdb.errors import InvalidInputError
from memdb.formats.files import temporary_rows
from memdb.importing import mem0
from memdb.importing.chats import LeftOut, Sieve
from memdb.importing.forgotten import forgotten_keys
from memdb.importing.reading import Part, read_export
from memdb.kinds.facts.collection import Facts
from memdb.kinds.messages.collection import Messages
from memdb.records import Fact, Message

# Each batch is committed, so an import that is stopped after hours of embedding goes on from there.
_BATCH_RECORDS, _BATCH_CHARACTERS = 4000, 4 * 2**20

Stored = TypeVar("Stored", Message, Fact)


class ImportReport(BaseModel):
    """What `import_history` did. `messages` and `facts` count those that it added, and `left_out` is by reason."""

    sources: list[str] = Field(default_factory=list)
    messages: int = 0
    facts: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    # The names of the scopes, below the handle's, that hold each user's records.
    users: list[str] = Field(default_factory=list)
    left_out: dict[str, int] = Field(default_factory=dict)


def import_history(
    path: str | os.PathLike[str],
    messages_in: Callable[[str], Messages],
    facts_in: Callable[[str], Facts],
    tool_output: bool,
    progress: Progress,
) -> ImportReport:
    """`messages_in` and `facts_in` give a user's collection, or for "" that of the handle's own scope."""
    if not isinstance(path, str | os.PathLike) or path == "":
        raise InvalidInputError("path must be the path of a file or folder.")
    messages_in("")  # refuses a bad name before the export is read
    sieve, report, total, done = Sieve(tool_output), ImportReport(), 0, 0
    chatting: set[str] = set()
    users: set[str] = set()

    def on_embedding(stage: str, embedded: int, size: int) -> None:
        if stage == "embedding" and done + embedded < total:
            progress("storing", done + embedded, total)

    with temporary_rows() as waiting:
        for part in read_export(Path(path).expanduser(), sieve, progress):
            if part.source not in report.sources:
                report.sources.append(part.source)
            if part.records:
                waiting.append(part)
                total += len(part.records)
                if part.user and part.source != mem0.SOURCE:
                    chatting.add(part.user)
        for batch in _batches(map(Part._make, waiting)):
            # An administrator's export of Open WebUI has the chats of all users, which must not mix.
            for (are_facts, user), parts in _grouped(batch, by_user=len(chatting) > 1).items():
                users.add(user)
                if are_facts:
                    _store_facts(facts_in(user), parts, report, sieve, on_embedding)
                else:
                    _store_messages(messages_in(user), parts, report, sieve, on_embedding)
                done += sum(len(part.records) for part in parts)
                progress("storing", done, total)
    report.users = sorted(users - {""})
    report.left_out = {reason.value: count for reason in LeftOut if (count := sieve.left_out[reason])}
    return report


def _batches(parts: Iterable[Part]) -> Iterator[list[Part]]:
    batch: list[Part] = []
    sessions: set[str] = set()
    records = characters = 0
    for part in parts:
        # A folder may hold two exports of one chat, and the second must be compared with the first as it is stored.
        if records >= _BATCH_RECORDS or characters >= _BATCH_CHARACTERS or (part.whole and part.whole in sessions):
            yield batch
            batch, sessions, records, characters = [], set(), 0, 0
        batch.append(part)
        sessions.add(part.whole)
        records += len(part.records)
        characters += sum(len(record["text"]) for record in part.records)
    yield batch


def _grouped(parts: list[Part], *, by_user: bool) -> dict[tuple[bool, str], list[Part]]:
    """By whether they are facts, and by the user in whose scope they go."""
    groups: dict[tuple[bool, str], list[Part]] = {}
    for part in parts:
        are_facts = part.source == mem0.SOURCE
        groups.setdefault((are_facts, part.user if are_facts or by_user else ""), []).append(part)
    return groups


def _outdated(messages: Messages, parts: list[Part]) -> set[str]:
    """The sessions for which an earlier import has stored a later message than these parts end with."""
    chats = {part.whole: part for part in parts if part.whole}
    times = {name: [record["created_at"] for record in part.records] for name, part in chats.items()}
    ends = {name: max(map(datetime.fromisoformat, each)) for name, each in times.items() if all(each)}
    outdated: set[str] = set()
    if ends:
        known = {key for part in parts for key in (*part.abandoned, *(record["key"] for record in part.records))}
        for stored in messages.scan({"session": {"$in": list(ends)}, "created_at": {"$gte": min(ends.values())}}):
            end, time = ends[stored.session], stored.created_at
            is_later = time and (time > end or (time == end and stored.key not in known))
            if is_later and stored.key.startswith(f"{stored.session}/") and "source" in stored.metadata:
                outdated.add(stored.session)
    return outdated


def _store_messages(
    messages: Messages, parts: list[Part], report: ImportReport, sieve: Sieve, progress: Progress
) -> None:
    def differs(given: Message, stored: Message) -> bool:
        # A copy in a resumed session has that session's title, and changes nothing.
        same = given.text == stored.text and given.metadata.items() <= stored.metadata.items()
        return given.session == stored.session and not same

    outdated = _outdated(messages, parts)
    records = [Message(**record) for record in _not_forgotten(messages, parts, sieve)]
    new, changed = _compared(messages, records, differs)
    sieve.leave(LeftOut.BRANCHES, superseded := sum(message.session in outdated for message in new))
    new, changed = ([message for message in each if message.session not in outdated] for each in (new, changed))
    messages.add([*new, *changed], progress=progress)
    report.messages += len(new)
    report.updated += len(changed)
    report.unchanged += len(records) - len(new) - len(changed) - superseded
    if abandoned := [key for part in parts if part.whole not in outdated for key in part.abandoned]:
        report.removed += messages.delete(abandoned)


def _store_facts(facts: Facts, parts: list[Part], report: ImportReport, sieve: Sieve, progress: Progress) -> None:
    def differs(given: Fact, stored: Fact) -> bool:
        return given.text != stored.text and mem0.is_newer(given, stored)

    records = _not_forgotten(facts, parts, sieve)
    new, changed = _compared(facts, [Fact(**record) for record in records], differs)
    facts.add([*changed, *new], progress=progress)
    # One that repeats a stored text is merged into that fact, and its own key is not stored.
    added = sum(fact is not None for fact in facts.get_many([fact.key for fact in new])) if new else 0
    report.facts += added
    report.updated += len(changed)
    report.unchanged += len(records) - added - len(changed)


def _not_forgotten(collection: Collection[Stored], parts: list[Part], sieve: Sieve) -> list[dict[str, Any]]:
    ref, records = collection._ref, [record for part in parts for record in part.records]
    keys = [record["key"] for record in records]
    gone = ref.provider.read(lambda connection: forgotten_keys(connection, ref.address, keys), primary=True)
    sieve.leave(LeftOut.FORGOTTEN, sum(key in gone for key in keys))
    return [record for record in records if record["key"] not in gone]


def _compared(
    collection: Collection[Stored], records: list[Stored], differs: Callable[[Stored, Stored], bool]
) -> tuple[list[Stored], list[Stored]]:
    """The records that are new, and the stored ones that they change, with all else about those kept."""
    known = {record.key: record for record in collection.get_many([record.key for record in records]) if record}
    new: dict[str, Stored] = {}
    changed: dict[str, Stored] = {}
    for given in records:
        if (stored := known.get(given.key)) is None:
            known[given.key] = new[given.key] = given
        elif differs(given, stored):
            update = {"text": given.text, "metadata": stored.metadata | given.metadata}
            known[given.key] = (new if given.key in new else changed)[given.key] = stored.model_copy(update=update)
    return list(new.values()), list(changed.values())
