"""A memory service for Google's Agent Development Kit."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from urllib.parse import quote, unquote

try:
    from google.adk.events import Event
    from google.adk.memory.base_memory_service import BaseMemoryService, SearchMemoryResponse
    from google.adk.memory.memory_entry import MemoryEntry
    from google.adk.sessions import Session
    from google.genai.types import Content, Part
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{__name__} needs memdb\'s extra "google-adk" ({error}). Install that, or run: pip install google-adk'
    ) from error

from memdb import Fact, Handle, Message, RecallHit, Text
from memdb.integrations.agent_runs import Turn, checked_handle, scope_of

__all__ = ["MemdbMemoryService"]


class MemdbMemoryService(BaseMemoryService):
    """Keeps each user's memory in `db.scope(app_name, user_id)`. A search is a `recall` of that scope."""

    def __init__(self, db: Handle, *, collection_name: str = "default", max_tokens: int = 1000) -> None:
        self._db = checked_handle(db)
        self._collection_name = collection_name
        self._max_tokens = max_tokens

    async def add_session_to_memory(self, session: Session) -> None:
        """Store what was said since the session was last added. So a turn that was forgotten does not come back."""
        scope = self._scope(session.app_name, session.user_id)
        marks = scope.texts(f"{self._collection_name}-adk-sessions", embedder=None)
        mark, ids = await marks.aget(session.id), [event.id for event in session.events]
        last = mark.metadata.get("last_event", "") if mark else ""
        await self._add(scope, session.events, session.id, {}, set(ids[: ids.index(last) + 1] if last in ids else []))
        if ids:
            await marks.aadd(Text(key=session.id, text="", metadata={"last_event": ids[-1]}))

    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        await self._add(self._scope(app_name, user_id), events, session_id or "default", custom_metadata or {}, set())

    async def add_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        memories: Sequence[MemoryEntry],
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Store each as a fact, all or none."""
        shared = dict(custom_metadata or {})
        facts = [Fact(text=_text(each.content), metadata=shared | each.custom_metadata) for each in memories]
        await self._scope(app_name, user_id).facts(self._collection_name).aadd(facts)

    async def search_memory(self, *, app_name: str, user_id: str, query: str) -> SearchMemoryResponse:
        """Pinned facts and other records, best first, and then turns in the order in which they were spoken."""
        hits = (await self._scope(app_name, user_id).arecall(query, max_tokens=self._max_tokens)).hits
        turns = sorted((hit for hit in hits if isinstance(hit.item, Message)), key=lambda hit: hit.item.created_at)
        others = [hit for hit in hits if not isinstance(hit.item, Message)]
        return SearchMemoryResponse(memories=[_entry(hit) for hit in (*others, *turns)])

    async def delete_memory(self, *, app_name: str, user_id: str, memory_id: str | None = None) -> None:
        """Forget an entry that `search_memory` gave, with its sources or what was learned from it."""
        label, found, key = (memory_id or "").partition(":")
        if found:
            await self._scope(app_name, user_id).aforget([(unquote(label), key)])

    async def _add(
        self, scope: Handle, events: Sequence[Event], session: str, metadata: Mapping[str, object], added: set[str]
    ) -> None:
        """Tools' results are left out, since those of `load_memory` are recalled text. A rewound turn is deleted."""
        kept, rewound = _split_at_rewinds(events)
        items = [
            {
                "role": turn.role,
                "content": turn.text,
                "key": turn.key,
                "created_at": datetime.fromtimestamp(event.timestamp, UTC),
                "metadata": {**metadata, "author": event.author},
            }
            for event in kept
            if event.id not in added and not event.partial and (turn := _turn(event)).text.strip()
        ]
        messages = scope.messages(self._collection_name)
        await messages.aadd(items, session=session, on_conflict="skip")
        await messages.adelete([_turn(event).key for event in rewound])

    def _scope(self, app_name: str, user_id: str) -> Handle:
        return scope_of(self._db, (app_name, user_id), "Give the run an app_name and a user_id.")


def _split_at_rewinds(events: Sequence[Event]) -> tuple[list[Event], list[Event]]:
    """The events that stand, and those that a rewind took back."""
    firsts = {event.invocation_id: at for at, event in reversed(list(enumerate(events)))}
    kept, rewound, start = [], [], len(events)
    for at, event in reversed(list(enumerate(events))):
        if at >= start:
            rewound.append(event)
        else:
            kept.append(event)
            start = min(start, firsts.get(event.actions.rewind_before_invocation_id or "?", start))
    return kept[::-1], rewound


def _turn(event: Event) -> Turn:
    return Turn("user" if event.author == "user" else "assistant", _text(event.content), event.id)


def _text(content: Content | None) -> str:
    return "\n".join(part.text for part in (content and content.parts) or [] if part.text and not part.thought)


def _entry(hit: RecallHit) -> MemoryEntry:
    text, author, role = hit.text, None, "user"
    if isinstance(message := hit.item, Message):
        # ADK prints the author itself.
        text = text.removeprefix(f"{message.speaker or message.role}: ")
        author = str(message.metadata.get("author") or message.speaker or message.role)
        role = "model" if message.role == "assistant" else "user"
    created_at = getattr(hit.item, "created_at", None)
    return MemoryEntry(
        id=f"{quote(hit.collection.label)}:{hit.key}",
        content=Content(role=role, parts=[Part(text=text)]),
        author=author,
        timestamp=created_at.isoformat() if isinstance(created_at, datetime) else None,
    )
