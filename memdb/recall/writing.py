"""Writing memories out for a prompt: a heading for each kind, under it a line for each day, and under that its hits."""

import re
from collections.abc import Iterable
from datetime import tzinfo
from itertools import groupby, pairwise
from typing import NamedTuple

from memdb.engine.recalled import Tier, day_in
from memdb.engine.search.excerpts import around
from memdb.recall.weighing import Weighed

LEFT_OUT = "…"
OTHER_SEQUENCE = "(another conversation)"
# A reply on a later day quotes this many characters of its question.
_QUOTED = 100
# After a pause of this many seconds, another conversation may be printed before the next turn.
_PAUSE = 1800
_LINE_BREAK = re.compile(r"\r\n|[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
# What a model's server may read as a control token, such as <|im_start|>.
_CONTROL_TOKEN = re.compile(r"<(?=[|｜])")


class Line(NamedTuple):
    source: Weighed
    heading: str
    day: str
    # The record's text, or the parts of it that there is room for.
    text: str
    is_whole: bool

    @property
    def printed(self) -> str:
        """Each further line of a stored text starts with a bar, so that none can pose as a heading, a day or a hit."""
        return "- " + _CONTROL_TOKEN.sub("< ", _LINE_BREAK.sub("\n  | ", self.text))

    @property
    def sequence(self) -> tuple[object, str] | None:
        place = self.source.memory.place
        return place and (self.source.collection, place.sequence)


def line_of(source: Weighed, room: int, zone: tzinfo) -> Line:
    """With at most `room` characters of the memory's text, and as many of its rest."""
    memory, title = source.memory, source.collection.kind.recalled.title
    text, rest = memory.text.strip(), memory.rest.rstrip()
    is_whole = len(text) <= room and len(rest) <= room
    if len(text) > room:
        start, stop = around(memory.text, source.piece, source.terms, room)
        before, after = memory.text[:start].strip() and f"{LEFT_OUT} ", memory.text[stop:].strip() and f" {LEFT_OUT}"
        text = before + memory.text[start:stop].strip() + after
    if len(rest) > room:
        rest = f"{rest[: around(rest, (0, room // 2), {}, room)[1]].rstrip()} {LEFT_OUT}"
    note = source.outdated and f" [no longer true: {source.outdated[:room]}]"
    for asked in source.needs:
        if asked.order < source.order and _day(asked, zone) != _day(source, zone):
            # Other conversations may be printed between the two.
            note += f" [in reply to: {asked.memory.text[-_QUOTED:].strip()}]"
    spelt = f"{memory.lead}{text}{rest}{note}".strip()
    if source.tier is Tier.PINNED:
        return Line(source, f"## Pinned {title.lower()}", "", spelt, is_whole)
    return Line(source, f"## {title}", _day(source, zone), spelt, is_whole)


def mark_between(earlier: Line, later: Line) -> str:
    """What must stand between two lines of one day, so that they are not read as one exchange."""
    if (place := later.source.memory.place) is None:
        return ""
    if earlier.sequence != later.sequence:
        return OTHER_SEQUENCE
    # Tool output is nobody's previous turn, so what follows it has the same previous turn as it has.
    before = earlier.source.memory
    adjacent = {before.candidate.entry_id, before.place and before.place.previous} - {None}
    return "" if place.previous in adjacent else LEFT_OUT


def text_of(lines: Iterable[Line]) -> str:
    """The kind of the first line comes first. Everything under a heading is in the order in which it happened."""
    sections: dict[str, list[Line]] = {}
    for line in lines:
        sections.setdefault(line.heading, []).append(line)
    printed = []
    for heading, section in sections.items():
        printed += ["", heading]
        for day, same_day in groupby(sorted(section, key=lambda line: line.day), lambda line: line.day):
            ordered = in_order(list(same_day))
            printed += [*filter(None, [day]), ordered[0].printed]
            printed += (text for pair in pairwise(ordered) for text in (mark_between(*pair), pair[1].printed) if text)
    return "\n".join(printed[1:])


def in_order(lines: list[Line]) -> list[Line]:
    """One day's lines by time, with each exchange kept together. Those of a kind that has no events stay best first."""
    if not lines[0].source.collection.kind.recalled.dated or lines[0].source.memory.leads:
        return lines
    starts: dict[Weighed, tuple[float, ...]] = {}
    latest: dict[object, Weighed] = {}
    for line in sorted(lines, key=lambda line: line.source.order):
        source, last = line.source, latest.get(line.sequence or line)
        starts[source] = (source.seconds, *source.order)
        if last and (source.seconds - last.seconds < _PAUSE or last in source.needs + source.wants):
            starts[source] = starts[last]
        elif last:
            starts[source] = max(starts[source], starts[last])
        latest[line.sequence or line] = source
    return sorted(lines, key=lambda line: (starts[line.source], line.source.order))


def _day(source: Weighed, zone: tzinfo) -> str:
    if source.time is None or source.memory.leads:
        return ""
    return f"{day_in(zone, source.time)}:"
