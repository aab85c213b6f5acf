"""The signals that rank a conversation's turns, with their weights. benchmarks/fitting.py fits them."""

from dataclasses import replace

from memdb.engine.search.signals import OwnRanking, Ranking, Signal
from memdb.engine.search.stage import Stage
from memdb.kinds.messages.question import look_up, read_question

# What users tell of themselves, unless the question is about what the assistant said.
_TOLD = "on_topic * (:role::text is distinct from 'assistant')::int"
# The subqueries have the text parsed once, and not for each candidate.
_NAMED_TIME = "(select :periods::text::tstzmultirange) @> said_at"
_WEEK_AFTER = "(select :week_after::text::tstzmultirange - :periods::text::tstzmultirange) @> said_at"

# stages/turn.sql describes the columns. No value is negative, since feedback and age multiply the sum.
SIGNALS = (
    # These two take over from meaning as far as the embedder cannot read the query, or there is none.
    Signal("words", 1, "words * (5 - 4 * :trust::float8)"),
    Signal("rare_word", 3, "words * rarity * (3 - 2 * :trust::float8)"),
    Signal("meaning", 2, ":trust::float8 * meaning"),
    Signal("whole_meaning", 1, ":trust::float8 * whole_meaning"),
    # Like "rare_word", it lifts only a turn or two: so a clear match is above statements that are merely on the topic.
    Signal("stands_out", 5, ":trust::float8 * margin"),
    Signal("neighbours", 3, "context"),
    Signal("session", 3, "session_match"),
    Signal("speaker", 3, "(speaker = any (:speakers::text[]))::int"),
    Signal("role", 2, "on_topic * (role = :role::text)::int"),
    # If the query names nothing but a time, that outweighs all the rest.
    Signal("time", 5, f"({_NAMED_TIME})::int * (1 + 5 * :only_time::boolean::int)"),
    # People tell of an event in the days after it.
    Signal("week_after", 3, f"({_WEEK_AFTER})::int"),
    Signal("first_person", 1.5, f"{_TOLD} * personal::int"),
    # A taste or a rule bears on a request of the user's own, more than on a question about somebody who is named.
    Signal("habit", 4, f"{_TOLD} * (habitual and :role::text is not null)::int"),
    Signal("new_words", 0.75, f"{_TOLD} * ln(1 + new_words::float8)"),
)


def _stages(*names: str) -> tuple[Stage, ...]:
    return tuple(Stage.read(__file__, name) for name in names)


_NOMINATING, _MEASURING = _stages("matches", "beside", "dated"), _stages("turn", "asked")


def _extend(ranking: Ranking) -> Ranking:
    return replace(
        ranking,
        rounds=(SIGNALS,),
        nominating=_NOMINATING,
        measuring=_MEASURING,
        full_score="max(score) over ()",
        similarity="coalesce(asked_cosine, cosine)",
    )


RANKING = OwnRanking(_extend, look_up, read_question)
