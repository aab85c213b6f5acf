"""Results go to standard output; notes and progress go to standard error. Stored text never acts on the terminal."""

import io
import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

# Control characters, and the marks that reverse the direction of what follows.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A password as people type it may hold an @ or a space. A port is not one, whatever follows it on the line.
_URL_PASSWORD = re.compile(r"(://[^:/\s]*:)(?:(?!\d+[/\s]).*|\S*)@")
_OPTION_PASSWORD = re.compile(r"(password\s*=\s*)(?:\\?'[^']*'|[^\s&]+)", re.IGNORECASE)
# Where there is no terminal to fit, a row is one line however long it is.
_PIPE_WIDTH = 10_000


def visible(text: str) -> str:
    """The text with each control character but tab and newline spelt out."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shorten(text: str, characters: int) -> str:
    """The start of a text, on one line."""
    line = " ".join(text.split(maxsplit=characters))
    return line if len(line) <= characters else line[: characters - 1].rstrip() + "…"


def counted(number: int, noun: str = "record") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def note(message: str) -> None:
    """A message on standard error. A URL typed in the wrong place may be quoted in it, so passwords are hidden."""
    hidden = _OPTION_PASSWORD.sub(r"\1***", _URL_PASSWORD.sub(r"\1***@", message))
    click.echo(visible(hidden), file=sys.stderr)


def say(line: object) -> None:
    """A line of the result."""
    click.echo(visible(str(line)))


def print_json(value: object) -> None:
    spelt = json.dumps(value, ensure_ascii=False, indent=2)
    click.echo(_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", spelt))


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], *, numbers: Sequence[str] = (), whole: Sequence[str] = ()
) -> None:
    """Columns named in `numbers` are right-aligned. Those and the ones in `whole` are not wrapped."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        number = header in numbers
        table.add_column(
            Text(header), justify="right" if number else "left", no_wrap=number or header in whole, overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text("" if cell is None else visible(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().rstrip("\n").split("\n")))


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
