"""The stretches of time that an English query names, such as "3 May 2023", "since Monday" or "in the last 3 days".

Date libraries read a phrase as one moment, with neither its length nor "since" and "between", and their searches take
"we", "sat" and "may" for dates. So each form is a pattern here, with a function that reads it.
"""

import re
from calendar import monthrange
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice
from typing import NamedTuple


class Period(NamedTuple):
    """`start` is within it and `end` is not."""

    start: datetime
    end: datetime


class NamedTimes(NamedTuple):
    # In UTC.
    periods: list[Period]
    # The query without the words that named them.
    rest: str
    # Whether it asks about a time and nothing else, as "What did we discuss yesterday?" does.
    only_time: bool


class _Clock(NamedTuple):
    now: datetime
    today: datetime
    # A month, a date with no year and a weekday are each the latest one up to these days.
    last_date: datetime
    last_weekday: datetime


# A question names a few times. More are a pasted text.
_MOST_PHRASES = 50
# Where "before March" starts. A day earlier could not be shown in every zone.
_EARLIEST = datetime(1, 1, 2, tzinfo=UTC)
_ONE_DAY = timedelta(days=1)

_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_WEEKDAYS = "monday|tuesday|wednesday|thursday|friday|saturday|sunday"
_ONES = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen"
    "|eighteen|nineteen"
)
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_ORDINALS = (
    "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|eleventh|twelfth|thirteenth|fourteenth|fifteenth"
    "|sixteenth|seventeenth|eighteenth|nineteenth|twentieth"
)
_VALUES = (
    {word: value for words in (_ONES, _ORDINALS) for value, word in enumerate(words.split("|"), 1)}
    | {word: 10 * value for value, word in enumerate(_TENS.split("|"), 2)}
    | {"thirtieth": 30, "dozen": 12}
)
_VAGUE_COUNTS = {"couple": (1, 3), "few": (2, 5), "several": (2, 7)}
_SECONDS = {"second": 1, "sec": 1, "minute": 60, "min": 60, "hour": 3600, "hr": 3600, "h": 3600}
_DAYS = {"day": 1, "night": 1, "week": 7, "wk": 7, "fortnight": 14}
_IN_MONTHS = {"month": 1, "quarter": 3, "year": 12, "yr": 12, "decade": 120}
_HOURS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (18, 30)}

# In lower case and before most words, "may" is the verb.
_VERB = r"(?-i:may)\ (?!(?:and|or|to|of|i|we|at|in|on|with|about|for|when|did|last|this|the|until)\b)[a-z]"
_MONTH = rf"(?!{_VERB})(?P<month>{_MONTHS}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_OF_YEAR = rf"(?:\.?(?:,?\ ?|\ of\ |[-/]){_YEAR}|,?\ (?:of\ )?(?P<which_year>last|this)\ year)"
_DAY = rf"(?:\d\d?(?:st|nd|rd|th)?|(?:twenty[- ]|thirty[- ])?(?:{_ORDINALS}|thirtieth))"
_DAY_OR_DAYS = rf"(?P<day>{_DAY})(?:(?:\ ?[-\u2013]\ ?|\ (?:to|and|through)\ (?:the\ )?)(?P<last_day>{_DAY}))?"
_ON_WEEKDAY = rf"(?:(?:{_WEEKDAYS}),?\ (?:the\ )?)?"
_BELOW_100 = rf"(?:(?:{_TENS})(?:[- ](?:{_ONES}))?|{_ONES})"
_NUMBER = rf"(?:\d{{1,6}}(?:\.\d)?|(?:(?:a|{_ONES})\ )?hundred(?:\ (?:and\ )?{_BELOW_100})?|{_BELOW_100}|(?:a\ )?dozen)"
_COUNT = rf"""(?P<count>{_NUMBER}(?:(?:-|\ or\ |\ to\ ){_NUMBER})?(?:\ and\ a\ half)?
    |(?:a\ )?(?:couple(?:\ of)?|few)|several|half(?:\ an?)?|an?)(?:\ |(?<=\d))"""
_UNIT = rf"(?P<unit>{'|'.join([*_SECONDS, *_DAYS, *_IN_MONTHS])})s?"
_CALENDAR_UNIT = "(?P<unit>week|month|quarter|year)"
_PART = rf"(?P<part>{'|'.join(_HOURS)})"
# "The last week of the trip" and "my last year" are not counted from today.
_NOT_OF = r"(?!\ (?:of|before|after)\b)"
_NOT_OWNED = r"(?<!\bmy\ )(?<!\bhis\ )(?<!\bour\ )(?<!\btheir\ )"

_Words = dict[str, str]
_Reader = Callable[[_Words, _Clock], list[Period]]


def _number(words: str) -> float:
    total = 0.0
    for word in re.findall(r"[\d.]+|[a-z]+", words):
        if word == "hundred":
            total = 100 * (total or 1)
        else:
            total += float(word) if word[0].isdigit() else 0.5 if word == "half" else _VALUES.get(word, 0)
    return total if total or words[:1] == "0" else 1


def _counts(words: str) -> tuple[float, float]:
    """The least and the most that a count, such as "two or three", stands for."""
    vague = [counts for word, counts in _VAGUE_COUNTS.items() if word in words]
    counts = vague[0] if vague else [_number(each) for each in re.split(r" or | to |(?<=\d)-", words)]
    return min(counts), max(counts)


def _moved(time: datetime, count: float, unit: str) -> datetime:
    """Hours are those that pass. Days and months are the calendar's, whatever daylight saving does to them."""
    if unit in _SECONDS:
        return (time.astimezone(UTC) + timedelta(seconds=count * _SECONDS[unit])).astimezone(time.tzinfo)
    if unit in _DAYS:
        return time + timedelta(days=count * _DAYS[unit] // 1)
    months, fraction = divmod(count * _IN_MONTHS[unit], 1)
    year, month = divmod(12 * time.year + time.month - 1 + int(months), 12)
    day = min(time.day, monthrange(year, month + 1)[1])
    return time.replace(year=year, month=month + 1, day=day) + timedelta(days=round(30 * fraction))


def _lasting(start: datetime, unit: str, count: float = 1) -> list[Period]:
    return [Period(start, _moved(start, count, unit))]


def _year(words: _Words, clock: _Clock) -> int | None:
    if "which_year" in words:
        return clock.today.year - (words["which_year"] == "last")
    return int(words["year"]) + 2000 * (len(words["year"]) == 2) if "year" in words else None


def _first_day(words: _Words, clock: _Clock, day: int = 1) -> datetime:
    name, last = words["month"], clock.last_date
    month = int(name) if name.isdigit() else [each[:3] for each in _MONTHS.split("|")].index(name[:3]) + 1
    year = _year(words, clock) or last.year - ((month, day) > (last.month, last.day))
    while (month, day) == (2, 29) and _year(words, clock) is None and monthrange(year, 2)[1] < 29:
        year -= 1
    return last.replace(year=year, month=month, day=day)


def _date(words: _Words, clock: _Clock) -> list[Period]:
    start = _first_day(words, clock, int(_number(words["day"])))
    return [Period(start, start.replace(day=int(_number(words.get("last_day", words["day"])))) + _ONE_DAY)]


def _date_in_digits(words: _Words, clock: _Clock) -> list[Period]:
    """3/5 is in March in some countries and in May in others, so it names both days. With dots the day is first."""
    orders = [words] if words.get("mark") == "." else [words, words | {"day": words["month"], "month": words["day"]}]
    periods: set[Period] = set()
    for order in orders:
        with suppress(ValueError):
            periods.update(_date(order, clock))
    return sorted(periods)


def _day_of_month(words: _Words, clock: _Clock) -> list[Period]:
    day = int(words["day"])
    return _lasting(_moved(clock.today, -(day > clock.today.day), "month").replace(day=day), "day")


def _month(words: _Words, clock: _Clock) -> list[Period]:
    if "which" in words and "year" not in words:
        before = clock.today.replace(day=1) - _ONE_DAY
        clock = clock._replace(last_date=clock.today if words["which"] == "this" else before)
    return _lasting(_first_day(words, clock), "month")


def _year_or_quarter(words: _Words, clock: _Clock) -> list[Period]:
    start = clock.today.replace(year=int(words["year"]), month=3 * int(words.get("quarter", 1)) - 2, day=1)
    return _lasting(start, "quarter" if "quarter" in words else "year") if start <= clock.today else []


def _part_of_day(day: datetime, words: _Words) -> list[Period]:
    start, end = _HOURS.get(words.get("part", ""), (0, 24))
    return [Period(day + timedelta(hours=start), day + timedelta(hours=end))]


def _near_day(words: _Words, clock: _Clock) -> list[Period]:
    name = words["name"]
    back = ("before" in name) + ("yesterday" in name or "last" in name)
    if name == "tonight":
        # In the small hours, tonight is the night that is going on.
        back, words = clock.now < clock.today + timedelta(hours=_HOURS["night"][1] - 24), {"part": "night"}
    return _part_of_day(clock.today - back * _ONE_DAY, words)


def _weekday(words: _Words, clock: _Clock) -> list[Period]:
    weekday, which = _WEEKDAYS.split("|").index(words["weekday"]), words.get("which")
    if week := words.get("week") or words.get("week_after"):
        return _part_of_day(clock.today + (weekday - clock.today.weekday() - 7 * (week == "last")) * _ONE_DAY, words)
    last = clock.today if which == "this" else clock.today - _ONE_DAY if which else clock.last_weekday
    return _part_of_day(last - (last.weekday() - weekday) % 7 * _ONE_DAY, words)


def _weekend(words: _Words, clock: _Clock) -> list[Period]:
    # From Wednesday to Friday, "this weekend" is the one to come.
    if words["which"] == "this" and 2 <= clock.today.weekday() <= 4:
        return []
    last = clock.today - 2 * _ONE_DAY * (words["which"] not in {"this", "the"})
    return _lasting(last - (last.weekday() - 5) % 7 * _ONE_DAY, "day", 2)


def _of_calendar(words: _Words, clock: _Clock) -> list[Period]:
    unit, today = words["unit"], clock.today
    if unit == "week":
        start = today - today.weekday() * _ONE_DAY
    else:
        start = today.replace(month=today.month - (today.month - 1) % _IN_MONTHS[unit], day=1)
    return _lasting(_moved(start, -{"this": 0, "current": 0, "before last": 2}.get(words["which"], 1), unit), unit)


def _up_to_now(words: _Words, clock: _Clock) -> list[Period]:
    unit = words["unit"]
    start = _moved(clock.now if unit in _SECONDS else clock.today, -_counts(words.get("count", ""))[1], unit)
    return [Period(start, clock.today + _ONE_DAY)]


def _ago(words: _Words, clock: _Clock) -> list[Period]:
    """A time such as "two months ago" means about then, give or take half a month, and no calendar month."""
    unit, (least, most) = words["unit"], _counts(words["count"] + words.get("half", ""))
    slack = min(0.5, least / 2)
    if unit in _SECONDS:
        # Nobody counts minutes exactly.
        slack = max(slack, most / 4, 120 / _SECONDS[unit])
        return [Period(_moved(clock.now, -most - slack, unit), _moved(clock.now, slack - least, unit))]
    slack *= _DAYS.get(unit) != 1
    start, end = _moved(clock.today, -most - slack, unit), _moved(clock.today, slack - least, unit)
    return [Period(start, end + _ONE_DAY * (not slack))]


def _other_day(_: _Words, clock: _Clock) -> list[Period]:
    return _lasting(clock.today - 7 * _ONE_DAY, "week")


class _Form(NamedTuple):
    pattern: str
    read: _Reader
    # For words that are a time only after certain others: "June" is also a name, and 2023 a number.
    only_after: str = ""


_LEADS = "in|during|throughout|since|before|after|until|till|between|from|of|early|mid|late|prior to|around"
_DAY_LEADS = "on|since|before|after|until|between"
# The first form that fits is taken, so each stands before those that fit a part of it.
_FORMS = [
    _Form(rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:T[\d:]+Z?)?", _date),
    _Form(r"(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)[-/.](?P<year>(?:19|20)\d\d|(?<=/)\d\d)", _date_in_digits),
    _Form(rf"{_ON_WEEKDAY}{_DAY_OR_DAYS}(?:\ of\ |\.?\ |-)?{_MONTH}{_OF_YEAR}?", _date),
    _Form(rf"{_ON_WEEKDAY}{_MONTH}\.?\ (?:the\ (?=\d))?{_DAY_OR_DAYS}{_OF_YEAR}?", _date),
    _Form(rf"(?:last\ )?{_MONTH}{_OF_YEAR}", _month),
    _Form(rf"(?P<which>last|this\ past|this)\ {_MONTH}(?!\.?\ \d)", _month),
    _Form(rf"q(?P<quarter>[1-4])\ (?:of\ )?{_YEAR}", _year_or_quarter),
    _Form(rf"{_COUNT}{_UNIT}(?P<half>\ and\ a\ half)?\ (?:ago|back(?!\ to\b))", _ago),
    _Form(rf"{_NOT_OWNED}(?:last|past|previous)\ {_COUNT}{_UNIT}\b{_NOT_OF}", _up_to_now),
    _Form(
        rf"""(?:(?P<week>last|this)\ week,?\ (?:on\ )?|(?P<which>last|this\ past|this)\ |(?<!next\ )(?<!every\ ))
        (?P<weekday>{_WEEKDAYS})(?:\ {_PART})?(?:\ (?:of\ )?(?P<week_after>last|this)\ week)?""",
        _weekday,
    ),
    _Form(rf"(?P<which>last|(?:this\ )?past|this|(?:(?<=over\ )|(?<=\b(?:at|on)\ ))the)\ weekend\b{_NOT_OF}", _weekend),
    _Form(
        rf"(?:(?:this\ )?past|(?:(?<=in\ the\ )|(?<=over\ the\ )|(?<=ing\ the\ )|(?<=for\ the\ )|(?<=from\ the\ ))last)"
        rf"\ {_UNIT}\b{_NOT_OF}",
        _up_to_now,
    ),
    _Form(rf"{_NOT_OWNED}(?P<which>last|this|previous|current)\ {_CALENDAR_UNIT}\b(?!\ of\b)", _of_calendar),
    _Form(rf"{_CALENDAR_UNIT}\ (?P<which>before\ last)(?!\ [a-z]*(?:day|week|month|year))", _of_calendar),
    _Form(rf"(?P<name>(?:day\ before\ )?yesterday|today|tonight)(?:\ {_PART})?", _near_day),
    _Form(rf"{_NOT_OWNED}(?P<name>this|last(?=\ night|\ evening))\ {_PART}\b(?!\ of\b)", _near_day),
    _Form(r"the\ other\ (?:day|night)", _other_day),
    _Form(r"(?P<day>\d\d?)/(?P<month>\d\d?)(?!\ of\b)", _date_in_digits, _DAY_LEADS),
    _Form(r"(?P<day>\d\d?)(?:st|nd|rd|th)(?!\ (?!and\b|to\b|about\b)\w)", _day_of_month, _DAY_LEADS),
    _Form(rf"{_YEAR}-(?P<month>0\d|1[0-2])(?!-)", _month, _LEADS),
    _Form(rf"{_MONTH}(?!['\u2019]s)", _month, _LEADS),
    # Before a plural, as in "in 2000 words", it is a count.
    _Form(rf"{_YEAR}(?!\ (?!was\b|is\b|as\b|has\b|does\b)(?-i:[a-z]+s)\b)", _year_or_quarter, _LEADS),
]  # fmt: skip
_FLAGS = re.IGNORECASE | re.VERBOSE | re.ASCII
# One pattern finds them all, and its group tells the form. The form's own pattern then gives the words.
_PHRASE = re.compile(
    r"\b(?=\w)(?<!\d[-/.,:])(?:"
    + "|".join("(" + re.sub(r"\(\?P<\w+>", "(?:", form.pattern) + ")" for form in _FORMS)
    + r")\b(?![-/.]\d)",
    _FLAGS,
)
_BEFORE_PHRASE = re.compile(
    rf"""\b(?:(?:(?:in|on|during)\ )?(?:the\ )?(?:{_COUNT})?{_UNIT}\ (?=before|after))?
    (?:(?:back|earlier|ever|as)\ )?(?:(?P<lead>{_LEADS.replace(" ", "[ ]")}|on|at|over|within|for|up\ to|up\ until)\ )?
    (?:the\ )?(?:(?:year|month\ of|earlier)\ )?
    (?:(?P<part>early|mid|late|beginning|start|middle|end|(?:first|second|third|last)\ (?:week|half))
       (?:\ of)?[- ])?$""",
    _FLAGS,
)
# No words that `_BEFORE_PHRASE` takes are longer.
_LONGEST_LEAD = 80
_UP_TO = re.compile(r" ?(?:(?P<and>and)|to|until|till|through|[-\u2013]) ?(?:the )?", re.IGNORECASE)


def named_times(query: str, now: datetime, zone: tzinfo, newest: datetime | None = None) -> NamedTimes:
    """The times that the query names, with days as they are in `zone` and weeks that start on Monday.

    "In June" is the latest June. For records that ended over a year ago it is the latest up to `newest`, their last.
    Times to come, such as "tomorrow", are not read, since nothing was stored then.
    """
    text = " ".join(query.split())
    phrases = list(islice(_PHRASE.finditer(text), _MOST_PHRASES))
    if not phrases:
        return NamedTimes([], query, False)
    today = _midnight(now, zone)
    last_date = _midnight(newest, zone) if newest and now - newest > 365 * _ONE_DAY else today
    clock = _Clock(now.astimezone(zone), today, last_date, today - _ONE_DAY)
    periods: list[Period] = []
    rest, done = [], 0
    for phrase, following in zip(phrases, [*phrases[1:], None], strict=True):
        if phrase.start() < done:
            continue
        before = _BEFORE_PHRASE.search(text, max(done, phrase.start() - _LONGEST_LEAD), phrase.start())
        # A date that no calendar has, such as 31 February, is left as text.
        with suppress(ValueError, OverflowError):
            found, end = _read_with_lead(_words(before) if before else {}, phrase, following, clock)
            in_utc = [Period(start.astimezone(UTC), end.astimezone(UTC)) for start, end in found]
            if in_utc := [period for period in in_utc if period.start < period.end]:
                periods += in_utc
                rest.append(text[done : (before or phrase).start()])
                done = end + 2 * text.startswith(("'s", "\u2019s"), end)
    if not periods:
        return NamedTimes([], query, False)
    left = re.sub(r" (?=[?.!,](?: |$))", "", " ".join("".join([*rest, text[done:]]).split()))
    return NamedTimes(list(dict.fromkeys(periods)), left, not has_subject(left))


def _midnight(time: datetime, zone: tzinfo) -> datetime:
    return time.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)


def _words(match: re.Match[str]) -> _Words:
    return {name: words.lower() for name, words in match.groupdict().items() if words}


def _form(phrase: re.Match[str]) -> _Form:
    return _FORMS[(phrase.lastindex or 0) - 1]


def _read(phrase: re.Match[str], clock: _Clock) -> list[Period]:
    form = _form(phrase)
    match = re.compile(form.pattern + r"\b(?![-/.]\d)", _FLAGS).match(phrase.string, phrase.start())
    return form.read(_words(match), clock) if match else []


def _read_with_lead(
    before: _Words, phrase: re.Match[str], following: re.Match[str] | None, clock: _Clock
) -> tuple[list[Period], int]:
    """The periods of a phrase with the words before it and any second phrase that ends it, and where its text ends."""
    lead, needed = before.get("lead", ""), _form(phrase).only_after
    joint = following and _UP_TO.fullmatch(phrase.string, phrase.end(), following.start())
    if needed and lead not in needed.split("|") and "part" not in before:
        return [], phrase.end()
    if following and joint and (lead == "between" or not joint["and"]):
        return _between(phrase, following, clock), following.end()
    periods = [_led(_part(period, before.get("part")), before, clock) for period in _read(phrase, clock)]
    if following and joint and _form(following).only_after and periods:
        return periods + _read(following, clock), following.end()
    return periods, phrase.end()


def _between(first: re.Match[str], last: re.Match[str], clock: _Clock) -> list[Period]:
    """A year that only one end gives holds for both, and the first end is never after the last."""
    starts = _read(first, clock)
    if starts and re.search(_YEAR, first[0]):
        clock = clock._replace(last_date=_moved(starts[0].start, 1, "year") - _ONE_DAY)
    if not (ends := _read(last, clock._replace(last_weekday=clock.today))):
        return []
    day = ends[-1].end - _ONE_DAY
    both = ends + _read(first, clock._replace(last_date=day, last_weekday=day - _ONE_DAY))
    return [Period(min(period.start for period in both), max(period.end for period in both))]


def _part(period: Period, part: str | None) -> Period:
    start, end = period
    if part is None:
        return period
    if part.endswith("week"):
        start = end - 7 * _ONE_DAY if part == "last week" else _moved(start, _number(part) - 1, "week")
        return Period(start, start + 7 * _ONE_DAY)
    half = (end - start) / 2
    if half > _ONE_DAY:
        half = half.days * _ONE_DAY
    if part in {"mid", "middle"}:
        return Period(start + half / 2, end - half / 2)
    return (
        Period(start, start + half)
        if part in {"early", "beginning", "start", "first half"}
        else Period(start + half, end)
    )


def _led(period: Period, before: _Words, clock: _Clock) -> Period:
    start, end = period
    lead, tomorrow = before.get("lead"), clock.today + _ONE_DAY
    if unit := before.get("unit"):
        count = _counts(before.get("count", ""))[1]
        return Period(_moved(start, -count, unit), start) if lead == "before" else Period(end, _moved(end, count, unit))
    if lead in {"since", "after"}:
        return Period(start if lead == "since" else end, tomorrow)
    if lead in {"before", "prior to"}:
        return Period(_EARLIEST, start)
    return Period(_EARLIEST, end) if lead in {"until", "till", "up to", "up until"} else period


_EMPTY_WORDS = re.compile(
    r"""\b(?: what | which | who | where | when | how | did | do | does | doing | done | was | were | is | are | be
      | been | have | has | had | can | could | would | please | i | we | you | me | us | our | my | your | it | that
      | there | a | an | the | all | any | some | and | or | so | far | again | else | just | up | on | in | of | to
      | during | at | for | about | with | from | last | s | ve | d | (?:any|every|some)?things? | stuff | new | main
      | over | talk(?:ed|ing)? | discuss(?:ed|ing|ions?)? | sa(?:y|id|ying) | tell | told | ask(?:ed|ing)?
      | mention(?:ed)? | chat(?:s|ted|ting)? | happen(?:ed|ing)? | sp(?:eak|oke|oken) | cover(?:ed)? | go(?:ing)?
      | went | c[ao]me | learn(?:ed|t)? | conversations? | messages? | topics? | summari[sz]e | summary | recap
      | remind | remember | recall | know | show | list | give | get | got | work(?:ed|ing)?(?=\ on\b) | hey | hi
      | ok | okay | earlier )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_ABOUT_PAST = re.compile(
    r"""\b(?: previous(?:ly)? | former(?:ly)? | originally
      | in\ the\ past(?!\ (?:\w+\ )?(?:hour|day|week|month|year)s?\b)
      | back\ then | at\ (?:first|the\ time|that\ time) | over\ (?:time|the\ years)
      | (?<!\bam\ )(?<!\bis\ )(?<!\bare\ )(?<!\bbe\ )(?<!['\u2019]m\ )(?<!\bget\ )(?<!\bam\ i\ )used\ to
      | did(?:n['\u2019]t)?\ (?:\w+\ ){1,3}use\ to
      | (?:my|our|his|her|their)\ (?:old|ex|prior|earlier|past|original)
      | (?:did|was|were|had|have\ (?:i|we))\b[^.?!]{0,80}\b
        (?:before|earlier|ever|once|ago|until|prior\ to|lived|changed?)
      | (?:was|were)\ (?:my|our|his|her|their)\ (?:first|last) | ha(?:s|ve)\b[^.?!]{0,80}\bchanged )\b""",
    re.IGNORECASE | re.VERBOSE,
)


def has_subject(text: str) -> bool:
    """Whether any word says what is asked about. None does in "What did we talk about?"."""
    return bool(re.search(r"\w", _EMPTY_WORDS.sub("", text)))


def asks_about_past(query: str) -> bool:
    """Whether it asks how things once were, as "Where did I live before?" does. The past tense alone is not enough."""
    return bool(_ABOUT_PAST.search(query))
