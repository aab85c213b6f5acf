"""A memory as mem0's `get_all` returns it."""

from typing import Any

from memdb.importing.chats import digest, fields, string, time_in
from memdb.records import Fact

SOURCE = "mem0"
# The field of a fact's metadata that says which version of the memory it is.
CHANGED_AT = "mem0_updated_at"
_KEPT = ("agent_id", "app_id", "run_id", "actor_id", "categories")


def is_memory(item: dict[str, Any]) -> bool:
    return isinstance(item.get("memory"), str) and not item.keys().isdisjoint({"id", "user_id", "hash"})


def read_memory(item: dict[str, Any]) -> Fact:
    metadata = (
        {"source": SOURCE} | fields(item.get("metadata")) | {name: item[name] for name in _KEPT if item.get(name)}
    )
    created = time_in(item.get("created_at"))
    if changed := time_in(item.get("updated_at")) or created:
        metadata[CHANGED_AT] = changed.isoformat()
    return Fact(
        key=string(item.get("id")) or digest([item["memory"]]),
        text=item["memory"],
        metadata=metadata,
        created_at=created or changed,
        expires_at=time_in(item.get("expiration_date")),
    )


def is_newer(given: Fact, stored: Fact) -> bool:
    """If not, a text that differs is an older version, or has been corrected in memdb since."""
    new, old = (time_in(fact.metadata.get(CHANGED_AT)) for fact in (given, stored))
    return new is None or (old is not None and new > old)
