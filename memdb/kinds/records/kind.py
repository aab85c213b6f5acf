"""How a caller's model maps to an entry: its fields are the metadata, so they are filtered and indexed as that is."""

import functools
import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from memdb.engine import values
from memdb.engine.filters.paths import metadata_path
from memdb.engine.kind import Entry, Kind
from memdb.errors import InvalidInputError
from memdb.formats.json_size import check_json_size
from memdb.kinds.records.fields import lost_fields, no_such_field, spelt_path
from memdb.records import R, Text, added_fields
from memdb.settings import MAX_METADATA_BYTES, MAX_NESTING, MAX_TEXT_BYTES

_SINCE = "0005"
# How pydantic spells a SecretStr.
_HIDDEN = "**********"

# The records with no model at hand, as commands and exports see them.
STORED = Kind("records", since=_SINCE, record=Text, searched=["text"])


class ModelKind(Kind[R]):
    def __init__(self, model: type[R], key: str, search: tuple[str, ...]) -> None:
        super().__init__(STORED.name, since=_SINCE, record=Text, searched=["text"])  # type: ignore[arg-type]
        self.record = model
        self._key_field, self._searched_fields = key, search
        for name in (key, *search):
            if name not in model.model_fields:
                raise no_such_field(model, name)
        self.for_updates = _CheckedKind(self)

    def to_entry(self, record: Any) -> Entry:
        model = self.record
        if not isinstance(record, model):
            raise values.wrong_type("Each item", f"a {model.__name__}", record)
        if extra := added_fields(type(record), model):
            raise InvalidInputError(
                f"{type(record).__name__} has fields that {model.__name__} would not keep ({', '.join(sorted(extra))})."
            )
        fields = self.dump(record)
        key = self.key_of(record)
        # A field may have been assigned to since the record was built, and what is stored must read back.
        spelt = json.dumps(fields)
        read = self.parse(key, spelt)
        if _HIDDEN in spelt and read != record:
            raise InvalidInputError(f"{model.__name__} has a secret field, of which only asterisks would be stored.")
        if lost := next(lost_fields(record, read), None):
            raise InvalidInputError(
                f"{lost} would not come back from the model's JSON. Give a field the same alias for writing and "
                "reading, with alias=, and declare a nested model as the class that it is."
            )
        return Entry(key=key, text=self.text_of(record), metadata=fields, created_at=None, columns={})

    def to_record(self, row: Sequence[Any]) -> R:
        return self.parse(row[0], row[2])

    def dump(self, record: R) -> dict[str, Any]:
        check_json_size(record, self.record.__name__, MAX_METADATA_BYTES)
        try:
            fields = record.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)
        except ValueError as error:
            raise InvalidInputError(f"A field of {self.record.__name__} has no JSON form: {error}") from None
        cleaned: dict[str, Any] = values.clean_json(fields, self.record.__name__)
        return cleaned

    def parse(self, key: str, spelt: str) -> R:
        try:
            return self.record.model_validate_json(spelt)
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"])) or "the whole"
            raise InvalidInputError(
                f"Record {key!r} does not fit {self.record.__name__}: {field}: {problem['msg']}. "
                "Give the field a value that fits, or give the model a default or a validator for it."
            ) from error

    def key_of(self, record: R) -> str:
        return values.clean_key(spelt_key(getattr(record, self._key_field)), self._key_field)

    def text_of(self, record: R) -> str:
        """The searched fields, and each member of one that is a list, a line each."""
        found = (to_jsonable_python(getattr(record, name), serialize_unknown=True) for name in self._searched_fields)
        parts = (part for value in found for part in (value if isinstance(value, list) else [value]))
        return values.clean_text("\n".join(str(part) for part in parts if part not in (None, "")), "The searched text")

    def plain_filter(self, where: Any, depth: int = 0) -> Any:
        if not depth:
            check_json_size(where, "where", 2 * MAX_TEXT_BYTES)
        # What is malformed is left as it is, for the filter's compiler to name.
        if depth > 2 * MAX_NESTING or not isinstance(where, Mapping | list | tuple):
            return where
        if not isinstance(where, Mapping):
            return [self.plain_filter(part, depth + 1) for part in where]
        plain = {}
        for name, value in where.items():
            if str(name).startswith("$"):
                plain[name] = self.plain_filter(value, depth + 1)
            else:
                plain[self._path(name)] = _as_stored(value, depth)
        return plain

    def plain_changes(self, changes: Any) -> Any:
        """The same for `update`'s `set` or `increment`."""
        if not isinstance(changes, Mapping):
            return changes
        check_json_size(changes, "The update", MAX_METADATA_BYTES)
        for name in changes:
            if _first_step(name) in {self._key_field, *self._searched_fields}:
                raise InvalidInputError(
                    f"Field {name!r} is the key or searched text: add the record again to change it."
                )
        return {self._path(name): _as_stored(value, 0) for name, value in changes.items()}

    def _path(self, name: str) -> str:
        first = _first_step(name)
        if first not in self.record.model_fields and name in self.fields and name not in self.searched:
            return name
        path = metadata_path(f"metadata[{json.dumps(first)}]{str(name)[len(first) :]}")
        return "metadata" + "".join(f"[{json.dumps(step)}]" for step in spelt_path(self.record, path))


class _CheckedKind(Kind[Text]):
    """An update changes the stored JSON, so it can mend a record that no longer fits, and keeps unknown fields."""

    def __init__(self, typed: ModelKind[Any]) -> None:
        super().__init__(STORED.name, since=_SINCE, record=Text, searched=["text"])
        self._typed = typed

    def to_entry(self, record: Any) -> Entry:
        entry = super().to_entry(record)
        entry.metadata.update(self._typed.dump(self._typed.parse(entry.key, json.dumps(entry.metadata))))
        return entry


def model_kind(model: type[R], key: str, search: str | Sequence[str]) -> ModelKind[R]:
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise InvalidInputError(f"records() takes a pydantic model's class, not {model!r:.100}.")
    names = (search,) if isinstance(search, str) else tuple(search) if isinstance(search, Sequence) else (search,)
    return _cached_kind(model, values.clean_key(key), tuple(values.clean_key(name, "search") for name in names))


# Statements are cached by kind, so a program that opens its collection for each request must get the same one.
_cached_kind = functools.lru_cache(256)(ModelKind)


def spelt_key(key: object) -> object:
    """A key field's value, such as a number, a date or an enum's member, as text. `clean_key` refuses what is not."""
    plain = key if type(key) is str else to_jsonable_python(key, serialize_unknown=True)
    return str(plain) if type(plain) is int else plain


def _first_step(name: object) -> str:
    return re.split(r"[.\[]", str(name), maxsplit=1)[0]


def _as_stored(value: Any, depth: int) -> Any:
    """A value as the model's JSON spells it. An aware time stays one, so that a filter compares instants."""
    if depth > 2 * MAX_NESTING or (isinstance(value, datetime) and value.utcoffset() is not None):
        return value
    if isinstance(value, Mapping):
        if any(isinstance(value.get(operator), Decimal | timedelta) for operator in ("$gt", "$gte", "$lt", "$lte")):
            raise InvalidInputError(
                "A Decimal or a timedelta is stored as text, which does not sort as its value does. "
                "To filter by a range, give the model an int or a float field."
            )
        return {name: _as_stored(member, depth + 1) for name, member in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_as_stored(member, depth + 1) for member in value]
    try:
        return to_jsonable_python(value)
    except PydanticSerializationError:
        return value
