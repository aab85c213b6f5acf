import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from memdb.engine.search.periods import asks_about_past, named_times

ZONE = ZoneInfo("America/Los_Angeles")
# A Wednesday, three days after the clocks went forward. In UTC it is Thursday.
NOW = datetime(2024, 3, 13, 19, 30, tzinfo=ZONE).astimezone(UTC)


def read(query, now=NOW, newest=None):
    def spell(moment):
        return "ever" if moment.year == 1 else f"{moment.astimezone(ZONE):%Y-%m-%dT%H:%M}".removesuffix("T00:00")

    return ", ".join(f"{spell(start)} {spell(end)}" for start, end in named_times(query, now, ZONE, newest).periods)


@pytest.mark.parametrize(
    ("spellings", "periods"),
    [
        ("on 3 May 2023|on May 3rd, 2023|the 3rd of May|May 3|2023-05-03|2023/5/3|3.5.2023", "2023-05-03 2023-05-04"),
        ("on Wednesday, May 3|on the third of may|03-May-2023|on 3 May last year|3 May, 2023", "2023-05-03 2023-05-04"),
        ("on 25/12/2023|12/25/23|on 12/25|Dec. 25|on December twenty-fifth", "2023-12-25 2023-12-26"),
        ("on 3/5/2023", "2023-03-05 2023-03-06, 2023-05-03 2023-05-04"),
        ("on 29 February|on the 29th", "2024-02-29 2024-03-01"),
        ("in Dec 2022|December of 2022|in 2022-12", "2022-12-01 2023-01-01"),
        ("in February|last month|last February|in the month of February", "2024-02-01 2024-03-01"),
        ("in March|this month|this March", "2024-03-01 2024-04-01"),
        ("last March|in March last year", "2023-03-01 2023-04-01"),
        ("in May|in may|last May", "2023-05-01 2023-06-01"),
        ("in January and February", "2024-01-01 2024-02-01, 2024-02-01 2024-03-01"),
        ("in early June|at the beginning of June 2023", "2023-06-01 2023-06-16"),
        ("in the last week of June", "2023-06-24 2023-07-01"),
        ("in 2023|last year|in the year 2023", "2023-01-01 2024-01-01"),
        ("last quarter|in Q4 2023", "2023-10-01 2024-01-01"),
        ("today|earlier today|this Wednesday", "2024-03-13 2024-03-14"),
        ("this morning", "2024-03-13 2024-03-13T12:00"),
        ("tonight", "2024-03-13T18:00 2024-03-14T06:00"),
        ("Yesterday|a day ago|on Tuesday", "2024-03-12 2024-03-13"),
        ("yesterday afternoon", "2024-03-12T12:00 2024-03-12T18:00"),
        ("last night|Tuesday night", "2024-03-12T18:00 2024-03-13T06:00"),
        ("the day before yesterday|two days ago|2 days back", "2024-03-11 2024-03-12"),
        ("last Friday|this past Friday|on Friday last week", "2024-03-08 2024-03-09"),
        ("last Wednesday|on Wednesday", "2024-03-06 2024-03-07"),
        ("last weekend|over the weekend|this past weekend", "2024-03-09 2024-03-11"),
        ("last  week", "2024-03-04 2024-03-11"),
        ("the week before last", "2024-02-26 2024-03-04"),
        ("this week|earlier this week", "2024-03-11 2024-03-18"),
        ("in the last 3 days|over the past three days|the last couple of days", "2024-03-10 2024-03-14"),
        ("in the past week|in the last week|the past 7 days|this past week", "2024-03-06 2024-03-14"),
        ("in the last twenty-one days|within the past 3 weeks", "2024-02-21 2024-03-14"),
        ("in the last 18 months|in the past one and a half years", "2022-09-13 2024-03-14"),
        ("in the last hour|in the past 60 minutes", "2024-03-13T18:30 2024-03-14"),
        ("in the last 96 hours", "2024-03-09T18:30 2024-03-14"),
        ("two hours ago", "2024-03-13T17:00 2024-03-13T18:00"),
        ("a couple of days ago|1 to 3 days ago", "2024-03-10 2024-03-13"),
        ("a hundred and ten days ago", "2023-11-24 2023-11-25"),
        ("two weeks ago", "2024-02-24 2024-03-02"),
        ("two months ago", "2023-12-28 2024-01-28"),
        ("since Monday|since 11 March|since the 11th|from Monday to Wednesday", "2024-03-11 2024-03-14"),
        ("after February", "2024-03-01 2024-03-14"),
        ("before March|until February|prior to 1 March 2024", "ever 2024-03-01"),
        ("the week before 8 May 2023", "2023-05-01 2023-05-08"),
        ("between March and May 2022|from March 2022 to May", "2022-03-01 2022-06-01"),
        ("between November and January", "2023-11-01 2024-02-01"),
        ("between 3 and 5 March|March 3-5|from 2024-03-03 to 2024-03-05", "2024-03-03 2024-03-06"),
        ("between Friday and Monday", "2024-03-08 2024-03-12"),
        ("between 2020 and 2022", "2020-01-01 2023-01-01"),
    ],
)
def test_a_time_is_read_in_the_zone_and_is_all_that_is_asked(spellings, periods):
    for spelling in spellings.split("|"):
        query = f"What did we discuss {spelling}?"
        assert read(query) == periods, spelling
        assert named_times(query, NOW, ZONE).only_time, spelling


@pytest.mark.parametrize(
    "query",
    [
        "May I ask for a second opinion?",
        "we sat where we may march",
        "This may be why logging in may fail, and these 2 may too",
        "Did June call April about Jan?",
        "the message from April's mother",
        "order 2023, in 2000 words, version 1.2.10 or 10.1.1.2020",
        "2023-13-45 or 31 February 2023",
        "the last week of it, my last day, a last minute change",
        "the last 3 days of the trip",
        "add 1/2 cup on the 3rd floor",
        "every Friday, on Mondays, next Tuesday, this weekend and tomorrow",
        "999999 years ago",
        "",
    ],
)
def test_other_words_are_no_time(query):
    assert named_times(query, NOW, ZONE) == ([], query, False)


def test_a_day_on_which_the_clocks_change_has_its_real_length():
    [(start, end)] = named_times("on Sunday", NOW, ZONE).periods
    assert (start, end - start) == (datetime(2024, 3, 10, 8, tzinfo=UTC), timedelta(hours=23))


def test_last_names_one_that_is_over():
    sunday = datetime(2024, 12, 15, 12, tzinfo=ZONE)
    assert read("last December", sunday) == "2023-12-01 2024-01-01"
    assert read("last weekend", sunday) == "2024-12-07 2024-12-09"


def test_a_month_without_a_year_goes_by_the_newest_record_only_if_that_is_over_a_year_old():
    old, recent = datetime(2021, 8, 1, tzinfo=UTC), datetime(2024, 2, 1, tzinfo=UTC)
    assert read("in June, not yesterday", newest=old) == "2021-06-01 2021-07-01, 2024-03-12 2024-03-13"
    assert read("on 5 March", newest=recent) == "2024-03-05 2024-03-06"


@pytest.mark.parametrize(
    ("query", "rest", "only_time"),
    [
        ("yesterday", "", True),
        ("What happened yesterday?", "What happened?", True),
        ("Summarize yesterday's conversation", "Summarize conversation", True),
        ("What have we been working on since Monday?", "What have we been working on?", True),
        ("What did I eat in the last 3 days in Rome?", "What did I eat in Rome?", False),
        ("What is the weather today?", "What is the weather?", False),
    ],
)
def test_the_rest_of_the_query_is_kept(query, rest, only_time):
    assert named_times(query, NOW, ZONE)[1:] == (rest, only_time)


@pytest.mark.parametrize("filler", ["one two ", "1", "did ", "last ", "May 3 and ", " "])
def test_a_long_query_takes_time_in_proportion(filler):
    def seconds(repeats):
        start = time.process_time()
        named_times(filler * repeats + " yesterday", NOW, ZONE)
        asks_about_past(filler * repeats)
        return time.process_time() - start

    assert seconds(5000) < 30 * seconds(500) + 0.05


@pytest.mark.parametrize(
    ("query", "past"),
    [
        ("Where did I live before?", True),
        ("What was my previous job?", True),
        ("What car did I use to drive?", True),
        ("I used to play something, what was it?", True),
        ("What is my old address?", True),
        ("Have I ever lived in Berlin?", True),
        ("How has my diet changed?", True),
        ("Where do I live?", False),
        ("Which city did we move to?", False),
        ("What should I eat before a run?", False),
        ("Which tool is used to deploy?", False),
        ("How old is my son?", False),
        ("What did we discuss in the past week?", False),
    ],
)
def test_a_question_about_how_things_once_were_is_told_from_others(query, past):
    assert asks_about_past(query) is past
