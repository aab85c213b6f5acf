"""How messages are recalled: only what was said, and a reply together with its question."""

import re
from typing import Any

from memdb.connections.connection import Statement
from memdb.engine.recalled import Memory, Place, Question, Recalled, Tier, Wanted
from memdb.engine.search.candidates import Candidate, Result
from memdb.engine.search.stage import BEST, Output, Stage
from memdb.records import Message

# This many of a session's latest turns are taken to be in the prompt already.
_IN_PROMPT = 10
# A turn of up to this many characters may depend on the one before it.
_SHORT = 200
# A reply of up to this many words, such as "The blue one", says nothing without its question.
_BARE_REPLY = 8
# A turn of up to this many words that answers no question, such as "Noted.", adds nothing to its neighbours.
_FILLER = 3
_ASKS = re.compile(r"[?\uff1f\u061f]")
_YES_OR_NO = re.compile(r"\W*(?:yes|yeah|yep|no|nope|sure|ok|okay|both|neither)\b", re.IGNORECASE)
_DIALOGUE = Output(
    (BEST, Stage.read(__file__, "dialogue")), "json_build_array(extract(epoch from k.added_at)::float8, c.previous)"
)


class RecalledMessages(Recalled):
    def __init__(self) -> None:
        super().__init__("Conversations", dated=True)

    def look_up(self, question: Question) -> Statement:
        return Statement(f"memdb.before_recall(c.id, :session::text, {_IN_PROMPT})", {"session": question.session})

    def said_before(self, question: Question, known: Any) -> list[str]:
        return [text for _, text in reversed(known["latest"]) if not question.text.startswith(text)]

    def wanted(self, question: Question, known: Any) -> list[Wanted]:
        latest = tuple(entry_id for entry_id, _ in known["latest"])
        speech = Wanted(_DIALOGUE, {"short": _SHORT}, {"voice": "speech"} if known["voices"] else None, latest)
        return [speech, speech._replace(where={"voice": "tool"}, tier=Tier.SPARE)][: 1 + ("tool" in known["voices"])]

    def memories(self, question: Question, known: Any, result: Result) -> list[Memory]:
        turns = {candidate.entry_id: self.memory(candidate) for candidate in result.candidates}
        for entry_id, _ in known["latest"]:
            if entry_id in turns:
                turns[entry_id].barred = "it is one of the session's latest turns"
        for turn in turns.values():
            if turn.candidate.record.session == question.session and turn.text.strip() == question.text.strip():
                turn.barred = "it is the question itself"
            if turn.place and turn.place.previous in turns:
                _join(turns[turn.place.previous], turn)
        return list(turns.values())

    def memory(self, candidate: Candidate[Message]) -> Memory:
        message, (added_at, previous) = candidate.record, candidate.about
        place = Place(message.session, (added_at, candidate.entry_id), previous)
        return Memory(candidate, message.text, f"{message.speaker or message.role}: ", place=place)


def _join(earlier: Memory, later: Memory) -> None:
    """Say how two turns in a row depend on each other."""
    # In a script without spaces, two characters are about a word.
    words = max(len(later.text[: _SHORT + 1].split()), (len(later.text.encode()) - len(later.text)) // 4)
    if (earlier.lead != later.lead or _YES_OR_NO.match(later.text)) and _ASKS.search(earlier.text[-_SHORT:]):
        later.follows.append(earlier.candidate.entry_id)
        if words <= _BARE_REPLY or (len(later.text) <= _SHORT and _YES_OR_NO.match(later.text)):
            later.needs.append(earlier.candidate.entry_id)
            earlier.needs.append(later.candidate.entry_id)
            # "Yes" repeats another "Yes" only under the same question, and a question only with the same answer.
            later.context, earlier.context = earlier.text, earlier.context + later.text
    elif words > _FILLER and later.candidate.signals:
        later.follows.append(earlier.candidate.entry_id)
