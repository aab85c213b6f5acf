"""`memdb forget` and `memdb reflect`."""

import json
from datetime import UTC, datetime

import pytest

from memdb import Experience, Fact, Message
from tests.support.mock_openai import MockOpenAI


@pytest.fixture
def alice(db):
    alice = db.scope("alice")
    said = {"a": "My old address was 12 Elm Street", "b": "My old address was 12 Elm Street", "dog": "My old dog died"}
    alice.messages(embedder=None).add(Message(key=key, text=text, session=key) for key, text in said.items())
    alice.facts(embedder=None).add(
        [Fact(key="elm", text="Lived on Elm Street", sources=["a"]), Fact(key="nuts", text="Nut allergy", pinned=True)]
    )
    return alice


@pytest.fixture
def forget(run):
    return lambda *arguments, **options: run("forget", *arguments, "--scope", "alice", **options)


def left(scope):
    return [record.key for collection in (scope.messages(), scope.facts()) for record in collection.scan()]


def test_it_shows_what_would_go_and_changes_nothing_without_a_yes(alice, forget):
    shown = forget("my old address", "--dry-run")
    assert "These go too:\n     facts/default: Lived on Elm Street\nWould forget 3 records." in shown.out
    assert "Nut" not in shown.out
    assert "Pass --yes" in forget("my old address").err
    assert forget("my old address", stdin="\n", terminal=True).status == 1
    assert forget("my old address", "--pick", "9", "--yes").status == 2
    assert forget("bicycle", "--yes").err == "Nothing matches, so nothing was forgotten.\n"
    assert len(left(alice)) == 5


@pytest.mark.parametrize("flags", [["--yes"], []])
def test_copies_go_and_pinned_or_loosely_related_hits_stay(alice, forget, flags):
    gone = forget("my old address", "--json", *flags, stdin="y\n", terminal=True).out
    assert ({each["key"] for each in json.loads(gone[gone.index("[") :])}, left(alice)) == (
        {"a", "b", "elm"},
        ["dog", "nuts"],
    )


def test_a_person_can_pick(alice, forget):
    ran = forget("old address", stdin="3\ny\n", terminal=True)
    assert "kept unless picked:\n  3. messages/default: user: My old dog died" in ran.out
    assert left(alice) == ["a", "b", "elm", "nuts"]


def test_a_pinned_fact_goes_if_it_matches(alice, forget):
    assert forget("my allergy", "--yes").out.endswith("Forgot 1 record.\n") and "nuts" not in left(alice)


@pytest.mark.parametrize("query", ["Oak Road", "my old home"])
def test_a_past_fact_goes_and_the_current_one_stays(db, forget, query):
    facts = db.scope("alice").facts(embedder=None)
    facts.remember("3 Oak Road", topic="home", at=datetime(2020, 1, 1, tzinfo=UTC))
    facts.remember("5 Ash Road", topic="home")
    forget(query, "--yes")
    assert [fact.text for fact in facts.history("home")] == ["5 Ash Road"]


def test_reflect_asks_the_endpoint_once(db, run, monkeypatch):
    db.experiences(embedder=None).add(Experience(req="Delete old rows", resp="delete from t", exp_type="failure"))
    with MockOpenAI() as server:
        server.configure(monkeypatch, llm_model="model")
        server.chat = lambda prompt: 'Here: ```{"lessons": [{"when": "Deleting", "do": "Use where"}]}```'
        first, again = run("reflect", "experiences"), run("reflect", "experiences")
    assert (first.out, again.err, len(server.requests)) == ("Deleting: Use where\n", "No lesson was written.\n", 1)


def test_if_no_hit_has_all_the_words_only_the_best_goes(db, forget):
    said = {"pet": "My old dog", "home": "An old flat, my address then", "mail": "An email address"}
    db.scope("alice").messages(embedder=None).add(Message(key=k, text=text, session=k) for k, text in said.items())
    assert forget("my old postal address", "--yes", "--json").json == [
        {"collection": "messages/default", "key": "home"}
    ]
