"""What a score is made of. A new signal for every kind goes in this file; docs/architecture.md has an example.

A candidate is one row, which starts with these columns. A measure that the mode does not use is null.

    entry_id                  the record
    keyword                   its BM25 score
    cosine, whole             the cosine of its nearest vector, piece or whole, and that of its whole text
    piece_start, piece_stop   where its nearest piece is, if it has several
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, NamedTuple

from memdb.connections.connection import Statement
from memdb.engine.search.stage import Stage


class Signal(NamedTuple):
    """A part of the score, and its name in `Hit.signals`: `weight` times `value`, or none where that is null."""

    name: str
    weight: float
    # SQL over the candidate's columns, its entry `e`, and `score`, the sum of the earlier rounds.
    # With a window function it can compare the candidate with the others.
    value: str


class Reading(NamedTuple):
    """What a kind has made of a query."""

    # What is left to search for.
    text: str
    # For its stages and signals.
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Ranking:
    """How candidates are found, and what their score is the sum of."""

    # Gives the first candidates.
    finding: Stage
    rounds: tuple[tuple[Signal, ...], ...]
    # Each gives the `entry_id` of more candidates. It may read `found`.
    nominating: tuple[Stage, ...] = ()
    # Each gives more columns, by `entry_id`. It may read `candidates`.
    measuring: tuple[Stage, ...] = ()
    # SQL for the score that is scaled to 1, unless one is higher. Its `score` is the first round's sum.
    full_score: str | None = None
    # SQL for a hit's `vector_score`, which `min_similarity` cuts by.
    similarity: str = "cosine"

    @property
    def signals(self) -> list[Signal]:
        return [signal for signals in self.rounds for signal in signals]

    def then(self, *signals: Signal) -> "Ranking":
        """With one more round."""
        return replace(self, rounds=(*self.rounds, signals))


@dataclass(frozen=True)
class OwnRanking:
    """A kind's hybrid search, if it adds stages and signals. It starts from `HYBRID`, or from `KEYWORD`."""

    extend: Callable[[Ranking], Ranking]
    # Given the query: SQL for JSON about the collection `c.id`, which is read before the query is embedded.
    look_up: Callable[[str], Statement]
    # Given the query, the user's time zone, and that JSON.
    read: Callable[[str, tzinfo, Any], Reading]


def _stage(name: str) -> Stage:
    return Stage.read(__file__, name)


def _scaled(measure: str, if_all_equal: str) -> str:
    """From 0 for the lowest candidate to 1 for the highest."""
    low, high = f"min({measure}) over ()", f"max({measure}) over ()"
    return f"coalesce(({measure} - {low}) / nullif({high} - {low}, 0), {if_all_equal})"


KEYWORD = Ranking(_stage("by_words"), ((Signal("words", 1, "keyword"),),))
VECTOR = Ranking(_stage("by_meaning"), ((Signal("meaning", 1, "cosine"),),))
# `trust` is 1, or less if the embedder cannot read the query's script. What meaning loses by that goes to the words.
HYBRID = Ranking(
    _stage("by_both"),
    (
        (
            Signal("words", 0.5, f"(2 - :trust::float8) * {_scaled('keyword', 'sign(keyword)')}"),
            Signal("meaning", 0.5, f":trust::float8 * {_scaled('cosine', '(cosine is not null)::int')}"),
        ),
    ),
    full_score="1",
)
# For a question that names only a time. Of all that happened then, the longer texts say the most.
LISTED = Ranking(_stage("listed"), ((Signal("length", 1, "least(1, ln(2 + e.length::float8) / 4)"),),))
_AGE_IN_SECONDS = "greatest(0, extract(epoch from statement_timestamp() - e.created_at))::float8"
# For one that asks what came last. The value is a half after one day.
LATEST = Ranking(_stage("listed"), ((Signal("recency", 1, f"1 / (1 + {_AGE_IN_SECONDS} / 86400)"),),))

_KEPT_QUERIES = (
    # A taught record gives up part of what its text scored, and gets it back by how well its queries match. Queries
    # resemble each other more than they resemble texts, so the best match by queries is worth only about as much as
    # the best taught record's text. Otherwise every taught record would bury the untaught.
    Signal(
        "taught",
        1,
        "confidence * (0.9 * likeness * max(score) filter (where confidence > 0) over () - 0.75 * score)",
    ),
    Signal("repeated_query", 2.5, "repetition * greatest(1, max(score) over ())"),
)
_UTILITY = Signal("utility", 1, "score * (memdb.utility_factor(memdb.utility(helped, failed)) - 1)")
# An old record keeps 0.4 of its score. The exponent is bounded because PostgreSQL refuses an underflow.
AGE = Signal(
    "age",
    -0.6,
    f"greatest(0, score) * (1 - 0.5::float8 ^ least(100, {_AGE_IN_SECONDS} / :half_life::float8))",
)
_TAUGHT, _FEEDBACK = _stage("taught"), _stage("feedback")


def with_feedback(ranking: Ranking) -> Ranking:
    return replace(
        ranking.then(*_KEPT_QUERIES).then(_UTILITY),
        nominating=(*ranking.nominating, _TAUGHT),
        measuring=(*ranking.measuring, _FEEDBACK),
        similarity=f"greatest({ranking.similarity}, nearest_query)",
    )
