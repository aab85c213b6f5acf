"""Timing several contenders in turns, so that the machine's moods fall on all of them alike."""

import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

WARM_UP = 20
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
