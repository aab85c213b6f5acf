"""What the readers of all formats share: a chat as they give it, its kept branch, and the count of what is left out."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from memdb.engine.kind import text_hash
from memdb.engine.message_shapes import TOOL_ROLES, role_of, time_of
from memdb.errors import InvalidInputError


class LeftOut(StrEnum):
    BRANCHES = "messages that were edited or regenerated"
    TOOL_CALLS = "tool calls"
    TOOL_OUTPUT = "tool outputs"
    REASONING = "blocks of reasoning"
    ATTACHMENTS = "pictures and attachments"
    UNSAID = "system and hidden messages"
    SUBAGENTS = "messages of subagents"
    NO_TEXT = "messages with no text"
    EMPTY = "empty conversations"
    FORGOTTEN = "records that were forgotten"
    EXPIRED = "expired memories"
    DAMAGED = "damaged or unknown items"
    REFUSED = "items that are too large or invalid"
    FILES = "other files"


class Turn(NamedTuple):
    id: str
    role: str
    text: str
    time: datetime | None


@dataclass
class Chat:
    """A conversation, or the next part of one."""

    source: str
    id: str
    title: str
    turns: list[Turn]
    began: datetime | None = None
    # The ids of the messages on other branches than the kept one.
    abandoned: list[str] = field(default_factory=list)
    user: str = ""
    # Whether a turn's id is unique among all chats, and not only in this one.
    global_ids: bool = False


@dataclass
class Sieve:
    """It decides which messages are kept, and counts the rest."""

    tool_output: bool
    left_out: Counter[LeftOut] = field(default_factory=Counter)

    def leave(self, reason: LeftOut, count: int = 1) -> None:
        self.left_out[reason] += count

    def turns(self, id_: str, role: object, text: str, time: object) -> list[Turn]:
        """The turn if it is kept, or else nothing."""
        role = role_of(string(role))
        if role in TOOL_ROLES and not self.tool_output:
            self.leave(LeftOut.TOOL_OUTPUT)
        elif role in ("system", "developer"):
            self.leave(LeftOut.UNSAID)
        elif not text.strip():
            self.leave(LeftOut.NO_TEXT)
        elif not role:
            self.leave(LeftOut.DAMAGED)
        else:
            return [Turn(id_, str(role), text, time_in(time))]
        return []


def kept_branch(parents: Mapping[str, str], times: Mapping[str, object], last: str) -> tuple[list[str], list[str]]:
    """The messages from the first to `last`, or to the newest if that is unknown, and those on other branches."""
    if last not in parents:
        answered = set(parents.values())
        ends = [name for name in reversed(list(parents)) if name not in answered]
        last = max(ends, key=lambda name: time.timestamp() if (time := time_in(times.get(name))) else 0, default="")
    branch: dict[str, None] = {}
    while last in parents and last not in branch:
        branch[last], last = None, parents[last]
    return list(reversed(branch)), [name for name in parents if name not in branch]


def time_in(value: object) -> datetime | None:
    try:
        return time_of(value) if value else None
    except InvalidInputError:
        return None


def digest(parts: Iterable[object]) -> str:
    """An id for what has none, which is the same in each export."""
    return text_hash(ascii(list(parts))).hex()


# An export has null, or nothing, in nearly any field. These give a field's value if it has the expected type.
def fields(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def members(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def string(value: object) -> str:
    return str(value) if isinstance(value, str | int) else ""
