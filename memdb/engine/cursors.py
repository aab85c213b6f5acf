"""A position in a listing, as the opaque string that `page` hands out."""

import base64
import hashlib
import json
from collections.abc import Mapping, Set

from memdb.errors import InvalidInputError

_CHECK_BYTES = 12


def to_cursor(position: str, query: object) -> str:
    """`query` is all that the position's meaning depends on."""
    asked = json.dumps([position, query], sort_keys=True, default=_canonical)
    return base64.urlsafe_b64encode(hashlib.sha256(asked.encode()).digest()[:_CHECK_BYTES] + position.encode()).decode()


def from_cursor(cursor: object, query: object) -> str:
    try:
        position = base64.urlsafe_b64decode(cursor)[_CHECK_BYTES:].decode()  # type: ignore[arg-type]
        if to_cursor(position, query) == cursor:
            return position
    except (ValueError, TypeError):
        pass
    raise InvalidInputError(
        "after is damaged, or is from another collection, filter or order. Pass a page's own `after`, with the same "
        "where and order_by, or None to start again."
    )


def _canonical(value: object) -> object:
    """The same in every process, though a set's order is not."""
    if isinstance(value, Set):
        return sorted(map(repr, value))
    return dict(value) if isinstance(value, Mapping) else str(value)
