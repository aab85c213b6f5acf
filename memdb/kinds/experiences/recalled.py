"""How experiences are recalled: with their outcome, so that a failure is not taken for an example."""

from typing import Any

from memdb.engine.recalled import Memory, Question, Recalled, Wanted
from memdb.engine.search.candidates import Candidate
from memdb.engine.search.stage import Output
from memdb.records import MAX_SCORE, Experience

_WITH_USES = Output(
    about_hit="""(select json_build_array(helped, failed) from memdb.feedback
                  where (collection_id, entry_id) = (e.collection_id, e.id))"""
)
# An answer is an example to follow, and half of one is of little use.
_ROOM = 1200


class RecalledExperiences(Recalled):
    def __init__(self) -> None:
        super().__init__("Experiences", dated=True)

    def wanted(self, question: Question, known: Any) -> list[Wanted]:
        return [Wanted(_WITH_USES)]

    def memory(self, candidate: Candidate[Experience]) -> Memory:
        exp, (helped, failed) = candidate.record, candidate.about or (0, 0)
        outcome, reason, merit = [exp.exp_type.value], "", 1.0
        if score := exp.metric and exp.metric.score:
            outcome.append(f"scored {score.val}/{MAX_SCORE}")
            reason = score.reason.strip() and f"\nReason for the score: {score.reason.strip()}"
            # From 0.75 for the lowest score to 1.25 for the highest.
            merit = 0.75 + 0.5 * min(max(score.val / MAX_SCORE, 0), 1)
        if failed:
            outcome.append(f"failed {failed} of {helped + failed} times when used again")
        rest = f"{reason[: _ROOM // 2]}\nAnswer: {exp.resp}"
        return Memory(candidate, exp.req, f"({', '.join(outcome)}) ", rest, room=_ROOM, merit=merit)
