"""What a query says about who spoke and when, as the arguments of memdb.conversation_scores."""

import re
from datetime import UTC, datetime

from memdb.connections.connection import Connection
from memdb.engine.hooks import Rescoring
from memdb.engine.search.periods import has_subject, named_times
from memdb.formats.scripts import HAN_AND_KANA, HANGUL
from memdb.records import Message

# Names and times are looked for in this much of a query.
_CHARACTERS = 1000
# Chinese, Japanese and Korean put no space after a name.
_UNSPACED = HAN_AND_KANA + HANGUL
_LETTER = rf"[^\W{_UNSPACED}]"
_NAME_START = re.compile(rf"(?=([{_UNSPACED}]{{2}}|(?<!{_LETTER}){_LETTER}{{2,}}))")
_ABOUT_ASSISTANT = re.compile(
    r"\b(?:did you|you (?:\w{2,}[^e\W]ed|said|told|gave|wrote|made|sent)|your|the assistant)\b", re.IGNORECASE
)
_ABOUT_USER = re.compile(r"\b(?:i|my|our|the user)\b", re.IGNORECASE)
_CALL = """memdb.conversation_scores(:collection::bigint, ids, scores, :wanted::int, filter, learned,
    :speakers::text[], :role::text, :periods::text::tstzmultirange, :only_time::boolean)"""


def read_question(connection: Connection, collection: int, query: str) -> Rescoring:
    head, tail = query[:_CHARACTERS], query[_CHARACTERS:]
    [(known, newest)] = connection.rows(
        """select memdb.speakers_starting(:collection::bigint, :words::text[]),
             (select created_at at time zone 'UTC' from memdb.live_entries where collection_id = :collection::bigint
              order by created_at desc limit 1)""",
        collection=collection,
        words=_NAME_START.findall(head),
    )
    speakers, nameless = _take_names(head, known)
    periods, _, only_time = named_times(nameless, datetime.now(UTC), UTC, newest and newest.replace(tzinfo=UTC))
    role = "assistant" if _ABOUT_ASSISTANT.search(head) else "user" if _ABOUT_USER.search(head) else None
    return Rescoring(
        # People seldom say their own names, so a name would match the turns addressed to them instead. But in
        # "Who is Bob?" it is all that there is to look for.
        text=nameless + tail if has_subject(nameless) else query,
        call=_CALL,
        parameters={
            "speakers": speakers,
            "role": None if speakers else role,
            "periods": "{" + ",".join(f"[{start.isoformat()},{end.isoformat()})" for start, end in periods) + "}",
            "only_time": only_time,
        },
    )


def highest_floor(query: str, messages: list[Message]) -> float:
    """For `recall`. A vector holds neither a turn's speaker nor its time, so a query that names one needs less."""
    head = query[:_CHARACTERS]
    speakers, nameless = _take_names(head, [message.speaker for message in messages if message.speaker])
    periods, rest, _ = named_times(nameless, datetime.now(UTC), UTC)
    if not has_subject(rest):
        times = [message.created_at for message in messages if message.created_at]
        if speakers or any(start <= time < end for start, end in periods for time in times):
            return -1
    return 0.2 if speakers else 0.38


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
