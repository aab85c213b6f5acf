import sys
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from memdb.arguments import OnConflict, Progress
from memdb.collection import Collection
from memdb.connections.twins import twin
from memdb.engine import values
from memdb.engine.cursors import from_cursor, to_cursor
from memdb.engine.kind import TEXT, Field, Kind
from memdb.engine.message_shapes import MessageItem, each_message, message_of, role_of
from memdb.errors import NotFoundError
from memdb.kinds.messages import order
from memdb.kinds.messages.hooks import MessageHooks
from memdb.kinds.messages.ranking import RANKING
from memdb.kinds.messages.recalled import RecalledMessages
from memdb.kinds.messages.tables import MessageRow
from memdb.records import Message, Page
from memdb.settings import MAX_K


@dataclass(frozen=True)
class _InSession:
    """An item of an add, with the session that it goes to unless it names one."""

    item: object
    session: str


class _MessageKind(Kind[Message]):
    def __init__(self, name: str, **declaration: Any) -> None:
        super().__init__(name, **declaration)
        self.fields["voice"] = Field("memdb.voice(k.role, k.payload)", TEXT, on_kind_row=True)

    def record_of(self, item: object) -> Any:
        if not isinstance(item, _InSession):
            return message_of(item)
        message = message_of(item.item)
        if isinstance(message, Message) and "session" not in message.model_fields_set:
            return message.model_copy(update={"session": item.session})
        return message

    def assign(self, fields: dict[str, Any], name: str, value: object) -> None:
        super().assign(fields, name, role_of(value) if name == "role" else value)

    def columns_of(self, record: Message) -> dict[str, Any]:
        # Both are indexed whole, so they have a key's limit.
        values.clean_key(record.session, "session")
        values.clean_key(record.speaker or "", "speaker")
        return super().columns_of(record)


class Messages(Collection[Message]):
    """The turns of conversations. Hybrid search reads each among its neighbours, with its speaker and time."""

    kind = _MessageKind(
        "messages",
        since="0005",
        record=Message,
        table=MessageRow,
        searched=["text"],
        prefix_indexed=["session"],
        belongs_to="session",
        shown={"key": "key", "session": "session", "role": "role", "speaker": "speaker", "text": "text"},
        ranking=RANKING,
        recalled=RecalledMessages(),
        hooks=MessageHooks(),
    )

    def add(
        self,
        items: MessageItem | Iterable[MessageItem],
        *,
        session: str | None = None,
        vectors: Iterable[Any] | None = None,
        on_conflict: OnConflict = "replace",
        ttl: timedelta | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Append messages, together and in order. `session` is for those that name none. A stored key stays put."""
        given: Any = each_message(items)
        if session is not None:
            name = values.clean_key(session, "session")
            given = (_InSession(item, name) for item in given)
        return super().add(given, vectors=vectors, on_conflict=on_conflict, ttl=ttl, progress=progress)

    def history(
        self, session: str = "default", *, limit: int | None = None, exact: bool = False, before: str | None = None
    ) -> list[Message]:
        """A session's messages, or its last `limit`, in the order of adding. `before` is the key of one of them.

        Unless `exact`, it starts after any tool result whose call the limit cuts off, since a model would reject that.
        """
        ref, session = self._ref, values.clean_key(session, "session")
        limit = None if limit is None else values.clean_integer(limit, "limit", 0)
        # One more than the limit shows whether anything is cut off.
        most = None if limit is None else min(limit + 1, sys.maxsize)
        before = None if before is None else values.clean_key(before, "before")
        rows = ref.provider.read(lambda c: order.latest(c, ref.kind, ref.address, session, most, before))
        if not rows and before is not None and self.get(before) is None:
            raise NotFoundError(f"{self.label} has no key {before!r}. Read the session from its end again.")
        messages = [ref.kind.to_record(row) for row in reversed(rows[:limit])]
        return messages if exact or len(messages) == len(rows) else order.after_cut_calls(messages)

    def latest(self, *, limit: int = 100, after: str | None = None) -> Page[Message]:
        """The last message of each session, newest first, from where the page that gave `after` ended."""
        ref, limit = self._ref, values.clean_integer(limit, "limit", 1, MAX_K)
        query = ref.address.lookup, "latest"
        position = None if after is None else from_cursor(after, query)
        rows = ref.provider.read(lambda c: order.last_of_each(c, ref.kind, ref.address, limit + 1, position))
        following = to_cursor(rows[limit - 1][-1], query) if len(rows) > limit else None
        return Page(items=[ref.kind.to_record(row) for row in rows[:limit]], after=following)

    def sessions(self) -> list[str]:
        """The names of the sessions that have a message, sorted."""
        return self._ref.provider.read(lambda connection: order.session_names(connection, self._ref.address))

    def pop(self, session: str = "default") -> Message | None:
        """Remove a session's last message and return it, atomically. None if it has none."""
        ref, session = self._ref, values.clean_key(session, "session")
        return ref.write(lambda c, found: order.pop(c, ref.kind, ref.address, found.id, session), exclusive=False)

    _aadd = twin(add)  # apart, or type checkers would give `aadd` the inherited signature, without `session`
    aadd = _aadd
    ahistory = twin(history)
    alatest = twin(latest)
    asessions = twin(sessions)
    apop = twin(pop)
