"""Checks that every stored or queried value passes through, and its spelling as JSON."""

import json
import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Integral
from typing import Any
from uuid import UUID

import numpy as np

from memdb.arguments import Keys
from memdb.errors import InvalidInputError
from memdb.settings import MAX_KEY_CHARACTERS, MAX_METADATA_BYTES, MAX_NESTING, MAX_TEXT_BYTES

# PostgreSQL stores no NUL, and UTF-8 has no lone surrogates.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_STRING_OR_LARGE_FLOAT = re.compile(r'"(?:[^"\\]|\\.)*+"|(\d++(?:\.\d++)?e\+\d++)|\d++')
# The copy of a smaller list or dict is not cached, which would take more memory than copying it again.
_REMEMBERED_FROM_SIZE = 64


def wrong_type(field: str, expected: str, value: object) -> InvalidInputError:
    return InvalidInputError(f"{field} must be {expected}, not {type(value).__name__}.")


def clean_key(value: object, field: str = "key") -> str:
    """A key or name as it is. Replacing a character could make it equal to another, so it is refused instead."""
    if isinstance(value, UUID):
        return str(value)
    if not isinstance(value, str):
        raise wrong_type(field, "a string", value)
    if len(value) > MAX_KEY_CHARACTERS:
        raise InvalidInputError(f"{field} has {len(value):,} characters; the limit is {MAX_KEY_CHARACTERS}.")
    if _UNSTORABLE.search(value):
        raise InvalidInputError(f"{field} {value!r} holds a NUL or a lone surrogate, which PostgreSQL cannot store.")
    return value


def clean_keys(keys: Keys | None) -> list[str] | None:
    if isinstance(keys, UUID):
        return [str(keys)]
    if isinstance(keys, str | bytes) or not isinstance(keys, Iterable | None):
        raise InvalidInputError(f"keys must be a list of keys, not one {type(keys).__name__}.")
    return None if keys is None else list(dict.fromkeys(map(clean_key, keys)))


def clean_text(value: object, field: str) -> str:
    """The text with U+FFFD for what PostgreSQL cannot store."""
    if not isinstance(value, str):
        raise wrong_type(field, "a string", value)
    if len(value) > MAX_TEXT_BYTES // 4 and (
        # The limit is on what is stored, where the one byte of a NUL has become three.
        len(value) > MAX_TEXT_BYTES
        or len(value.encode(errors="surrogatepass")) + 2 * value.count("\0") > MAX_TEXT_BYTES
    ):
        raise InvalidInputError(f"{field} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB.")
    return _UNSTORABLE.sub("\ufffd", value)


def is_blank(text: str) -> bool:
    """A blank text means nothing, so it has no vector."""
    return not text.strip(" \t\r\n")


def clean_float(value: object, field: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise wrong_type(field, "a number", value)
    value = value.item() if isinstance(value, np.generic) else value
    if not -math.inf < value < math.inf or abs(value) > 1.7976931348623157e308:
        raise InvalidInputError(f"{field} must be a finite number, not NaN or infinity.")
    return float(value)


def clean_number(value: object, field: str) -> float:
    """A finite number. A whole one stays an int, and so stays exact."""
    number = clean_float(value, field)
    return int(value) if isinstance(value, Integral) else number


def clean_integer(value: object, field: str, low: int = -(2**63), high: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise wrong_type(field, "a whole number", value)
    if not low <= int(value) <= high:
        raise InvalidInputError(f"{field} is out of range: the limits are {low:,} and {high:,}.")
    return int(value)


def clean_time(value: object, field: str) -> datetime:
    """An aware datetime, or its ISO 8601 spelling, in UTC."""
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        if isinstance(moment, datetime) and moment.utcoffset() is not None:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise InvalidInputError(f"{field} must be a time with a time zone, such as 2026-01-31T09:30:00Z.")


def _as_string(value: object, field: str = "A value") -> str:
    """How JSON holds a time, a date or a UUID."""
    if isinstance(value, datetime):
        in_utc, offset = clean_time(value, field), value.utcoffset() or timedelta()
        # Filters read the offsets that PostgreSQL does: whole minutes, below 16 hours.
        return (in_utc if offset % timedelta(minutes=1) or abs(offset) >= timedelta(hours=16) else value).isoformat()
    if isinstance(value, date | UUID):
        return str(value)
    raise wrong_type(field, "JSON (a string, number, boolean, None, list or dict), a time or a UUID", value)


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_string).encode


def clean_json(value: object, field: str, limit: int = MAX_METADATA_BYTES) -> Any:
    """A copy of a JSON value with its strings cleaned, and with strings for its times, dates and UUIDs."""
    too_large = f"{field} is larger than the limit of {limit >> 20} MiB."
    # A lower bound of the size as JSON, to stop early on a huge or self-repeating value.
    size = 0
    # The copy and size of each list or dict, by its id and depth, so that one which is shared is copied once.
    copied: dict[tuple[int, int], tuple[Any, int]] = {}

    def grow(by: int) -> None:
        nonlocal size
        size += by
        if size > limit:
            raise InvalidInputError(too_large)

    def walk(item: object, path: str, depth: int) -> Any:
        if isinstance(item, str):
            grow(len(item) + 2)
            return _UNSTORABLE.sub("\ufffd", item)
        if item is None or isinstance(item, int):
            grow(1 + (item or 0).bit_length() // 4)
            return item
        if isinstance(item, float):
            grow(3)
            return clean_float(item, path)
        if not isinstance(item, list | tuple | dict):
            return walk(_as_string(item, path), path, depth)
        if depth > MAX_NESTING:
            raise InvalidInputError(f"{field} is nested deeper than the limit of {MAX_NESTING} levels.")
        if known := copied.get((id(item), depth)):
            grow(known[1])
            return known[0]
        before = size
        grow(1 + len(item))
        copy = walk_dict(item, path, depth) if isinstance(item, dict) else [walk(one, path, depth + 1) for one in item]
        if size - before >= _REMEMBERED_FROM_SIZE:
            copied[id(item), depth] = copy, size - before
        return copy

    def walk_dict(item: dict[Any, Any], path: str, depth: int) -> dict[str, Any]:
        copy = {}
        for name, member in item.items():
            if not isinstance(name, str):
                raise wrong_type(f"Each key of {path}", "a string", name)
            cleaned = walk(name, path, depth)
            copy[cleaned] = walk(member, f"{path}.{cleaned[:60]}", depth + 1)
        if len(copy) < len(item):
            raise InvalidInputError(f"Two keys of {path} differ only in a NUL or a lone surrogate.")
        return copy

    try:
        copy = walk(value, field, 1)
    finally:
        # `walk` refers to itself, so what it can reach would stay until the garbage collector runs.
        copied.clear()
    try:
        if len(_encode(copy).encode()) > limit:
            raise InvalidInputError(too_large)
    except ValueError as error:
        if isinstance(error, InvalidInputError):
            raise
        raise InvalidInputError(f"{field} holds a number with too many digits.") from error
    return copy


def to_json(value: object) -> str:
    """A cleaned value as JSON that comes back from jsonb unchanged."""
    spelt = _encode(value)
    if "e+" not in spelt:
        return spelt
    # jsonb would return 1e+23 as an integer, which is not equal to the float.
    return _STRING_OR_LARGE_FLOAT.sub(lambda match: f"{Decimal(match[1]):f}.0" if match[1] else match[0], spelt)
