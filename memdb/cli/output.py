"""Results go to standard output; notes and progress go to standard error. Stored text never acts on the terminal."""

import io
import json
import logging
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from memdb.formats.display import CONTROLS, table_text, visible

# A password as people type it may hold an @ or a space. A port is not one, whatever follows it on the line.
_URL_PASSWORD = re.compile(r"(://[^:/\s]*:)(?:(?!\d+[/\s]).*|\S*)@")
_OPTION_PASSWORD = re.compile(r"(password\s*=\s*)(?:\\?'[^']*'|[^\s&]+)", re.IGNORECASE)


def note(message: str) -> None:
    """A message on standard error. A URL typed in the wrong place may be quoted in it, so passwords are hidden."""
    hidden = _OPTION_PASSWORD.sub(r"\1***", _URL_PASSWORD.sub(r"\1***@", message))
    click.echo(visible(hidden), file=sys.stderr)


def say(line: object) -> None:
    """A line of the result."""
    click.echo(visible(str(line)))


def print_json(value: object, indent: int | None = 2) -> None:
    spelt = json.dumps(value, ensure_ascii=False, indent=indent)
    click.echo(CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", spelt))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], **columns: Sequence[str]) -> None:
    click.echo(table_text(headers, rows, width=terminal_width(), **columns))


def terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def prepare_streams() -> Iterator[None]:
    """Write UTF-8, as JSON must be, whatever the locale; and show memdb's log, such as a server's start."""
    # Python gives None for a stream that the caller closed.
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, io.TextIOWrapper(io.BytesIO()))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    logger, handler = logging.getLogger("memdb"), _Notes()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
