"""A collection of the caller's own model."""

import copy
import dataclasses
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from enum import Enum
from typing import Any
from uuid import UUID

from memdb.arguments import Where
from memdb.collection import Collection
from memdb.connections.twins import twin
from memdb.engine.kind import Kind
from memdb.kinds.records.kind import STORED, ModelKind, spelt_key
from memdb.records import R, Usage

Key = str | int | UUID | date | Enum


class Records(Collection[R]):
    """Instances of a pydantic model, by one of their fields. Opened without the model, they read as `Text`."""

    kind = STORED

    def get(self, key: Key) -> R | None:
        """The record with this key, equal to what was added."""
        return self.get_many([key])[0]

    def get_many(self, keys: Iterable[Key]) -> list[R | None]:
        """The record of each key, in order, or None where there is none."""
        return super().get_many(_as_text(keys))

    def feedback(self, keys: Iterable[Key] | Key, *, helped: bool, query: str | None = None) -> None:
        """Count a use of each record. One that helped with a `query` learns to be found by such queries."""
        super().feedback(_as_text(keys if isinstance(keys, Iterable) else [keys]), helped=helped, query=query)

    def usage(self, key: Key) -> Usage:
        """The record's counts, utility and kept queries. Raises `NotFoundError` for an unknown key."""
        return super().usage(*_as_text([key]))

    def unlearn(
        self, keys: Iterable[Key] | Key | None = None, *, where: Where | None = None, query: str | None = None
    ) -> int:
        """Forget these records' feedback or, with `query`, only that kept query. Returns how many records changed."""
        return super().unlearn(
            _as_text(keys if isinstance(keys, Iterable | None) else [keys]), where=where, query=query
        )

    def delete(self, keys: Iterable[Key] | UUID | None = None, *, where: Where | None = None) -> int:
        """Remove the records that have one of the keys and pass `where`, and return how many there were."""
        return super().delete(_as_text(keys), where=where)

    def expire(self, keys: Iterable[Key] | UUID | None = None, *, where: Where | None = None, ttl: timedelta) -> int:
        """Make records expire `ttl` from now, without changing `updated_at`, and return how many matched."""
        return super().expire(_as_text(keys), where=where, ttl=ttl)

    def update(
        self,
        keys: Iterable[Key] | UUID | None = None,
        *,
        where: Where | None = None,
        set: Mapping[str, Any] | None = None,
        increment: Mapping[str, float] | None = None,
    ) -> int:
        """Change fields other than the key and the searched ones. Each record must fit the model afterwards."""
        if not isinstance(kind := self.kind, ModelKind):
            return super().update(_as_text(keys), where=where, set=set, increment=increment)
        return with_kind(self, kind.for_updates).update(
            keys, where=kind.plain_filter(where), set=kind.plain_changes(set), increment=kind.plain_changes(increment)
        )

    # Again, so that type checkers let these take an int too.
    aget = twin(get)  # type: ignore[arg-type]
    aget_many = twin(get_many)  # type: ignore[arg-type]
    afeedback = twin(feedback)  # type: ignore[arg-type]
    ausage = twin(usage)  # type: ignore[arg-type]
    aunlearn = twin(unlearn)  # type: ignore[arg-type]
    adelete = twin(delete)  # type: ignore[arg-type]
    aexpire = twin(expire)  # type: ignore[arg-type]
    aupdate = twin(update)  # type: ignore[arg-type]


def with_kind(records: Records[Any], kind: Kind[Any]) -> Records[Any]:
    """The same collection, read and written through another kind."""
    other = copy.copy(records)
    vars(other).update(kind=kind, _ref=dataclasses.replace(records._ref, kind=kind))
    return other


def _as_text(keys: Any) -> Any:
    if isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
        return keys
    return [spelt_key(key) if isinstance(key, Key) else key for key in keys]
