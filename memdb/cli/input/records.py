"""From a row of a file to a record."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

from memdb.cli.input.columns import text_field, types_of
from memdb.cli.input.times import TIME_FIELDS, read_time
from memdb.errors import InvalidInputError
from memdb.formats.record_cells import LAST_COLUMNS

if TYPE_CHECKING:
    import memdb
    from memdb.records import R

# Where the key is a UUID, another program's id gives the same one each time, so that adding a file again replaces it.
_KEY_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_OID, "memdb")


@dataclass
class RowReading:
    """How the rows of one file become a collection's records."""

    collection: memdb.Collection[Any]
    key_field: str | None = None
    text_field: str | None = None
    string_fields: tuple[str, ...] = ()
    zone: tzinfo | None = None
    # Whether the file is CSV from `memdb list`, whose columns are all fields of the record.
    listed: bool = False

    @property
    def record(self) -> type[memdb.Record]:
        return self.collection.kind.record

    def text_columns(self, names: Collection[str]) -> set[str]:
        """The columns whose cells stay text even if all are numbers."""
        options = [("--key-field", self.key_field), ("--text-field", self.text_field)]
        options += [("--string-field", name) for name in self.string_fields]
        return {_named(names, name, option) for option, name in options if name is not None}

    def is_text_field(self, name: str) -> bool:
        return self.text_field is not None and name.casefold() == self.text_field.casefold()

    def check_header(self, names: Collection[str]) -> None:
        """Without this, a file that is no table at all could pass for one with no rows."""
        wanted = text_field(self.collection)
        if self.text_field is None and wanted not in names and self.record.model_fields[wanted].is_required():
            raise _missing(self.record, wanted, names)

    def check_key(self, cells: Mapping[str, str]) -> None:
        name = self.collection.kind.key if self.key_field is None else _named(cells, self.key_field, "--key-field")
        if cells.get(name) == "":
            raise InvalidInputError(f"{name}: is empty. Give each row a key.")

    def record_of(self, row: dict[str, Any]) -> memdb.Record:
        key, text = self.collection.kind.key, text_field(self.collection)
        chosen = {
            field: _named(row, name, option)
            for field, name, option in ((key, self.key_field, "--key-field"), (text, self.text_field, "--text-field"))
            if name is not None
        }
        fields = {name: value for name, value in row.items() if name not in (*chosen, *chosen.values())}
        fields |= {field: row[name] for field, name in chosen.items()}
        # A field of the row that has given way to the chosen one.
        displaced = {field: row[field] for field in chosen if field in row and field not in chosen.values()}
        if key in chosen and fields[key] in (None, ""):
            raise InvalidInputError(f"{chosen[key]}: is empty. Give each row a key.")
        # pandas writes whole numbers so if their column ever had a gap. A larger float has lost digits.
        if isinstance(number := fields.get(key), float) and number.is_integer() and abs(number) < 2**53:
            fields[key] = int(number)
        if type(fields.get(key)) is int:
            fields[key] = str(fields[key])
        if key in chosen and uuid.UUID in types_of(self.record, key) and isinstance(fields[key], str):
            try:
                uuid.UUID(fields[key])
            except ValueError:
                displaced[chosen[key]], fields[key] = row[chosen[key]], uuid.uuid5(_KEY_NAMESPACE, ascii(fields[key]))
        return self._built(fields, displaced)

    def _built(self, row: dict[str, Any], displaced: dict[str, Any]) -> memdb.Record:
        """Fields that the record does not have go into its metadata."""
        from pydantic import ValidationError

        record = self.record
        # Another program's `expires_at`, such as a coupon's, must not delete the record. memdb's own rows, as `list`
        # and `get` print them, are known by their `created_at` and `metadata`.
        is_own = self.listed or row.keys() >= set(LAST_COLUMNS)
        known = record.model_fields.keys() - (() if is_own else ("expires_at", "updated_at"))
        fields = {name: value for name, value in row.items() if name in known}
        unknown = {name: value for name, value in row.items() if name not in known} | displaced
        # Table exports write null for a cell that was left empty.
        fields = {name: value for name, value in fields.items() if value is not None or not _has_default(record, name)}
        metadata = fields.get("metadata", {})
        if unknown and isinstance(metadata, dict):
            if clash := next((name for name in unknown if name in metadata), None):
                raise InvalidInputError(
                    f"{clash[:60]}: is both a field of the row and a key of its metadata. Rename one."
                )
            fields["metadata"] = metadata | unknown
        try:
            return record(**with_times(record, fields, self.zone))
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"]))[:120]
            if problem["type"] == "missing" and field in known:
                raise _missing(record, field, row, text=field == text_field(self.collection)) from None
            raise InvalidInputError(f"{field}: {problem['msg']}.") from None


def with_times(record: type[memdb.Record], fields: dict[str, Any], zone: tzinfo | None) -> dict[str, Any]:
    """The fields, with each of the record's own times that is spelt as a string read."""
    times: dict[str, datetime | float] = {}
    for name in TIME_FIELDS:
        if name in record.model_fields and (moment := read_time(name, fields.get(name), zone)):
            times[name] = moment.timestamp() if name == "timestamp" else moment
    return fields | times


def _named(names: Collection[str], wanted: str, option: str) -> str:
    """The field that an option names, in whatever case."""
    if wanted in names:
        return wanted
    if len(alike := [name for name in names if name.casefold() == wanted.casefold()]) == 1:
        return alike[0]
    raise InvalidInputError(f"{wanted}: is missing, and {option} names it. This row has {_listed(names)}.")


def _missing(record: type[memdb.Record], field: str, names: Collection[str], *, text: bool = True) -> InvalidInputError:
    required = ", ".join(name for name, info in record.model_fields.items() if info.is_required())
    way_out = " If it has another name, give --text-field." if text else ""
    return InvalidInputError(f"{field}: is missing. Each row needs {required}; this one has {_listed(names)}.{way_out}")


def _listed(names: Collection[str]) -> str:
    return ", ".join(names)[:200] or "no fields"


def _has_default(record: type[R], name: str) -> bool:
    """Whether the field has a default, and no meaning of its own for null."""
    info = record.model_fields[name]
    return not info.is_required() and type(None) not in getattr(info.annotation, "__args__", ())
