"""What a lesson is: an experience of type INSIGHT, whose `req` says when it applies and whose `resp` what to do."""

from typing import Any

from memdb.arguments import Where
from memdb.records import Experience, ExperienceType

# The key of a lesson's metadata that lists the uuids of the experiences that it came from.
SOURCES = "sources"
# The key of an experience's metadata under which `exp_cache` notes the call that it came from.
ORIGIN = "exp_cache"
# One or two bad outcomes may be chance, or the fault of something else in the prompt.
_FAILURES, _LOWEST_UTILITY = 3, 0.3

LESSONS: Where = {"exp_type": ExperienceType.INSIGHT.value}
ATTEMPTS: Where = {"exp_type": {"$ne": ExperienceType.INSIGHT.value}}
# The lessons that may go into a prompt: the reverse of `keeps_failing`.
TRUSTED: Where = {**LESSONS, "$or": [{"failed": {"$lt": _FAILURES}}, {"utility": {"$gte": _LOWEST_UTILITY}}]}


def keeps_failing(helped: int, failed: int) -> bool:
    return failed >= _FAILURES and (helped + 1) / (helped + failed + 2) < _LOWEST_UTILITY


def is_lesson(exp: Any) -> bool:
    """By value, since another engine's experiences have an enum of their own."""
    outcome = getattr(exp, "exp_type", None)
    return bool(getattr(outcome, "value", outcome) == ExperienceType.INSIGHT.value)


def sources_of(lesson: Experience) -> list[str]:
    """Empty for a lesson that a person wrote."""
    listed = lesson.metadata.get(SOURCES)
    return [key for key in listed if isinstance(key, str)] if isinstance(listed, list) else []
