"""How a kind of record maps to an entry and to a row of the kind's own table."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from typing import Any, Generic, NamedTuple, cast

from pydantic import ValidationError
from sqlalchemy import JSON, Boolean, Column, Double, Integer, Text

from memdb.engine import values
from memdb.engine.hooks import Hooks
from memdb.engine.recalled import Recalled
from memdb.engine.search.signals import OwnRanking
from memdb.engine.tables import KindRow
from memdb.errors import InvalidInputError
from memdb.records import R, Record, added_fields
from memdb.settings import MAX_TEXT_BYTES

# The SQL type of each JSON type that a field may have.
TEXT, NUMBER, TIME = "text", "numeric", "timestamptz"


@dataclass(frozen=True)
class Field:
    """A field that `where` may name: its SQL over entry `e` and kind's row `k`, and its type."""

    sql: str
    type: str
    # Whether its table has an index on its first INDEXED_PREFIX characters.
    prefix_indexed: bool = False
    # Whether `sql` reads `k`, which must then be joined.
    on_kind_row: bool = False


KEY = Field("e.key", TEXT)
_OF_FEEDBACK = "coalesce((select {} from memdb.feedback where (collection_id, entry_id) = (e.collection_id, e.id)), {})"
_USAGE = {
    "helped": Field(_OF_FEEDBACK.format("helped", 0), NUMBER),
    "failed": Field(_OF_FEEDBACK.format("failed", 0), NUMBER),
    "utility": Field(_OF_FEEDBACK.format("memdb.utility(helped, failed)", 0.5), NUMBER),
}
UPDATED_AT = "coalesce(e.updated_at, e.created_at)"
# SQL that holds for entry `e` unless it has expired. Every read of entries must test it.
LIVE = "(e.expires_at is null or e.expires_at > statement_timestamp())"


@dataclass(frozen=True)
class Entry:
    """A record, checked and taken apart for storing."""

    key: str
    text: str
    metadata: dict[str, Any]
    created_at: datetime | None
    columns: dict[str, Any]
    expires_at: datetime | None = None
    # Only a restore gives it. Otherwise it is the time of writing.
    updated_at: datetime | None = None

    def to_json(self) -> str:
        times = {"created_at": self.created_at, "updated_at": self.updated_at, "expires_at": self.expires_at}
        shared = {"key": self.key, "body": self.text, "metadata": self.metadata}
        return values.to_json(shared | {name: time.isoformat() for name, time in times.items() if time} | self.columns)


@contextmanager
def named_problems() -> Iterator[None]:
    """Raise pydantic's first complaint as memdb's own error."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidInputError(f"{'.'.join(map(str, problem['loc'])) or error.title}: {problem['msg']}.") from error


def text_hash(text: str) -> bytes:
    """The same as memdb.text_hash in SQL."""
    return hashlib.sha256(text.encode()).digest()[:16]


class _ColumnType(NamedTuple):
    sql: str
    # The type of the `Field`, if `where` may name such a column.
    filtered_as: str | None
    check: Callable[[Any, str], Any]


_JSON = _ColumnType("json", None, lambda value, field: values.clean_json(value, field, MAX_TEXT_BYTES))
_COLUMN_TYPES: dict[type, _ColumnType] = {
    JSON: _JSON,
    Boolean: _ColumnType("boolean", None, lambda value, field: bool(value)),
    Integer: _ColumnType("bigint", NUMBER, values.clean_integer),
    Double: _ColumnType("float8", NUMBER, values.clean_float),
    Text: _ColumnType("text", TEXT, lambda v, field: values.clean_text(v.value if isinstance(v, Enum) else v, field)),
}


def _column_type(column: Column[Any]) -> _ColumnType:
    return next(type_ for declared, type_ in _COLUMN_TYPES.items() if isinstance(column.type, declared))


class Kind(Generic[R]):
    """One kind of record. Each column of its table is the record's field of that name, unless a subclass says so.

    `since` is the revision that added the kind. `shown` gives the headers and fields of a table of hits, by default the
    key and the searched fields. With `single_writer`, every write locks the whole collection. Without
    `expires`, its records refuse expiry. `belongs_to` is a column, such as a message's session, that an add may not
    change: the same key with another value there is another record, which must not replace this one.
    """

    def __init__(
        self,
        name: str,
        *,
        since: str,
        record: type[R],
        table: type[KindRow] | None = None,
        key: str = "key",
        searched: Sequence[str],
        prefix_indexed: Sequence[str] = (),
        shown: Mapping[str, str] | None = None,
        single_writer: bool = False,
        expires: bool = True,
        belongs_to: str | None = None,
        hooks: Hooks | None = None,
        ranking: OwnRanking | None = None,
        recalled: Recalled | None = None,
    ) -> None:
        self.name = name
        self.since = since
        self.shown = shown or {field: field for field in (key, *searched)}
        self.single_writer = single_writer
        self.expires = expires
        self.belongs_to = belongs_to
        self.ranking = ranking
        self.recalled = recalled or Recalled(name.replace("_", " ").capitalize())
        self.hooks = hooks or Hooks()
        self.record = record
        self._field_names = tuple(record.model_fields)
        self.key = key
        self.searched = tuple(searched)
        self.table = None if table is None else f"memdb.{table.__tablename__}"
        own = (
            [] if table is None else [c for c in table.metadata.tables[str(self.table)].c if not c.info.get("internal")]
        )
        types = {column.name: _column_type(column) for column in own}
        self._checks = {column.name: (types[column.name].check, column.nullable) for column in own}
        self.columns = {name: type_.sql for name, type_ in types.items()}
        # The columns as they continue the column list of json_to_recordset.
        self.declared_columns = "".join(f', "{column}" {type_}' for column, type_ in self.columns.items())
        self._json_columns = [name for name, type_ in types.items() if type_ is _JSON]

        self.fields = {
            "key": KEY,
            "created_at": Field("e.created_at", TIME),
            "updated_at": Field(UPDATED_AT, TIME),
            "expires_at": Field("e.expires_at", TIME),
            **_USAGE,
            key: KEY,
        }
        if len(self.searched) == 1:
            self.fields[self.searched[0]] = Field("e.text", TEXT)
        for column, type_ in types.items():
            if type_.filtered_as is not None:
                self.fields[column] = Field(f'k."{column}"', type_.filtered_as, column in prefix_indexed, True)
        # What `update` may set, besides metadata.PATH.
        self.settable = [name for name in record.model_fields if name not in {key, "updated_at", *searched}]

        # SQL for what `to_record` reads, given entry `e` and, by `join`, the kind's row `k`.
        typed = [f'k."{column}"' + ("::text" if type_ is _JSON else "") for column, type_ in types.items()]
        # In the session's time zone a time may fall outside Python's years, or be spelt as no driver reads it.
        created, *later = (f"{time} at time zone 'UTC'" for time in ("e.created_at", UPDATED_AT, "e.expires_at"))
        self.selection = ", ".join(["e.key", "e.text", "e.metadata::text", created, *typed, *later])
        # SQL for about how many bytes that is.
        parts = ["e.text", "e.metadata", *(f'k."{name}"' for name in types)]
        self.size = " + ".join(f"coalesce(octet_length({part}::text), 0)" for part in parts)
        # OFFSET 0 makes the planner do one index lookup for each entry, even if its statistics are stale.
        self.join = (
            f"cross join lateral (select * from {self.table} "
            "where (collection_id, entry_id) = (e.collection_id, e.id) offset 0) k"
            if self.table
            else ""
        )

    def record_of(self, item: object) -> Any:
        """The record for one item of an add. A subclass may accept more than records."""
        return item

    def plain_filter(self, where: Any) -> Any:
        """A filter on `fields` and metadata paths, for one in which a subclass allows other names."""
        return where

    def check_expires(self) -> None:
        if not self.expires:
            raise InvalidInputError(
                f"Records of {self.name} cannot expire: others depend on them. Delete them instead."
            )

    def key_taken(self, key: str) -> InvalidInputError:
        return InvalidInputError(
            f"The key {key!r} belongs to another {self.belongs_to}, and nothing was written. Keys are unique in the "
            f"whole collection: put the {self.belongs_to} in the key, or leave the key out. To change the stored "
            f"record, give its {self.belongs_to}; to move it, use update."
        )

    def to_entry(self, record: Any) -> Entry:
        if not isinstance(record, self.record):
            raise values.wrong_type(f"Each item of {self.name}", f"a memdb.{self.record.__name__}", record)
        if type(record) is not self.record and (
            extra := {*added_fields(type(record), self.record), *(record.model_extra or ())}
        ):
            raise InvalidInputError(
                f"{type(record).__name__} has fields that {self.name} would not keep ({', '.join(sorted(extra))}). "
                "Put them in metadata."
            )
        # A field may have been assigned to since the record was built, and what is stored must read back.
        record = self.validated({name: getattr(record, name) for name in self._field_names})
        key = values.clean_key(self.key_of(record), self.key)
        text = self.text_of(record)
        columns = self.columns_of(record)
        for name, (check, nullable) in self._checks.items():
            if columns[name] is not None or not nullable:
                columns[name] = check(columns[name], name)
        created_at = self.time_of(record)
        if record.expires_at is not None:
            self.check_expires()
        return Entry(
            key=key,
            text=text,
            metadata=values.clean_json(record.metadata, "metadata") if record.metadata else {},
            created_at=None if created_at is None else values.clean_time(created_at, "created_at"),
            columns=columns,
            expires_at=record.expires_at and values.clean_time(record.expires_at, "expires_at"),
        )

    def restored(self, record: R) -> tuple[Entry, list[str]]:
        """The entry for a record of an export, and the texts that its exported vector may have been made from."""
        entry = self.to_entry(record)
        return entry, [entry.text]

    def validated(self, fields: dict[str, Any]) -> R:
        with named_problems():
            return self.record(**fields)

    def to_record(self, row: Sequence[Any]) -> R:
        """The record in a row that starts with `selection`."""
        fields = dict(zip(self.columns, row[4:], strict=False))
        for name in self._json_columns:
            if fields[name] is not None:
                fields[name] = json.loads(fields[name])
        fields[self.key] = row[0]
        if len(self.searched) == 1:
            fields[self.searched[0]] = row[1]
        fields["metadata"] = {} if row[2] == "{}" else json.loads(row[2])
        times = row[3], *row[4 + len(self.columns) : 6 + len(self.columns)]
        for name, time in zip(("created_at", "updated_at", "expires_at"), times, strict=True):
            fields[name] = time and time.replace(tzinfo=UTC)
        return self.record(**self.fields_of(fields))

    def key_of(self, record: R) -> object:
        return getattr(record, self.key)

    def text_of(self, record: R) -> str:
        """The searched text: the searched fields that are not empty, a line each."""
        return "\n".join(filter(None, (values.clean_text(getattr(record, name), name) for name in self.searched)))

    def time_of(self, record: R) -> datetime | None:
        return cast(Record, record).created_at

    def columns_of(self, record: R) -> dict[str, Any]:
        return {name: getattr(record, name) for name in self.columns}

    def fields_of(self, columns: dict[str, Any]) -> dict[str, Any]:
        """The reverse of `columns_of`; what is not a column passes through."""
        return columns

    def assign(self, fields: dict[str, Any], name: str, value: object) -> None:
        """Put one of `update`'s settable values into a record's fields."""
        fields[name] = value
