"""Turning any MetaGPT-shaped experience into the record that is stored."""

import hashlib
from typing import Any
from uuid import UUID

from memdb.engine import values
from memdb.engine.kind import named_problems
from memdb.errors import InvalidInputError
from memdb.managers.subclass_fields import added_fields, inherited_fields, merged
from memdb.records import Experience, Metric, Score, Trajectory

# Keys of the metadata that memdb adds to a row.
ORIGINAL_UUID = "original_uuid"
ORIGINAL_REQ = "original_req_sha256"

_PARTS: dict[str, Any] = {"metric": Metric, "score": Score, "traj": Trajectory}


def to_experience(exp: object) -> Experience:
    """memdb's record for its own or MetaGPT's experience. The caller's object is not changed."""
    if not (hasattr(exp, "req") and hasattr(exp, "resp")):
        raise InvalidInputError(f"A pool holds experiences, which have req and resp, not {type(exp).__name__}.")
    with named_problems():
        record: Experience = _rebuilt(Experience, exp)
    record.metadata = merged(record.metadata, _added(Experience, exp))
    if digest := original_req_digest(record.req):
        record.metadata = {**record.metadata, ORIGINAL_REQ: digest}
    return record


def _rebuilt(model: Any, source: Any) -> Any:
    fields = {name: getattr(source, name) for name in inherited_fields(source, model) if hasattr(source, name)}
    if model is Metric:
        # A cost that nobody set is stored as unknown, not as zero.
        fields = {name: value for name, value in fields.items() if name in getattr(source, "model_fields_set", fields)}
    for name, value in fields.items():
        if name in _PARTS and value is not None and not isinstance(value, dict):
            fields[name] = _rebuilt(_PARTS[name], value)
        elif name in {"exp_type", "entry_type"}:
            fields[name] = getattr(value, "value", value)
    return model(**fields)


def _added(model: Any, source: object) -> dict[str, Any]:
    """The fields that subclasses added, with those of a metric, score or trajectory under that part's name."""
    parts = {name: _added(_PARTS[name], getattr(source, name, None)) for name in _PARTS if name in model.model_fields}
    return added_fields(source, model) | {name: fields for name, fields in parts.items() if fields}


def original_req_digest(req: str) -> str | None:
    """A hash of a request in which storing replaces a NUL or surrogate with U+FFFD; None for any other request.

    Two such requests can be stored as the same text, and the hash tells them apart.
    """
    if values.clean_text(req, "req") == req:
        return None
    return hashlib.sha256(req.encode(errors="surrogatepass")).hexdigest()


def rekeyed(record: Experience, uuid: UUID) -> Experience:
    """The record under another uuid, for when it has none or its own is taken."""
    note = {} if record.uuid is None else {ORIGINAL_UUID: str(record.uuid)}
    return record.model_copy(update={"uuid": uuid, "metadata": record.metadata | note})
