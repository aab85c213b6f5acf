"""The live objects, such as an agent's actions, that this process stored as records."""

from dataclasses import replace
from typing import Any, Generic
from weakref import WeakKeyDictionary

from memdb.collection import Collection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Address
from memdb.engine.kind import Entry
from memdb.handle import Handle
from memdb.records import R

# By address, then by key: what was stored, and the object that it stands for.
_Collections = dict[Address, dict[str, tuple[Entry, object]]]

_by_url: dict[str, _Collections] = {}
_by_provider: WeakKeyDictionary[Provider, _Collections] = WeakKeyDictionary()


class LiveObjects(Generic[R]):
    """A view of one collection's live objects, which every manager of it in this process shares.

    Each step is one operation on a dict, so threads need no lock, and a fork can inherit none that is held.
    """

    def __init__(self, db: Handle, collection: Collection[R]) -> None:
        self._kind = collection.kind
        self._collections, self._address = _collections_of(db), collection._ref.address

    @property
    def _objects(self) -> dict[str, tuple[Entry, object]]:
        # Only `remember` makes an entry, so that memory does not grow with the scopes that are only read.
        return self._collections.get(self._address, {})

    def remember(self, record: R, live: object) -> None:
        """Note that `record`, which has just been stored, stands for `live`."""
        entry = self._entry(record)
        self._collections.setdefault(self._address, {})[entry.key] = entry, live

    def resolve(self, record: R) -> Any:
        """The live object, if `record`, as just read, still equals what was stored for it. Otherwise `record`."""
        known = self._objects.get(str(self._kind.key_of(record)))
        return known[1] if known is not None and known[0] == self._entry(record) else record

    def forget(self, key: str) -> None:
        self._objects.pop(key, None)

    def clear(self) -> None:
        self._collections.pop(self._address, None)

    def _entry(self, record: R) -> Entry:
        # A copy in stored form: later changes to the record do not reach it, and a tuple equals the list read back.
        return replace(self._kind.to_entry(record), created_at=None)


def _collections_of(db: Handle) -> _Collections:
    url = str(db._pool)
    # Shared by URL, unless the writes are still uncommitted, or a service file and not the URL names the database.
    if db._provider.joined or url.endswith("://"):
        return _by_provider.setdefault(db._provider, {})
    return _by_url.setdefault(url, {})
