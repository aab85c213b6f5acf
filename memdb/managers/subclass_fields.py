"""Keeping the fields that a user's subclass adds to a record, which a collection has no columns for."""

import functools
import logging
from typing import Any, TypeVar

from pydantic import BaseModel

from memdb.engine.kind import Kind
from memdb.errors import InvalidInputError
from memdb.records import Record, Skill
from memdb.secret_defaults import holds_secret

logger = logging.getLogger("memdb")


R = TypeVar("R", bound=Record)


def as_base(record: R, kind: Kind[R]) -> R:
    """The record as the kind's own class, with a subclass's fields in its metadata. The caller's is not changed."""
    if type(record) is kind.record:
        return record
    base = kind.validated({name: getattr(record, name) for name in inherited_fields(record, kind.record)})
    added = added_fields(record, kind.record)
    if isinstance(record, Skill):
        for name in [name for name, value in added.items() if holds_secret(name, value)]:
            del added[name]
            _warn_once(type(record).__name__, name, "looks like a secret", "Put it in metadata")
    base.metadata = merged(base.metadata, added)
    return base


def added_fields(source: object, model: type[BaseModel]) -> dict[str, Any]:
    """As JSON, the fields of a pydantic object that `model` lacks, except those declared with `exclude=True`."""
    added: dict[str, Any] = {}
    if isinstance(source, BaseModel):
        inherited = inherited_fields(source, model)
        for name in (*type(source).model_fields, *(source.model_extra or ())):
            if name not in inherited:
                try:
                    added |= source.model_dump(mode="json", include={name}, warnings=False)
                except ValueError:  # it has no JSON form, or contains itself
                    _warn_once(type(source).__name__, name, "has no JSON form", "Give it a serializer")
    return added


def inherited_fields(source: object, model: type[BaseModel]) -> set[str]:
    """The model's fields. On another library's object, `expires_at` and `updated_at` mean something else."""
    return set(model.model_fields) - (set() if isinstance(source, model) else {"expires_at", "updated_at"})


def merged(metadata: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    for name, value in added.items():
        if metadata.get(name, value) != value:
            raise InvalidInputError(
                f"A subclass's field {name!r} is stored in metadata, which has another value under it. Rename one."
            )
    return metadata | added


@functools.cache
def _warn_once(owner: str, name: str, problem: str, remedy: str) -> None:
    logger.warning(
        "%s.%s %s, so it is not stored. %s, or declare it with Field(exclude=True).", owner, name, problem, remedy
    )
