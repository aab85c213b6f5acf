"""Bar and line charts over days, as SVG. A missing value is a gap, never a zero."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from html import escape
from typing import Self

_WIDTH, _HEIGHT = 560, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 526, 10, 194
# Beyond this many days the marks run together, so days are joined into weeks, and those into longer periods.
_MOST_DAYS, _MOST_PERIODS = 100, 60
_MOST_DATES = 5
_WIDEST_BAR = 44

Spell = Callable[[float], str]


@dataclass(frozen=True)
class Timeline:
    """The horizontal axis: `slots` periods of `days` days each, with or without data."""

    first: date
    days: int
    slots: int

    @classmethod
    def covering(cls, first: date, last: date) -> Self:
        span = (last - first).days + 1
        days = 1 if span <= _MOST_DAYS else 7 * math.ceil(span / 7 / _MOST_PERIODS)
        return cls(first, days, math.ceil(span / days))

    def slot_of(self, day: date) -> int:
        return (day - self.first).days // self.days

    def start_of(self, slot: int) -> date:
        return self.first + timedelta(slot * self.days)

    def x(self, slot: int) -> float:
        return _LEFT + (slot + 0.5) * (_RIGHT - _LEFT) / self.slots


@dataclass(frozen=True)
class Series:
    label: str
    colour: str
    values: dict[int, float]


@dataclass(frozen=True)
class Axis:
    """How a chart spells its values and ticks, the least that it reaches to, and its smallest step."""

    value: Spell
    tick: Spell
    reaches: float = 0
    finest: float = 1e-9


class _Scale:
    def __init__(self, values: Sequence[float], axis: Axis) -> None:
        low, high = min(0, *values), max(axis.reaches, *values)
        rough = max((high - low or 1) / 5, axis.finest)
        power = 10.0 ** math.floor(math.log10(rough))
        self.step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
        self.low = math.floor(low / self.step)
        self.high = max(math.ceil(high / self.step - 1e-9), self.low + 1)

    def y(self, value: float) -> float:
        return _BOTTOM - (value / self.step - self.low) / (self.high - self.low) * (_BOTTOM - _TOP)


def bar_chart(title: str, timeline: Timeline, series: Sequence[Series], axis: Axis) -> str:
    """The series stacked on each other."""
    ends: dict[tuple[int, bool], float] = defaultdict(float)
    pieces = []
    for one in series:
        for slot, value in one.values.items():
            pieces.append((one, slot, ends[slot, value < 0], value))
            ends[slot, value < 0] += value
    scale = _Scale(list(ends.values()), axis)
    width = min(_WIDEST_BAR, 0.8 * (_RIGHT - _LEFT) / timeline.slots)
    marks = []
    for one, slot, start, value in pieces:
        top, bottom = sorted((scale.y(start), scale.y(start + value)))
        marks.append(
            f'<rect x="{timeline.x(slot) - width / 2:.1f}" y="{top:.1f}" width="{width:.1f}" '
            f'height="{bottom - top:.1f}" fill="{one.colour}">{_tooltip(timeline, one, slot, axis)}</rect>'
        )
    return _svg(title, timeline, scale, axis, marks)


def line_chart(title: str, timeline: Timeline, series: Sequence[Series], axis: Axis) -> str:
    """A dot for each value, joined only to those of neighbouring slots."""
    scale = _Scale([value for one in series for value in one.values.values()], axis)
    radius = min(4.0, max(1.5, 70 / timeline.slots))
    marks = []
    # The first series is the largest, so it is drawn on top.
    for one in reversed(series):
        points = {slot: (timeline.x(slot), scale.y(value)) for slot, value in sorted(one.values.items())}
        path = "".join(f"{'L' if slot - 1 in points else 'M'}{x:.1f} {y:.1f}" for slot, (x, y) in points.items())
        marks.append(f'<path d="{path}" fill="none" stroke="{one.colour}" stroke-width="1.5"/>')
        marks += [
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{one.colour}">'
            f"{_tooltip(timeline, one, slot, axis)}</circle>"
            for slot, (x, y) in points.items()
        ]
    return _svg(title, timeline, scale, axis, marks)


def _tooltip(timeline: Timeline, series: Series, slot: int, axis: Axis) -> str:
    when = f"{f'{timeline.days} days from ' if timeline.days > 1 else ''}{timeline.start_of(slot)}"
    return f"<title>{escape(f'{series.label}, {when}: {axis.value(series.values[slot])}')}</title>"


def _grid(timeline: Timeline, scale: _Scale, axis: Axis) -> Iterator[str]:
    for value in (tick * scale.step for tick in range(scale.low, scale.high + 1)):
        y = scale.y(value)
        yield f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y:.1f}" y2="{y:.1f}"/>'
        yield f'<text x="{_LEFT - 8}" y="{y + 4:.1f}" text-anchor="end">{escape(axis.tick(value))}</text>'
    for slot in range(0, timeline.slots, math.ceil(timeline.slots / _MOST_DATES)):
        x = timeline.x(slot)
        yield f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{_BOTTOM}" y2="{_BOTTOM + 5}"/>'
        yield f'<text x="{x:.1f}" y="{_BOTTOM + 19}" text-anchor="middle">{timeline.start_of(slot)}</text>'


def _svg(title: str, timeline: Timeline, scale: _Scale, axis: Axis, marks: list[str]) -> str:
    body = "\n".join(itertools.chain(_grid(timeline, scale, axis), marks))
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}">\n{body}\n</svg>'
