"""The signals that rank a conversation's turns."""

from dataclasses import replace

from memdb.engine.search.signals import OwnRanking, Ranking, Signal
from memdb.engine.search.stage import Stage
from memdb.kinds.messages.question import look_up, read_question

_SIGNALS = (
    Signal("speaker", 0.5, "(speaker = any (:speakers::text[]) or role = :role::text)::int"),
    Signal("time", 0.5, "(:periods::text::tstzmultirange @> created_at)::int"),
)
_TURN = Stage.read(__file__, "turn")


def _extend(ranking: Ranking) -> Ranking:
    return replace(ranking, rounds=((*ranking.signals, *_SIGNALS),), measuring=(_TURN,), full_score="1")


RANKING = OwnRanking(_extend, look_up, read_question)
