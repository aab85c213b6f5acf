"""Writing hits out for a prompt: a heading for each kind, under it a line for each day, and under that its hits."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from memdb.engine.kind import Kind
from memdb.recall import tokens
from memdb.records import Record

_LINE_BREAK = re.compile(r"\r\n|[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
# What a model's server may read as a control token, such as <|im_start|>.
_CONTROL_TOKEN = re.compile(r"<(?=[|｜])")
# No tokenizer's tokens are longer, on average over a text. A text past this many for each token is not even counted.
_LONGEST_TOKEN = 100


def spell(kind: Kind[Any], record: Any) -> str:
    return (kind.recalled.spell or kind.text_of)(record).strip()


class _Line(NamedTuple):
    position: int
    heading: str
    # Empty for a record of the caller's own model, which has no time of the store's.
    day: str
    text: str


def _line(position: int, kind: Kind[Any], record: Any, spelt: str) -> _Line:
    """Each further line of a stored text starts with a bar, so that none can pose as a heading, a day or a hit."""
    text = _CONTROL_TOKEN.sub("< ", _LINE_BREAK.sub("\n  | ", spelt))
    day = f"{record.created_at.date()}:" if isinstance(record, Record) and record.created_at else ""
    return _Line(position, f"## {kind.recalled.title}", day, f"- {text}")


def pack(
    ranked: Iterable[tuple[Kind[Any], Any]], max_tokens: int, count_tokens: Callable[[str], int]
) -> tuple[str, list[int]]:
    """The text for as many records as fit, in rank order, and the positions of those in it."""
    chosen: list[_Line] = []
    days: dict[str, set[str]] = {}
    left = max_tokens
    longest = tokens.LONGEST_TOKEN if count_tokens is tokens.count_tokens else _LONGEST_TOKEN
    for position, (kind, record) in enumerate(ranked):
        if len(spelt := spell(kind, record)) > longest * left:
            continue
        line = _line(position, kind, record, spelt)
        heading = "" if line.heading in days else "\n\n" * bool(chosen) + line.heading
        day = f"\n{line.day}" if line.day and line.day not in days.get(line.heading, ()) else ""
        if (cost := count_tokens(f"{heading}{day}\n{line.text}")) <= left:
            chosen.append(line)
            days.setdefault(line.heading, set()).add(line.day)
            left -= cost
    # A tokenizer may count the whole as more than its parts.
    while chosen and count_tokens(_text(chosen)) > max_tokens:
        chosen.pop()
    return _text(chosen), [line.position for line in chosen]


def _text(chosen: list[_Line]) -> str:
    """The kind of the best hit comes first. Days are in order, and a day's hits best first."""
    sections: dict[str, dict[str, list[str]]] = {}
    for line in chosen:
        sections.setdefault(line.heading, {}).setdefault(line.day, [line.day] if line.day else []).append(line.text)
    return "\n\n".join(
        "\n".join([heading, *(text for day in sorted(days) for text in days[day])])
        for heading, days in sections.items()
    )
