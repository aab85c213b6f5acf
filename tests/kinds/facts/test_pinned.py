import io
import json

import pytest

from memdb import Fact, InvalidInputError
from memdb.cli import main
from memdb.testing import ScriptedLLM
from tests.support.databases import run_sql


@pytest.fixture
def facts(shared_db, own_name):
    facts = shared_db.facts(own_name)
    facts.add([Fact(key="diet", text="Vegan", topic="diet", pinned=True), Fact(key="ann", text="Ann", pinned=True)])
    facts.remember("Likes tea")
    return facts


def pinned(facts):
    return sorted(fact.text for fact in facts.scan({"pinned": True}))


def test_a_pin_is_filtered_updated_reported_and_exported(shared_db, shared_url, facts, own_name):
    assert facts.remember("Likes tea", pinned=True).pinned and facts.history("diet") == [facts.get("diet")]
    assert facts.update(["ann"], set={"pinned": False}) == facts.count({"pinned": {"$ne": True}}) == 1
    facts.export(file := io.StringIO())
    (copy := shared_db.scope(own_name).facts()).restore(io.StringIO(file.getvalue()))
    assert pinned(copy) == ["Likes tea", "Vegan"]
    view = "select text from memdb_report.facts where collection = %s and pinned order by 1"
    assert run_sql(shared_url, view, [own_name]) == [("Likes tea",), ("Vegan",)]
    with pytest.raises(InvalidInputError, match="True or False"):
        facts.count({"pinned": "yes"})


def test_repeating_correcting_and_replacing_keep_the_pin(facts):
    facts.remember("ann")
    facts.add(Fact(key="ann", text="Anne"))
    facts.remember("Vegetarian", topic="diet")
    assert pinned(facts) == ["Anne", "Vegetarian"]


def test_extract_pins_and_keeps_pins(facts):
    changes = {
        "add": [{"text": "Allergic to nuts", "pinned": True}, {"text": "Skis"}],
        "replace": [{"fact": 1, "text": "Eats fish"}, {"fact": 2, "text": "Anne"}],
    }
    assert [fact.pinned for fact in facts.extract("News", llm=ScriptedLLM(json.dumps(changes)))] == [1, 0, 1, 1]
    assert pinned(facts) == ["Allergic to nuts", "Anne", "Eats fish"]


def test_the_commands_pin_and_correct(shared_db, shared_url, own_name, capsys):
    facts = shared_db.scope(own_name).facts(embedder=None)
    facts.remember("Berlin", topic="home")

    def run(*arguments):
        with pytest.raises(SystemExit):
            main([*arguments, "--url", shared_url, "--scope", own_name])
        return capsys.readouterr().out

    key = json.loads(run("remember", "facts", "Lisbn", "--topic", "home", "--pin"))["key"]
    run("add", "facts", "--key", key, "--text", "Lisbon")
    assert [(fact.text, fact.pinned) for fact in facts.history("home")] == [("Berlin", False), ("Lisbon", True)]
    assert run("history", "facts", "home").split()[-2:] == ["now", "Lisbon"]
