"""Timing several contenders in turns, so that the machine's moods fall on all of them alike."""

import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

WARM_UP = 20
# A pair takes this many turns, each with a query of its own. The first do not count: they fill caches and copies.
TURNS, PAIR_WARM_UP = 250, 100
P50, P95 = "p50 ms", "p95 ms"


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    answers: dict[int, Any] = field(default_factory=dict)

    def figures(self) -> dict[str, float]:
        return {P50: 1000 * float(np.median(self.seconds)), P95: 1000 * float(np.percentile(self.seconds, 95))}


def interleave(
    calls: Mapping[str, Callable[[int], Any]], turns: int, warm_up: int = WARM_UP, streak: int = 1
) -> dict[str, Timing]:
    """Call each contender with the number of each turn, in a shuffled order. The first `warm_up` turns do not count.

    A contender takes `streak` turns at a time. A longer streak lets it keep the processor's caches.
    """
    timings = {label: Timing() for label in calls}
    rng = random.Random(0)
    for first in range(0, warm_up + turns, streak):
        for label in rng.sample(list(calls), len(calls)):
            for turn in range(first, min(first + streak, warm_up + turns)):
                start = time.perf_counter()
                answer = calls[label](turn)
                seconds = time.perf_counter() - start
                if turn >= warm_up:
                    timings[label].seconds.append(seconds)
                    timings[label].answers[turn] = answer
    return timings


@dataclass(frozen=True)
class Pair:
    """A line of the table: a figure of memdb's, and the same of one peer."""

    work: str
    rows: int
    peer: str
    ours: float
    theirs: float
    unit: str = "ms"
    quality: str = ""

    HEAD = "| work | rows | peer | memdb | the peer | ratio | quality: memdb, the peer |\n|---|--:|---|--:|--:|--:|---|"

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def __str__(self) -> str:
        figures = f"{self.ours:,.2f} {self.unit} | {self.theirs:,.2f} {self.unit} | {self.ratio:.2f}"
        return f"| {self.work} | {self.rows:,} | {self.peer} | {figures} | {self.quality} |"


def in_turns(
    work: str,
    rows: int,
    peer: str,
    calls: tuple[Callable[[int], Any], Callable[[int], Any]],
    measure: str = "",
    judge: Callable[[int, Any], float] | None = None,
) -> Pair:
    """The median times of memdb's call and the peer's, with nothing else run between them, and their mean quality."""
    timings = interleave(dict(zip(("memdb", peer), calls, strict=True)), TURNS - PAIR_WARM_UP, PAIR_WARM_UP).values()
    ours, theirs = (timing.figures()[P50] for timing in timings)
    if judge is None:
        return Pair(work, rows, peer, ours, theirs)
    means = (fmean(judge(*answer) for answer in timing.answers.items()) for timing in timings)
    return Pair(work, rows, peer, ours, theirs, quality=f"{measure} {', '.join(f'{mean:.3f}' for mean in means)}")
