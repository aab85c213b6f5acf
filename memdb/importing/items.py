"""The items of a JSON or JSON Lines file, one at a time, so that memory does not grow with the file."""

import io
import itertools
import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import IO, Any

from memdb.errors import InvalidInputError
from memdb.importing.files import ExportFile, read_errors

# One conversation, or one row of a transcript, is held in memory.
MAX_ITEM_CHARACTERS = 128 * 2**20
_MOST_VALUES = 5_000_000
_CHUNK = 2**16
# The fields under which an object holds a list of items.
_LISTS = ("results", "memories", "conversations", "chats")
# An escaped backslash, a pair of surrogates, or in its group a lone one, which is half of an emoji that was cut.
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.IGNORECASE)
_LONGEST_ESCAPE = 12

Event = tuple[str, Any]


class UnreadableError(InvalidInputError):
    """The file is no JSON, stops being so, or has an item that is too large."""


def items_in(file: ExportFile, on_read: Callable[[int], None]) -> Iterator[Any]:
    """Each member of the file's list, or else each of its values. A damaged line of JSON Lines gives None.

    `on_read` is told how many bytes have been read.
    """
    with read_errors(file.name), file.open() as binary:
        encoding = json.detect_encoding(binary.read(4))
        binary.seek(0)
        text = io.TextIOWrapper(binary, encoding, errors="replace")
        by_line = _has_lines(text, file.name)
        text.seek(0)
        for item in _lines(text, file.name) if by_line else _Stream(text, file.name).items():
            on_read(binary.tell())
            yield item


def _has_lines(text: IO[str], name: str) -> bool:
    start = text.read(_CHUNK).lstrip()
    if name.lower().endswith(".jsonl"):
        return not start.startswith("[")
    first, _, rest = start.partition("\n")
    return bool(rest.strip()) and isinstance(_parsed(first), dict)


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _lines(text: IO[str], name: str) -> Iterator[Any]:
    """A program that is still running, or was killed, leaves half a line. That must not cost the others."""
    while line := text.readline(MAX_ITEM_CHARACTERS + 1):
        if len(line) > MAX_ITEM_CHARACTERS:
            raise _too_large(name)
        if line.strip():
            item = _parsed(line)
            lists = [item[key] for key in _LISTS if isinstance(item, dict) and isinstance(item.get(key), list)]
            yield from itertools.chain(*lists) if lists else [item]


def _too_large(name: str) -> UnreadableError:
    return UnreadableError(
        f"{name}: one conversation or row is larger than the limit of {MAX_ITEM_CHARACTERS >> 20} MiB, "
        f"or has more than {_MOST_VALUES:,} values."
    )


class _Stream:
    """It builds values from ijson's events, since `ijson.items` has no limits, and deep nesting exhausts its memory."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._text, self._name = text, name
        # How much of the current item has been read.
        self._characters = self._values = 0
        self._events = self._read_events()

    def items(self) -> Iterator[Any]:
        try:
            for event in self._events:
                if event[0] == "start_array":
                    yield from self._members()
                elif event[0] == "start_map":
                    yield from self._object_or_its_members()
                else:
                    yield event[1]
        except RecursionError:
            raise UnreadableError(f"{self._name}: the JSON is nested too deeply.") from None

    def _members(self) -> Iterator[Any]:
        while (event := next(self._events))[0] != "end_array":
            yield self._value(event)
            self._characters = self._values = 0

    def _object_or_its_members(self) -> Iterator[Any]:
        fields, has_list = {}, False
        while (key := next(self._events))[0] != "end_map":
            event = next(self._events)
            if key[1] in _LISTS and event[0] == "start_array":
                has_list = True
                yield from self._members()
            else:
                fields[key[1]] = self._value(event)
        if not has_list:
            yield fields
        self._characters = self._values = 0

    def _value(self, event: Event) -> Any:
        if event[0] == "start_map":
            fields = {}
            while (key := next(self._events))[0] != "end_map":
                fields[key[1]] = self._value(next(self._events))
            return fields
        if event[0] == "start_array":
            members = []
            while (member := next(self._events))[0] != "end_array":
                members.append(self._value(member))
            return members
        return float(event[1]) if isinstance(event[1], Decimal) else event[1]

    def _read_events(self) -> Iterator[Event]:
        import ijson

        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        size, held = _CHUNK, ""
        try:
            while chunk := self._text.read(size):
                ready, held = _mended(held + chunk)
                if ready:
                    parser.send(ready.encode())
                self._characters += len(chunk)
                self._values += len(events)
                if self._characters > MAX_ITEM_CHARACTERS or self._values > _MOST_VALUES:
                    raise _too_large(self._name)
                # The parser reads an unfinished string again with each chunk.
                size = _CHUNK if events else min(2 * size, 64 * _CHUNK)
                yield from events
                events.clear()
            parser.send(_mended(held + " " * _LONGEST_ESCAPE)[0].encode() + b" ")
            parser.close()
        except (ijson.JSONError, ArithmeticError):
            # The parser's own message would quote the user's text.
            raise UnreadableError(f"{self._name} is not valid JSON, or is cut short.") from None
        yield from events


def _mended(text: str) -> tuple[str, str]:
    """The text with U+FFFD for lone surrogates, which ijson refuses or misreads, and its end, where one may be cut."""
    safe = cut = max(len(text) - _LONGEST_ESCAPE, 0)

    def mend(escape: re.Match[str]) -> str:
        nonlocal cut
        if escape.start() >= safe:
            return escape[0]
        cut = max(cut, escape.end())
        return r"\ufffd" if escape[1] else escape[0]

    text = _ESCAPE.sub(mend, text)
    return text[:cut], text[cut:]
