"""How experiences are recalled: lessons first, and each attempt with its outcome, so that a failure is no example."""

from typing import Any

from memdb.connections.connection import Statement
from memdb.engine.recalled import Memory, Question, Recalled, Wanted
from memdb.engine.search.candidates import Candidate, Result
from memdb.engine.search.stage import Output
from memdb.kinds.experiences.lessons import TRUSTED, is_lesson, keeps_failing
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

    def look_up(self, question: Question) -> Statement:
        return Statement("memdb.has_lessons(c.id)", {})

    def wanted(self, question: Question, known: Any) -> list[Wanted]:
        """Lessons have a search of their own, since the many attempts that they came from would crowd them out."""
        return [Wanted(_WITH_USES), Wanted(_WITH_USES, where=TRUSTED)][: 1 + bool(known)]

    def memories(self, question: Question, known: Any, result: Result) -> list[Memory]:
        """The copies of a request and its answer all read as the latest, so that they take one place."""
        copies: dict[tuple[str, str], list[Candidate[Experience]]] = {}
        for each in result.candidates:
            if not is_lesson(each.record):
                copies.setdefault((each.record.req, each.record.resp), []).append(each)
        return [
            _lesson(each) if is_lesson(each.record) else _attempt(each, copies[each.record.req, each.record.resp])
            for each in result.candidates
        ]


def _lesson(candidate: Candidate[Experience]) -> Memory:
    lesson, (helped, failed) = candidate.record, candidate.about or (0, 0)
    lead = f"(lesson, failed {failed} of {helped + failed} times) " if failed else "(lesson) "
    barred = "it is a lesson that keeps failing" if keeps_failing(helped, failed) else ""
    return Memory(candidate, lesson.req, lead, f"\nAdvice: {lesson.resp}", room=_ROOM, barred=barred, leads=True)


def _attempt(candidate: Candidate[Experience], copies: list[Candidate[Experience]]) -> Memory:
    exp = max(copies, key=lambda each: (each.record.created_at, each.entry_id)).record
    helped, failed = map(sum, zip(*(each.about or (0, 0) for each in copies), strict=True))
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
