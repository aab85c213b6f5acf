"""`forget` follows sources, and leaves nothing behind."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

import memdb
from memdb import Experience, Fact, Message, Text
from tests.support.audit import faults
from tests.support.dumps import dumped_data
from tests.support.servers import reachable_folder
from tests.support.waiting import lock_waiters, until

FACTS, MESSAGES, EXPERIENCES = "facts/default", "messages/default", "experiences/default"
EARLIER = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def alice(shared_db, own_name):
    return shared_db.scope(own_name, "alice")


def moved(scope):
    """Two addresses, a message for each, and a fact with two sources."""
    said = {"old": "I live in Zanzibarweg", "new": "I moved to Quokkastrasse, and love tea", "tea": "Tea, please"}
    scope.messages().add(Message(key=f"said-{key}", text=text) for key, text in said.items())
    facts = scope.facts()
    facts.add(Fact(key="old", text="Lives in Zanzibarweg", topic="home", sources=["said-old"], created_at=EARLIER))
    facts.add(Fact(key="new", text="Lives in Quokkastrasse", topic="home", sources=["said-new"]))
    facts.add(Fact(key="tea", text="Likes tea", sources=["said-new", "said-tea"]))


def keys(collection):
    return [record.key for record in collection.scan()]


def lesson(when, *sources):
    return Experience(req=when, resp="Do", exp_type="insight", metadata={"sources": [str(s.uuid) for s in sources]})


def test_a_fact_takes_its_history_and_source_messages_along(alice):
    moved(alice)
    expected = [(FACTS, "new"), (MESSAGES, "said-new"), (MESSAGES, "said-old")]
    assert alice.forget([(FACTS, "new")], dry_run=True) == expected and alice.messages().count() == 3
    assert asyncio.run(alice.aforget([("facts", "new")])) == expected
    assert (alice.facts().history("home"), keys(alice.messages())) == ([], ["said-tea"])
    assert alice.facts().get("tea").sources == ["said-tea"]
    assert alice.forget([(FACTS, "new"), ("texts/none", "x")]) == alice.forget([]) == []


def test_a_message_takes_along_only_what_has_no_other_source(alice):
    moved(alice)
    assert alice.forget([(MESSAGES, "said-old")]) == [(MESSAGES, "said-old"), (FACTS, "old")]
    assert [fact.key for fact in alice.facts().history("home")] == ["new"]
    assert alice.forget([(MESSAGES, "said-tea")]) == [(MESSAGES, "said-tea")]
    assert alice.forget([(MESSAGES, "said-new")]) == [(MESSAGES, "said-new"), (FACTS, "new"), (FACTS, "tea")]


def test_a_fact_that_is_taken_along_takes_no_further_messages(alice):
    moved(alice)
    assert alice.forget([(MESSAGES, "said-new")]) == [(MESSAGES, "said-new"), (FACTS, "new")]
    assert keys(alice.messages()) == ["said-old", "said-tea"]


def test_plain_delete_and_expiry_take_nothing_along(alice):
    moved(alice)
    alice.facts().add(Fact(key="sibling", text="Has moved", sources=["said-old"]))
    alice.messages().delete(["said-new"])
    alice.messages().expire(["said-old"], ttl=timedelta(milliseconds=1))
    time.sleep(0.01)
    assert alice.forget([(FACTS, "new")]) == [(FACTS, "new")]
    assert (keys(alice.facts()), alice.sweep()) == (["sibling", "tea"], 0)


@pytest.mark.parametrize("as_pair", [False, True])
def test_a_past_fact_goes_without_the_current_one(alice, as_pair):
    moved(alice)
    [past] = (hit for hit in alice.recall("Where was my home before?", min_similarity=None).hits if hit.key == "old")
    assert alice.forget([(FACTS, "old") if as_pair else past]) == [(FACTS, "old"), (MESSAGES, "said-old")]
    assert [fact.key for fact in alice.facts().history("home")] == ["new"]


def test_a_key_in_another_pair_of_collections_is_another_message(alice):
    for name in ("work", "home"):
        alice.messages(name).add(Message(key="1", text=f"said at {name}"))
        alice.facts(name).add(Fact(key="f", text=f"known at {name}", sources=["1"]))
    alice.facts("profile").add(Fact(key="p", text="From the other", sources=["2"]))
    alice.messages("work").add(Message(key="2", text="said too"))
    assert alice.forget([("facts/work", "f")]) == [("facts/work", "f"), ("messages/work", "1")]
    assert alice.forget([("facts/profile", "p")]) == [("facts/profile", "p"), ("messages/work", "2")]
    assert (keys(alice.messages("home")), keys(alice.facts("home"))) == (["1"], ["f"])


def test_an_experience_takes_along_the_lessons_that_have_no_other_source(alice):
    one, two = Experience(req="one", resp=""), Experience(req="two", resp="")
    alone, shared, by_hand = lesson("alone", one), lesson("shared", one, two), lesson("by hand")
    alice.experiences().add([one, two, alone, shared, by_hand])
    assert alice.forget([(EXPERIENCES, one.uuid)]) == [(EXPERIENCES, str(one.uuid)), (EXPERIENCES, str(alone.uuid))]
    assert alice.experiences().get(shared.uuid).metadata == {"sources": [str(two.uuid)]}
    assert alice.forget([(EXPERIENCES, shared.uuid)]) == [(EXPERIENCES, str(shared.uuid))]
    assert alice.experiences().count() == 2


def test_no_word_is_left_in_a_dump(db, url):
    alice = db.scope("alice")
    # Enough for the postings to be packed into blocks.
    alice.messages().add([*(f"filler {n}" for n in range(600)), Message(key="said-pack", text="Wombatgasse is near")])
    moved(alice)
    alice.texts().add(Text(key="map", text="A map"))
    alice.texts().feedback("map", helped=True, query="I live in Zanzibarweg")
    alice.facts().feedback("new", helped=True, query="Is Quokkastrasse home?")
    long, other = Experience(req="word " * 60_000 + "axolotl", resp="narwhal"), Experience(req="other", resp="")
    alice.experiences(embedder=None).add([long, other, lesson("About pangolin", long), lesson("Stays", long, other)])
    # Two open transactions leave a word with two rows of statistics.
    with alice.transaction() as one, ThreadPoolExecutor() as pool:
        one.messages().add(Message(key="said-a", text="Okapi", session="a"))
        pool.submit(alice.messages().add, Message(key="said-b", text="Okapi", session="b")).result()
    words = ["zanzibar", "quokka", "wombat", "okapi", "axolotl", "narwhal", "pangolin", "said-new", str(long.uuid)]
    with reachable_folder() as folder:
        before = dumped_data(url, folder).lower()
        alice.forget([(FACTS, "new"), (EXPERIENCES, long.uuid), *((MESSAGES, f"said-{k}") for k in ("a", "b", "pack"))])
        after = dumped_data(url, folder).lower()
    assert ([w for w in words if w in before], [w for w in words if w in after]) == (words, [])
    assert not faults(url)


def test_it_stands_or_falls_with_the_callers_transaction(alice):
    moved(alice)
    with pytest.raises(ZeroDivisionError), alice.transaction() as inside:
        assert len(inside.forget([(FACTS, "new")])) == 3 and inside.messages().count() == 1
        raise ZeroDivisionError
    assert (alice.messages().count(), len(alice.facts().history("home"))) == (3, 2)


def test_an_extract_that_was_waiting_for_the_llm_writes_nothing(alice):
    alice.messages().add(Message(key="m", text="I live in Zanzibarweg"))

    def llm(prompt):
        alice.forget([(MESSAGES, "m")])
        return json.dumps({"add": [{"text": "Lives in Zanzibarweg", "from": [1]}]})

    with pytest.raises(memdb.ConflictError):
        alice.facts().extract(alice.messages().history("default"), llm=llm)
    assert alice.facts().count() == 0


def test_it_waits_for_the_first_facts_that_are_being_written(db, url):
    db.messages().add(Message(key="m", text="I live in Zanzibarweg"))
    with ThreadPoolExecutor() as pool, db.transaction() as writer:
        writer.facts().add(Fact(key="f", text="Lives in Zanzibarweg", sources=["m"]))
        forgetting = pool.submit(db.forget, [(MESSAGES, "m")])
        until(lambda: lock_waiters(url))
    assert forgetting.result() == [(MESSAGES, "m"), (FACTS, "f")]


def test_bad_input_forgets_nothing(alice, shared_db, own_name):
    moved(alice)
    found = alice.recall("tea")
    for bad in ("tea", None, found, (FACTS, "tea"), [(FACTS, "tea"), ("fact", "new")], [(FACTS, None)], [(1, "x")]):
        with pytest.raises(memdb.InvalidInputError):
            alice.forget(bad)
    with pytest.raises(memdb.InvalidInputError, match="outside this scope"):
        shared_db.scope(own_name, "bob").forget(found.hits)
    assert (alice.facts().count(), alice.messages().count()) == (2, 3)
