"""JSON without Python's leniency: a repeated key would lose a value unnoticed."""

import json
from collections import Counter
from typing import Any

from memdb.errors import InvalidInputError
from memdb.settings import MAX_NESTING


class NotJSONError(InvalidInputError):
    """A fault of syntax, `lines` lines below the start of the text."""

    def __init__(self, error: json.JSONDecodeError) -> None:
        super().__init__(f"Not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}.")
        self.lines = error.lineno - 1


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise InvalidInputError(f"The key {name[:60]!r} appears twice in one object. Remove one.")
    return members


# NaN and Infinity are let through, for the library to refuse by the name of their field.
_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def parse_json(text: str) -> Any:
    return _decode(text, None)[0]


def parse_json_at(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and where it ends."""
    return _decode(text, start)


def _decode(text: str, start: int | None) -> tuple[Any, int]:
    try:
        return (_DECODER.decode(text), len(text)) if start is None else _DECODER.raw_decode(text, start)
    except InvalidInputError:
        raise
    except json.JSONDecodeError as error:
        raise NotJSONError(error) from None
    except RecursionError:
        raise InvalidInputError(f"The JSON is nested deeper than the limit of {MAX_NESTING} levels.") from None
    except ValueError:
        raise InvalidInputError("The JSON holds a number with too many digits.") from None
