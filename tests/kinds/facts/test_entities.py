import io
from datetime import timedelta

import pytest

import memdb
from memdb import Fact
from tests.support.databases import run_sql


@pytest.fixture
def scope(shared_db, own_name):
    return shared_db.scope(own_name)


def texts(facts):
    return [fact.text for fact in facts]


async def test_about_lists_the_current_facts_of_a_name_in_any_case(scope):
    facts = scope.facts()
    assert facts.about("Tom") == []
    facts.remember("Tom lives in Oslo", topic="Tom's home", entities=["Tom", "Oslo"])
    moved = facts.remember("Tom lives in Gießen", topic="Tom's home", entities=["Tom", "Gießen"])
    facts.remember("Tomas sings", entities=["Tomas"])
    facts.remember("Tom has a cold", entities=["tom"], ttl=timedelta(microseconds=1))
    scope.facts("other").remember("Tom is a cat", entities=["Tom"])
    assert facts.about(" TOM ") == await facts.aabout("GIESSEN") == [moved] and facts.about("Oslo") == []
    assert [fact.entities for fact in facts.history("Tom's home")] == [["Tom", "Oslo"], ["Tom", "Gießen"]]


def test_repeating_adds_entities_correcting_keeps_them_and_update_sets_them(scope):
    facts = scope.facts()
    key = facts.remember("Tom met Ann", entities=["Tom"]).key
    assert facts.remember("Tom met Ann", entities=["Ann", "TOM"]).entities == ["Tom", "Ann"]
    facts.add(Fact(key=key, text="Tom married Ann"))
    assert texts(facts.about("ann")) == ["Tom married Ann"]
    facts.update([key], set={"entities": ["Anna"]})
    assert (facts.about("ann"), texts(facts.about("anna"))) == ([], ["Tom married Ann"])


@pytest.mark.parametrize("entities", ["Tom", [" "], [5], ["x" * 600]])
def test_entities_must_be_a_list_of_names(scope, entities):
    with pytest.raises(memdb.InvalidInputError, match="entit"):
        scope.facts().remember("Tom sings", entities=entities)


def test_an_export_and_the_view_have_them(scope, shared_url, own_name):
    facts = scope.facts()
    for city in ("Oslo", "Rome"):
        facts.remember(f"Lives in {city}", topic="home", entities=[city])
    facts.export(file := io.StringIO())
    (copy := scope.facts(own_name)).restore(io.StringIO(file.getvalue()))
    assert copy.history("home") == facts.history("home") and texts(copy.about("rome")) == ["Lives in Rome"]
    sql = "select entities from memdb_report.facts where collection = %s"
    assert run_sql(shared_url, sql, [own_name]) == [(["Rome"],)]


@pytest.mark.parametrize("options", [{}, {"embedder": None}])
def test_recall_follows_one_hop_within_the_filter(scope, options):
    facts = scope.facts(**options)
    facts.remember("Tom is my brother-in-law", entities=["Tom"], metadata={"open": True})
    facts.remember("Tom is allergic to shellfish", entities=["TOM", "shellfish"])
    facts.remember("Shellfish sells well at Ann's stall", entities=["shellfish", "Ann"])
    facts.remember("Tom has a cold", entities=["Tom"], ttl=timedelta(microseconds=1))
    recalled = scope.recall("my brother-in-law")
    assert texts(hit.item for hit in recalled.hits) == ["Tom is my brother-in-law", "Tom is allergic to shellfish"]
    assert len(scope.recall("my brother-in-law", where={"metadata.open": True}).hits) == 1
    assert not scope.recall("quarterly tax deadline")


def test_an_entity_of_very_many_facts_brings_none(scope):
    facts = scope.facts(embedder=None)
    facts.add(Fact(text=f"Owns stamp s{n}", entities=["Alice"]) for n in range(40))
    facts.remember("Plays the cello", entities=["Alice"])
    assert texts(hit.item for hit in scope.recall("cello").hits) == ["Plays the cello"]


def test_the_commands_store_and_list_them(run, db):
    db.facts(embedder=None).remember("Likes tea")
    assert run("remember", "facts", "Tom met Ann", "--entity", "Tom", "--entity", "Ann").json["entities"] == [
        "Tom",
        "Ann",
    ]
    assert run("about", "facts", "ann").out == "Tom met Ann\n"


def test_a_replacement_that_names_no_entities_keeps_those_that_it_mentions(scope):
    (facts := scope.facts()).remember("Tom lives in Oslo", entities=["Tom", "Oslo"])
    [moved] = facts.extract("He moved", llm=lambda prompt: '{"replace": [{"fact": 1, "text": "Tom lives in Rome"}]}')
    assert moved.entities == ["Tom"]
