"""A memory service for Google's Agent Development Kit."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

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

from memdb import Fact, Handle, Message, RecallHit
from memdb.integrations.agent_runs import Turn, checked_handle, scope_of

__all__ = ["MemdbMemoryService"]


class MemdbMemoryService(BaseMemoryService):
    """Keeps each user's memory in `db.scope(app_name, user_id)`. A search is a `recall` of that scope."""

    def __init__(self, db: Handle, *, collection_name: str = "default", max_tokens: int = 1000) -> None:
        self._db = checked_handle(db)
        self._collection_name = collection_name
        self._max_tokens = max_tokens

    async def add_session_to_memory(self, session: Session) -> None:
        """Store what was said and is not stored yet."""
        await self.add_events_to_memory(
            app_name=session.app_name, user_id=session.user_id, events=session.events, session_id=session.id
        )

    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Tools' results are left out, since those of `load_memory` are recalled text. A rewound turn is deleted."""
        messages = self._scope(app_name, user_id).messages(self._collection_name)
        kept, rewound = _split_at_rewinds(events)
        items = [
            {
                "role": turn.role,
                "content": turn.text,
                "key": turn.key,
                "created_at": datetime.fromtimestamp(event.timestamp, UTC),
                "metadata": {**(custom_metadata or {}), "author": event.author},
            }
            for event in kept
            if (turn := _turn(event)).text.strip() and not event.partial
        ]
        await messages.aadd(items, session=session_id or "default", on_conflict="skip")
        await messages.adelete([_turn(event).key for event in rewound])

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
        id=hit.key,
        content=Content(role=role, parts=[Part(text=text)]),
        author=author,
        timestamp=created_at.isoformat() if isinstance(created_at, datetime) else None,
        custom_metadata={"collection": hit.collection.label},
    )
