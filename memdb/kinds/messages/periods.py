"""The stretches of time that an English query names, such as "3 May 2023" or "last week". Days are those of UTC."""

import re
import threading
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

_MONTH = "(?:january|february|march|april|may|june|july|august|september|october|november|december)"
_SHORT_MONTH = rf"(?:{_MONTH}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.?)"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_UNIT = "(?:day|week|month|year)"
_COUNT = r"(?:\d{1,3}|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
# This only finds the phrases, and dateparser reads them. Its own search_dates would cost every query as much as the
# search itself, and takes "we", "sat" and "may" for dates.
_PHRASE = re.compile(
    rf"""\b(?: {_YEAR}-\d\d-\d\d
      | (?: {_DAY}\ (?:of\ )?{_SHORT_MONTH} | {_SHORT_MONTH}\ {_DAY} ) (?:,?\ ?{_YEAR})?
      | {_SHORT_MONTH},?\ {_YEAR}
      | (?: (?<=\bin\ ) | (?<=\bof\ ) | (?<=\blast\ ) | (?<=\bduring\ ) ) (?: {_MONTH} | {_YEAR} )
      | (?: (?<=\bon\ ) | (?<=\blast\ ) ) (?:mon|tues|wednes|thurs|fri|satur|sun)day
      | {_COUNT}\ {_UNIT}s?\ ago | (?:last|this)\ (?:week|month|year)(?!\ of\b) | last\ weekend
      | (?:day\ before\ )?yesterday | last\ night | today | this\ (?:morning|afternoon)
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
# A question names one or two times. More are a pasted text, and each costs a millisecond to read.
_MOST = 2
# What dateparser does not read, in words that it does.
_REWORDED = {"last night": "yesterday", "this afternoon": "today", "this morning": "today"}
# dateparser keeps caches and settings that two threads must not change at once.
_PARSING = threading.Lock()
_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}


class Period(NamedTuple):
    start: datetime
    end: datetime


def periods_in(query: str, today: date, last_spoken: date) -> list[Period]:
    """A time such as "last week" counts from `today`, and "in June" is the latest June up to `last_spoken`."""
    phrases = _PHRASE.findall(" ".join(query.lower().split()))[:_MOST]
    periods = (_read(phrase, last_spoken if re.search(_SHORT_MONTH, phrase) else today) for phrase in phrases)
    return [period for period in periods if period]


def without_times(query: str) -> str:
    return _PHRASE.sub("", " ".join(query.split()))


@lru_cache(maxsize=1024)
def _read(phrase: str, today: date) -> Period | None:
    # Importing it takes a fifth of a second, which only a query that names a time should pay.
    from dateparser.date import DateDataParser

    settings = {"RELATIVE_BASE": datetime.combine(today, time()), "PREFER_DATES_FROM": "past", "TIMEZONE": "UTC"}
    weekend = phrase == "last weekend"
    words = "saturday" if weekend else _REWORDED.get(phrase, phrase)
    with _PARSING:
        found = DateDataParser(languages=["en"], settings=settings).get_date_data(words)
    if found.date_obj is None:
        return None
    day = found.date_obj.replace(tzinfo=UTC)
    length = timedelta(days=2 if weekend else _DAYS[found.period])
    if phrase.endswith("ago") and found.period != "day":
        # "Two months ago" means about then, and not a month of the calendar.
        return Period(day - length / 2, day + length / 2)
    if found.period == "year":
        return Period(day.replace(month=1, day=1), day.replace(year=day.year + 1, month=1, day=1))
    if found.period == "month":
        return Period(day.replace(day=1), (day.replace(day=1) + timedelta(days=31)).replace(day=1))
    start = day - timedelta(days=day.weekday()) if found.period == "week" else day
    return Period(start, start + length)
