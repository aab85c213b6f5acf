"""What a query says about who spoke and when, as parameters for the signals of ranking.py."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from memdb.connections.connection import Statement
from memdb.engine.search.periods import Period, has_subject, named_times
from memdb.engine.search.signals import Reading
from memdb.formats.scripts import HAN_AND_KANA, HANGUL

# Names and times are looked for in this much of a query.
_CHARACTERS = 1000
# Chinese, Japanese and Korean put no space after a name.
_UNSPACED = HAN_AND_KANA + HANGUL
_LETTER = rf"[^\W{_UNSPACED}]"
_NAME_START = re.compile(rf"(?=([{_UNSPACED}]{{2}}|(?<!{_LETTER}){_LETTER}{{2,}}))")
_ABOUT_ASSISTANT = re.compile(
    r"\b(?:did you|you (?:\w{2,}[^e\W]ed|said|told|gave|wrote|made|sent)|your|the assistant)\b", re.IGNORECASE
)
_WEEK = timedelta(days=7)


def look_up(query: str) -> Statement:
    """The speakers whom the query may name, the time of the newest turn, and how many turns there are."""
    return Statement(
        """json_build_array(
             memdb.speakers_starting(c.id, :name_starts::text[]), memdb.newest_turn(c.id), memdb.count_turns(c.id))""",
        {"name_starts": _NAME_START.findall(query[:_CHARACTERS])},
    )


def read_question(query: str, zone: tzinfo, looked_up: Any) -> Reading:
    head, tail = query[:_CHARACTERS], query[_CHARACTERS:]
    known, newest, turns = looked_up
    speakers, nameless = _take_names(head, known)
    now = datetime.now(UTC)
    periods, _, only_time = named_times(nameless, now, zone, newest and datetime.fromisoformat(newest))
    role = "assistant" if _ABOUT_ASSISTANT.search(head) else "user"
    return Reading(
        # People seldom say their own names, so a name would match the turns addressed to them instead. But in
        # "Who is Bob?" it is all that there is to look for.
        text=nameless + tail if has_subject(nameless) else query,
        parameters={
            "speakers": speakers,
            "only_names": not has_subject(nameless),
            "role": None if speakers else role,
            "periods": _ranges(periods),
            "week_after": _ranges([Period(end, end + _WEEK) for _, end in periods if end < now]),
            "only_time": only_time,
            # As text, because psycopg would prepare the statement again for each width of integer.
            "upper_half": str((turns + 3) // 2),
        },
    )


def _ranges(periods: list[Period]) -> str:
    return "{" + ",".join(f"[{start.isoformat()},{end.isoformat()})" for start, end in periods) + "}"


def _take_names(query: str, known: list[str]) -> tuple[list[str], str]:
    """The speakers that the query names, in full or else by their first word, and the query without those names."""
    spellings = {name: [name] for name in sorted(set(known), key=lambda name: (-len(name), name))}
    for name in list(spellings):
        if (first := name.split()[0]) != name and first.lower() not in {"the", "my", "our"}:
            spellings.setdefault(first, []).append(name)
    # "will" is no name beside a speaker Will, if the writer capitalises other words within a sentence.
    capitalises = re.search(r"\w [A-Z][a-z]", query)
    named: list[str] = []
    for spelling, speakers in spellings.items():
        pattern = rf"(?<!{_LETTER})({re.escape(spelling)})(?:['\u2019]s)?(?!{_LETTER})"
        for match in reversed(list(re.finditer(pattern, query, re.IGNORECASE))):
            if not (capitalises and match[1].islower() and match[1] != spelling):
                named += speakers
                query = query[: match.start()] + query[match.end() :]
    return named, query
