"""Rows from JSON Lines or a JSON array, each known by the line that it starts on."""

import io
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from memdb.errors import InvalidInputError
from memdb.formats.files import File, check_file, file_errors, is_binary
from memdb.formats.strict_json import NotJSONError, parse_json, parse_json_at
from memdb.settings import MAX_TEXT_BYTES

# In an export, the key that holds all that is not a field of the record.
RESERVED = "_memdb"
# Room for several fields at their limit. A longer line is refused before it fills the memory.
MAX_LINE_CHARACTERS = 16 * MAX_TEXT_BYTES
JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
_VISIBLE = re.compile(r"\S")
_UNDECODED = re.compile("[\udc80-\udcff]")
# How the library names the item that it was reading.
_POSITION = re.compile(r"^\w+\[\d+\]: ")


class Rows:
    """An iterable of JSON objects. `line` is where the latest began, and None before the first and after the last."""

    # Another way out for a file that does not decode.
    or_else = ""

    def __init__(self, text: IO[str], name: str) -> None:
        self.encoding = str(getattr(text, "encoding", None) or "utf-8").upper().removesuffix("-SIG")
        self.name = name
        self.line: int | None = None
        self._text = text

    def __iter__(self) -> Iterator[dict[str, Any]]:
        lines = self._lines()
        first = next((line for line in lines if line.strip()), None)
        for value in () if first is None else self.values(first, lines):
            if not isinstance(value, dict):
                raise InvalidInputError('A row must be a JSON object, such as {"key": "a", "text": "..."}.')
            yield value
        self.line = None

    def values(self, first: str, lines: Iterator[str]) -> Iterator[Any]:
        """The values in the first line that is not blank, and in the lines after it."""
        # Rows that span lines, in an array or one after another as `memdb get` and jq print them, are read whole.
        if first.lstrip().startswith("[") or first.strip() == "{":
            start = self.line or 1
            yield from self._spanning(re.sub("\r\n?", "\n", "".join(itertools.chain([first], lines))), start)
            return
        for line in itertools.chain([first], lines):
            if line.strip():
                yield self._row(line)

    def _lines(self) -> Iterator[str]:
        for number, line in enumerate(iter(self._read_line, ""), 1):
            self.line = number
            if len(line) > MAX_LINE_CHARACTERS:
                raise InvalidInputError(
                    f"The line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. Write one row a line."
                )
            if not line.isascii() and _UNDECODED.search(line):
                raise InvalidInputError(f"The text is not {self.encoding}. Save the file as UTF-8{self.or_else}.")
            # Files that were joined with `cat` have a byte order mark at each joint.
            yield line.removeprefix("\ufeff")

    def _read_line(self) -> str:
        with file_errors(self.name):
            return self._text.readline(MAX_LINE_CHARACTERS + 1)

    def _row(self, line: str) -> Any:
        try:
            return parse_json(line.rstrip())
        except NotJSONError as error:
            raise InvalidInputError(f"{error} Give one JSON object on each line, or one JSON array of them.") from None

    def _spanning(self, text: str, first_line: int) -> Iterator[Any]:
        line, position = first_line, 0

        def advance(to: int) -> str:
            """Move to the first character from `to` on that is not white space, and return it."""
            nonlocal line, position
            found = _VISIBLE.search(text, to)
            stop = found.start() if found else len(text.rstrip())
            self.line = line = line + text.count("\n", position, stop)
            position = stop
            return found[0] if found else ""

        def value() -> tuple[Any, int]:
            try:
                return parse_json_at(text, position)
            except NotJSONError as error:
                self.line = first_line + error.lines
                raise

        if (mark := advance(0)) != "[":
            while mark:
                row, end = value()
                yield row
                mark = advance(end)
            return
        mark = advance(position + 1)
        while mark != "]":
            row, end = value()
            yield row
            if (mark := advance(end)) not in {",", "]"}:
                raise InvalidInputError("Not valid JSON: a comma or the array's closing ] is missing.")
            if mark == "," and advance(position + 1) == "]":
                raise InvalidInputError("Not valid JSON: remove the comma after the last row.")
        if advance(position + 1):
            raise InvalidInputError("There is more after the array's closing ]. Give one array, or JSON Lines.")


@contextmanager
def open_rows(
    file: File, name: str = "the file", *, reader: Callable[[IO[str], str], Rows] = Rows, encoding: str | None = None
) -> Iterator[Rows]:
    """The rows of a file. `name` stands for an open one in messages.

    Bad input that is found in the block while a row is being read, here or by the library, is named by its line.
    """
    with ExitStack() as stack:
        stream: Any = file
        name = os.fspath(file) if isinstance(file, str | os.PathLike) else name
        with file_errors(name):
            if isinstance(file, str | os.PathLike):
                stream = stack.enter_context(Path(file).open("rb"))
            check_file(stream, "read")
            if is_binary(stream):
                # Each wrapper is detached at the end, or it would close the caller's file.
                if not hasattr(stream, "peek"):
                    stream = io.BufferedReader(stream)
                    stack.callback(stream.detach)
                found = json.detect_encoding(stream.peek(4)[:4])
                # Line ends stay as they are, because a quoted cell of CSV may hold one.
                used = encoding if encoding and found == "utf-8" else found
                stream = io.TextIOWrapper(stream, used, errors="surrogateescape", newline="")
                stack.callback(stream.detach)
        rows = reader(stream, name)
        try:
            yield rows
        except UnicodeError:
            raise InvalidInputError(f"{rows.name} is not text. Save it as UTF-8. Nothing was written.") from None
        except InvalidInputError as error:
            if rows.line is None:
                raise
            problem = _POSITION.sub("", str(error))
            raise InvalidInputError(f"{rows.name}, line {rows.line}: {problem} Nothing was written.") from error
