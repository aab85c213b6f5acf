"""From a row of JSON to a record."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from memdb.errors import InvalidInputError

if TYPE_CHECKING:
    from memdb.records import R


def record_of(record: type[R], row: dict[str, Any]) -> R:
    """Fields that the record does not have, or did not have in 0.1.0, go into its metadata."""
    from pydantic import ValidationError

    from memdb.records import later_fields

    later = later_fields(record)
    known = {name: info for name, info in record.model_fields.items() if name not in later}
    fields = {name: value for name, value in row.items() if name in known}
    unknown = {name: value for name, value in row.items() if name not in known}
    # Table exports write null for a cell that was left empty.
    fields = {name: value for name, value in fields.items() if value is not None or not _has_default(record, name)}
    metadata = fields.get("metadata", {})
    if unknown and isinstance(metadata, dict):
        if clash := next((name for name in unknown if name in metadata), None):
            raise InvalidInputError(f"{clash[:60]}: is both a field of the row and a key of its metadata. Rename one.")
        fields["metadata"] = metadata | unknown
    try:
        return record(**fields)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))[:120]
        if problem["type"] == "missing" and field in known:
            required = ", ".join(name for name, info in known.items() if info.is_required())
            found = ", ".join(row)[:200] or "no fields"
            raise InvalidInputError(f"{field}: is missing. Each row needs {required}; this one has {found}.") from None
        raise InvalidInputError(f"{field}: {problem['msg']}.") from None


def _has_default(record: type[R], name: str) -> bool:
    """Whether the field has a default, and no meaning of its own for null."""
    info = record.model_fields[name]
    return not info.is_required() and type(None) not in getattr(info.annotation, "__args__", ())
