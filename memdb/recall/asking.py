"""Reading what a recall is asked: its arguments, and the texts to search for."""

import re
from datetime import UTC, datetime, tzinfo
from itertools import pairwise

from memdb.arguments import Where
from memdb.documents.sentences import sentence_ends
from memdb.engine import values
from memdb.engine.recalled import Question
from memdb.engine.search.periods import asks_about_past, has_subject, named_times

# Past this many characters a query is more than a question, and one vector of it all resembles none of its parts.
_LONG = 400
# Past this many, most of it is likely to be pasted.
_PASTED = 1000
# A follow-up takes its subject from this many turns, and from this many characters of each.
_TURNS, _OF_A_TURN = 2, 300
_REFERS_BACK = re.compile(
    r"^\W*(?:and|but|also|what about|how about)\b|\b(?:he|she|they|him|her|them|his|hers|their|its?|that|those)\b"
    r"|\b(?:there|then|one|else|more)\W*$|[他她它那呢]",
    re.IGNORECASE,
)
# A follow-up's own words still count, but less than together with its subject.
_WITHOUT_SUBJECT = 0.7


def read_question(query: str, session: str | None, where: Where | None, zone: tzinfo) -> Question:
    text = values.clean_text(query, "query")
    session = None if session is None else values.clean_key(session, "session")
    times = named_times(text, datetime.now(UTC), zone) if len(text) <= _LONG else None
    periods = times.periods if times and times.only_time else []
    return Question(text, session, where, zone, periods, asks_about_past(text[-_LONG:]))


def readings(question: Question, said_before: list[str]) -> dict[str, float]:
    """The texts to search for, each with the weight of what it finds."""
    text = question.text
    if values.is_blank(text):
        return {}
    if len(text) > _LONG:
        return dict.fromkeys([text, *_requests_in(text)], 1.0)
    if said_before and (_REFERS_BACK.search(text) or (text.isascii() and len(text.split()) <= 3)):
        in_context = " ".join([*(turn[:_OF_A_TURN] for turn in said_before[-_TURNS:]), text])
        return {in_context: 1.0} | ({text: _WITHOUT_SUBJECT} if has_subject(text) else {})
    return {text: 1.0}


def _requests_in(text: str) -> list[str]:
    """People put their request before or after what they paste: the first and last sentences, and a question there."""
    head, tail = _sentences(text[: 2 * _LONG]), _sentences(text[-2 * _LONG :])
    questions = [sentence for sentence in (*tail[::-1], *head) if sentence.endswith(("?", "\uff1f"))]
    ends = [_last_clause(question) for question in questions[:1]]
    # A shorter text is mostly the request itself, and its first sentence is often only "I need your help".
    if len(text) > _PASTED:
        ends += [*map(_last_clause, tail[-1:]), *(first[: _LONG // 2] for first in head[:1])]
    return [each for each in ends if has_subject(each)]


def _sentences(text: str) -> list[str]:
    parts = (text[start:stop] for start, stop in pairwise([0, *sentence_ends(text, 0, len(text)), len(text)]))
    return [line.strip() for part in parts for line in part.splitlines() if line.strip()]


def _last_clause(sentence: str) -> str:
    """Pasted text may run into the request with no full stop, so a long sentence gives only its last words."""
    if len(sentence) <= _LONG // 2:
        return sentence
    tail = sentence[-_LONG // 4 :]
    capital = re.search(r"(?<= )[A-Z][a-z]", tail)
    return tail[capital.start() :] if capital else tail
