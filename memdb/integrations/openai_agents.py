"""A session of a collection of messages as an OpenAI Agents SDK session."""

import json
import re
from collections.abc import Mapping
from typing import Any, cast
from uuid import uuid4

try:
    from agents import SessionSettings, TResponseInputItem
    from agents.memory import SessionABC
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{__name__} needs memdb\'s extra "openai-agents" ({error}). Install that, or run: pip install openai-agents'
    ) from error

from memdb import Handle, InvalidInputError, Message, Messages
from memdb.formats.json_size import check_json_size
from memdb.settings import MAX_TEXT_BYTES

__all__ = ["MemdbSession"]

# In JSON, a NUL or a lone surrogate, which memdb would replace.
_REPLACED = re.compile(r"\\u0000|[\ud800-\udfff]")
# `add` takes these from a dict as the message's own, and leaves them out of the payload.
_TAKEN = Message.model_fields.keys() - {"role"}
_VERBATIM = "memdb_verbatim"


class MemdbSession(SessionABC):
    """The session `session_id` of `db.messages(collection_name)`, with a message for each item.

    With `archive`, `clear_session` moves the messages to a session of their own, where `recall` still finds them.
    """

    def __init__(
        self,
        session_id: str,
        db: Handle,
        *,
        collection_name: str = "default",
        session_settings: SessionSettings | None = None,
        archive: bool = False,
    ) -> None:
        if not isinstance(session_id, str):
            raise InvalidInputError(f"session_id must be a string, not {type(session_id).__name__}.")
        if not isinstance(db, Handle):
            raise InvalidInputError(f"db must be what memdb.connect() or its scope() returns, not {type(db).__name__}.")
        self.session_id = session_id
        self.session_settings = SessionSettings().resolve(session_settings)
        self.collection: Messages = db.messages(collection_name)
        self.archive = archive
        self._just_archived = False

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The items, or the last `limit` of them, oldest first."""
        if limit is None and self.session_settings is not None:
            limit = self.session_settings.limit
        # The SDK's Runner itself drops a result whose call is cut off.
        return [_item(message) for message in await self.collection.ahistory(self.session_id, limit=limit, exact=True)]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Append the items, all or none."""
        storable = [_storable(item) for item in items]
        if self._just_archived and any(item.get("type") == "compaction" for item in storable):
            # Compaction repeats turns that are in the archive. With text, they would be recalled as said today.
            storable = [_verbatim(dict(item), {}) for item in items]
        await self.collection.aadd(storable, session=self.session_id)
        self._just_archived = False

    async def pop_item(self) -> TResponseInputItem | None:
        """Remove the last item and return it. No two callers get the same one."""
        message = await self.collection.apop(self.session_id)
        return None if message is None else _item(message)

    async def clear_session(self) -> None:
        """Delete the items and any archive of them or, with `archive`, archive them."""
        current, origin = {"session": self.session_id}, {"metadata.archived_from": self.session_id}
        if self.archive:
            # A random name is no other session's.
            await self.collection.aupdate(where=current, set={"session": f"archive-{uuid4()}", **origin})
            self._just_archived = True
        else:
            await self.collection.adelete(where={"$or": [current, origin]})


def _storable(item: object) -> Mapping[str, Any]:
    """The item itself if `add` keeps it whole. Otherwise what it says, with the item beside it as escaped JSON."""
    if not isinstance(item, dict):
        raise InvalidInputError(f"Each item must be a dict in the Responses API's format, not {type(item).__name__}.")
    check_json_size(item, "An item", MAX_TEXT_BYTES)
    try:
        spelt = json.dumps(item, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"Each item must be JSON: {error}.") from error
    # The API keeps gaining types of item, and `add` refuses one that it does not know.
    of_tool = str(item.get("type")).endswith(("_call", "_output"))
    known = of_tool or item.get("type") == "reasoning" or item.keys() >= {"role", "content"}
    if known and item.keys().isdisjoint({*_TAKEN, _VERBATIM}) and not _REPLACED.search(spelt):
        return item
    return _verbatim(item, {name: item[name] for name in ("role", "content", "output") if name in item})


def _verbatim(item: dict[str, Any], said: dict[str, Any]) -> Mapping[str, Any]:
    return (
        {"role": "assistant", "content": None}
        | said
        | {"type": item.get("type") or "message", _VERBATIM: json.dumps(item)}
    )


def _item(message: Message) -> TResponseInputItem:
    payload = message.payload
    if not isinstance(payload, dict) or payload.keys().isdisjoint({"role", "type"}):
        payload = {"role": message.role, "content": message.text}
    return cast(TResponseInputItem, json.loads(payload[_VERBATIM]) if _VERBATIM in payload else payload)
