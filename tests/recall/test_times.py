"""Questions about a time, and the zone in which days are read and printed."""

from datetime import UTC, datetime, timedelta

import pytest

import memdb
from memdb import Experience, Fact, Message, Text

# 19:30 on 5 March in Los Angeles.
EVENING = datetime(2026, 3, 6, 3, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("query", "days"),
    [
        ("What happened yesterday?", {1}),
        ("What did we discuss in the last 3 days?", {1, 2}),
        ("What did we talk about in the past two weeks?", {1, 2, 9}),
    ],
)
def test_a_time_alone_gives_its_messages_facts_and_experiences_and_no_others(user, query, days):
    for ago in (1, 2, 9, 400):
        at = datetime.now(UTC) - timedelta(days=ago)
        user.messages(embedder=None).add(Message(text=f"Yesterday we discussed what happened {ago}", created_at=at))
        user.facts(embedder=None).remember(f"Owns stamp {ago}", at=at)
        user.experiences(embedder=None).add(Experience(req=f"Task {ago}", resp="", created_at=at))
        user.texts(embedder=None).add(Text(text=f"What happened yesterday {ago}", created_at=at))
    found = {
        (hit.collection.kind.name, (datetime.now(UTC) - hit.item.created_at).days) for hit in user.recall(query).hits
    }
    assert found == {(kind, ago) for kind in ("messages", "facts", "experiences") for ago in days}


def test_days_are_read_and_printed_in_the_users_zone(shared_url, user, own_name):
    user.messages().add(Message(text="I booked the dentist", created_at=EVENING))
    question, printed = (
        "What did we discuss on 5 March 2026?",
        "## Conversations\n2026-03-05:\n- user: I booked the dentist",
    )
    assert user.recall(question).text == "" and "2026-03-06:" in user.recall("dentist").text
    assert user.recall(question, timezone="America/Los_Angeles").text == printed
    with memdb.connect(shared_url, timezone="America/Los_Angeles") as db, db.scope(own_name).transaction() as tx:
        assert tx.recall(question).text == tx.recall("dentist").text == printed


def test_an_unknown_zone_is_named(shared_url, user):
    for call in (
        lambda: memdb.connect(shared_url, timezone="Mars/Base"),
        lambda: user.recall("a", timezone="Mars/Base"),
    ):
        with pytest.raises(memdb.InvalidInputError, match="'Mars/Base' is not a time zone"):
            call()


def test_a_question_about_the_past_also_gets_past_facts_marked_as_past(user):
    user.facts().add([Fact(text="Lives in Berlin", topic="home", created_at=EVENING - timedelta(days=900))])
    user.facts().remember("Lives in Lisbon", topic="home", at=EVENING)
    assert "Berlin" not in user.recall("Where do I live?").text
    assert user.recall("Where did I live before?").text.splitlines() == [
        "## Facts",
        "2023-09-18:",
        "- (past, until 2026-03-06) home: Lives in Berlin",
        "2026-03-06:",
        "- home: Lives in Lisbon",
    ]
    assert "Berlin" not in user.recall("Where did I live before?", where={"metadata.secret": {"$ne": True}}).text


def test_a_past_fact_is_found_when_no_current_one_matches_even_in_the_year_1(user):
    facts, first = user.facts(embedder=None), datetime(1, 1, 1, tzinfo=UTC)
    facts.remember("Drives a Fiat", topic="car", at=first)
    facts.remember("Cycles", topic="car", at=first + timedelta(hours=1))
    [hit] = user.recall("Did I ever have a Fiat?", timezone="America/Los_Angeles").hits
    assert hit.text == "(past, until 0001-01-01) car: Drives a Fiat"


@pytest.mark.parametrize(
    ("query", "days"), [("What did we talk about last time?", ["3", "9", "400"]), ("What happened lately?", ["3", "9"])]
)
def test_a_question_about_what_came_last_gets_the_newest_first(user, query, days):
    now = datetime.now(UTC)
    user.messages().add([Message(text=f"{ago}", created_at=now - timedelta(days=ago)) for ago in (400, 9, 3)])
    assert [hit.item.text for hit in user.recall(query).hits] == days
