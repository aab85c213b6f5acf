from datetime import date

import pytest

from memdb.kinds.messages.periods import periods_in

# A Wednesday.
TODAY = date(2024, 3, 13)


def days(query, last_spoken=TODAY):
    return [f"{start.date()} {end.date()}" for start, end in periods_in(query, TODAY, last_spoken)]


@pytest.mark.parametrize(
    ("query", "period"),
    [
        ("what happened on 3 May 2023?", "2023-05-03 2023-05-04"),
        ("on May 3rd, 2023", "2023-05-03 2023-05-04"),
        ("the 3rd of May", "2023-05-03 2023-05-04"),
        ("2023-05-03", "2023-05-03 2023-05-04"),
        ("in Dec 2022", "2022-12-01 2023-01-01"),
        ("in February", "2024-02-01 2024-03-01"),
        ("in March", "2024-03-01 2024-04-01"),
        ("last June", "2023-06-01 2023-07-01"),
        ("in 2021", "2021-01-01 2022-01-01"),
        ("today", "2024-03-13 2024-03-14"),
        ("this morning", "2024-03-13 2024-03-14"),
        ("Yesterday", "2024-03-12 2024-03-13"),
        ("last night", "2024-03-12 2024-03-13"),
        ("the day before yesterday", "2024-03-11 2024-03-12"),
        ("last Friday", "2024-03-08 2024-03-09"),
        ("last weekend", "2024-03-09 2024-03-11"),
        ("last  week", "2024-03-04 2024-03-11"),
        ("this week", "2024-03-11 2024-03-18"),
        ("last month", "2024-02-01 2024-03-01"),
        ("last year", "2023-01-01 2024-01-01"),
        ("3 days ago", "2024-03-10 2024-03-11"),
        ("two weeks ago", "2024-02-24 2024-03-02"),
        ("a month ago", "2024-01-29 2024-02-28"),
    ],
)
def test_a_time_is_read(query, period):
    assert days(query) == [period]


@pytest.mark.parametrize("query", ["we sat where we may march", "order 2291", "2023-13-45", "the last week of it"])
def test_other_words_are_no_time(query):
    assert days(query) == []


def test_a_month_without_a_year_is_the_latest_that_the_conversation_reached():
    assert days("in June, not yesterday", date(2021, 8, 1)) == ["2021-06-01 2021-07-01", "2024-03-12 2024-03-13"]
