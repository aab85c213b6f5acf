"""Spelling stored text for people, so that it never acts on their terminal."""

import re
from collections.abc import Iterable, Sequence

# Control characters, and the marks that reverse the direction of what follows.
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Where there is no terminal to fit, a row is one line however long it is.
_PIPE_WIDTH = 10_000


def visible(text: str) -> str:
    """The text with each control character but tab and newline spelt out."""
    return CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shorten(text: str, characters: int) -> str:
    """The start of a text, on one line."""
    line = " ".join(text.split(maxsplit=characters))
    return line if len(line) <= characters else line[: characters - 1].rstrip() + "…"


def counted(number: int, noun: str = "record") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], shown: int = 4) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def table_text(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    numbers: Sequence[str] = (),
    whole: Sequence[str] = (),
    width: int | None = None,
) -> str:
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
    console = Console(width=width or _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().rstrip("\n").split("\n"))
