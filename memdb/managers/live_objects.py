"""The live objects, such as an agent's actions, that this process stored as records."""

from dataclasses import replace
from typing import Any, Generic
from weakref import WeakKeyDictionary

from memdb.client import Database, Handle
from memdb.collection import Collection
from memdb.engine.kind import Entry
from memdb.records import R

# By kind and collection name, then by key: what was stored, and the object that it stands for.
_Collections = dict[tuple[str, str], dict[str, tuple[Entry, object]]]

_by_address: dict[str, _Collections] = {}
_by_handle: WeakKeyDictionary[Handle, _Collections] = WeakKeyDictionary()


class LiveObjects(Generic[R]):
    """A view of one collection's live objects, which every manager of it in this process shares.

    Each step is one operation on a dict, so threads need no lock, and a fork can inherit none that is held.
    """

    def __init__(self, db: Handle, collection: Collection[R]) -> None:
        self._kind = collection.kind
        self._objects = _collections_of(db).setdefault((collection.kind.name, collection.name), {})

    def remember(self, record: R, live: object) -> None:
        """Note that `record`, which has just been stored, stands for `live`."""
        entry = self._entry(record)
        self._objects[entry.key] = entry, live

    def resolve(self, record: R) -> Any:
        """The live object, if `record`, as just read, still equals what was stored for it. Otherwise `record`."""
        known = self._objects.get(str(self._kind.key_of(record)))
        return known[1] if known is not None and known[0] == self._entry(record) else record

    def forget(self, key: str) -> None:
        self._objects.pop(key, None)

    def clear(self) -> None:
        self._objects.clear()

    def _entry(self, record: R) -> Entry:
        # A copy in stored form: later changes to the record do not reach it, and a tuple equals the list read back.
        return replace(self._kind.to_entry(record), created_at=None)


def _collections_of(db: Handle) -> _Collections:
    address = repr(db)
    # A transaction's handle, or a URL that leaves everything to a service file or a creator, names no database.
    if isinstance(db, Database) and not address.endswith("://>"):
        return _by_address.setdefault(address, {})
    return _by_handle.setdefault(db, {})
