"""Fits the weights in memdb/kinds/messages/ranking.py, from the `signals` of real searches.

    python -m benchmarks.fitting FOLDER... [--url URL [--keep]]

Each FOLDER is a set of conversations, as conversations.py describes it. It prints the weights that fit all sets, and
the evidence in each set's top 10: with today's weights, with those, and with weights fitted to the other sets only.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import numpy.typing as npt

import memdb
from benchmarks.conversations import Question, database, load, parser_for
from memdb.engine.search import running
from memdb.kinds.messages.ranking import RANKING, SIGNALS

Numbers = npt.NDArray[np.float64]

K = 10
TODAY = np.array([signal.weight for signal in SIGNALS], dtype=np.float64)
# Pulls each weight a little towards 0, so that one which no set says anything about stays finite.
SHRINKING = 0.002
STEPS = 20


class Example(NamedTuple):
    # A row for each candidate, and a column for each signal.
    values: Numbers
    # For each candidate, the share of the question's evidence that it is.
    evidence: Numbers


@contextmanager
def every_candidate() -> Iterator[None]:
    """A search for any number of hits then has the candidates of a search for ten, and scores that are not scaled."""
    unscaled = replace(RANKING, extend=lambda ranking: replace(RANKING.extend(ranking), full_score=None))
    with (
        patch.object(memdb.Messages.kind, "ranking", unscaled),
        patch.object(running.Search, "depth", running._HYBRID_DEPTH),
    ):
        yield


def example(question: Question) -> Example:
    hits = question.scope.messages().search(question.text, 1000)
    parts = np.array([[hit.signals.get(signal.name, 0) for signal in SIGNALS] for hit in hits])
    return Example(parts / TODAY, np.array([question.share_in([hit.item.key]) for hit in hits]))


def fit(sets: list[list[Example]]) -> Numbers:
    """The weights, none negative, with the least softmax loss, by Newton's method. Each set counts the same."""
    weights = TODAY.copy()
    for _ in range(STEPS):
        slope, curve = SHRINKING * weights, SHRINKING * np.eye(len(weights))
        for examples in sets:
            for values, evidence in examples:
                scores = values @ weights
                chances = np.exp(scores - np.logaddexp.reduce(scores))
                centred = values - chances @ values
                slope -= evidence @ centred / len(examples)
                curve += evidence.sum() * (centred.T * chances) @ centred / len(examples)
        free = (weights > 0) | (slope < 0)
        # Half steps, since a whole one can overshoot.
        weights[free] = np.maximum(0, weights[free] - np.linalg.solve(curve[np.ix_(free, free)], slope[free]) / 2)
    return weights


def in_top(examples: list[Example], weights: Numbers) -> float:
    return fmean(evidence[np.argsort(-values @ weights, kind="stable")[:K]].sum() for values, evidence in examples)


def main() -> None:
    options = parser_for(__doc__).parse_args()
    with database(options) as db, every_candidate():
        sets = {folder.resolve().name: [*map(example, load(db, folder))] for folder in options.folders}
    fitted = fit([*sets.values()])
    print("| signal | today | fitted |\n|---|--:|--:|")
    for signal, weight in zip(SIGNALS, fitted, strict=True):
        print(f"| {signal.name} | {signal.weight} | {weight:.2f} |")
    print(f"\n| evidence in the top {K} | today | fitted to all | fitted to the others |\n|---|--:|--:|--:|")
    for name, examples in sets.items():
        others = [each for other, each in sets.items() if other != name]
        shares = [in_top(examples, weights) for weights in (TODAY, fitted, *([fit(others)] if others else []))]
        print(f"| {name} | {' | '.join(f'{share:.3f}' for share in shares)} |")


if __name__ == "__main__":
    main()
