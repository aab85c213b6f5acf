"""A session of a collection of messages as an OpenAI Agents SDK session."""

import json
import re
from collections.abc import Mapping
from typing import Any, cast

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
    """The session `session_id` of `db.messages(collection_name)`, with a message for each item."""

    def __init__(
        self,
        session_id: str,
        db: Handle,
        *,
        collection_name: str = "default",
        session_settings: SessionSettings | None = None,
    ) -> None:
        if not isinstance(session_id, str):
            raise InvalidInputError(f"session_id must be a string, not {type(session_id).__name__}.")
        if not isinstance(db, Handle):
            raise InvalidInputError(f"db must be what memdb.connect() or its scope() returns, not {type(db).__name__}.")
        self.session_id = session_id
        self.session_settings = SessionSettings().resolve(session_settings)
        self.collection: Messages = db.messages(collection_name)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The items, or the last `limit` of them, oldest first."""
        if limit is None and self.session_settings is not None:
            limit = self.session_settings.limit
        # The SDK's Runner itself drops a result whose call is cut off.
        return [_item(message) for message in await self.collection.ahistory(self.session_id, limit=limit, exact=True)]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Append the items, all or none."""
        await self.collection.aadd([_storable(item) for item in items], session=self.session_id)

    async def pop_item(self) -> TResponseInputItem | None:
        """Remove the last item and return it. No two callers get the same one."""
        message = await self.collection.apop(self.session_id)
        return None if message is None else _item(message)

    async def clear_session(self) -> None:
        await self.collection.adelete(where={"session": self.session_id})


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
    said = {name: item[name] for name in ("role", "content", "output") if name in item}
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
