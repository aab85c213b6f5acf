import json

import memdb
from tests.support.mock_openai import MockOpenAI

SCOPE = ("--scope", "acme/alice")


def test_facts_are_remembered_extracted_listed_and_recalled(run, db, monkeypatch):
    alice = db.scope("acme", "alice")
    alice.facts(embedder=None).remember("Lives in Oslo", topic="home", at="2020-01-01T00:00Z")
    alice.messages(embedder=None).add(memdb.Message(key="m", text="We moved south", session="chat"))
    assert "--timezone" in run("remember", "facts", "Lives in Berlin", "--at", "2024-05-01", *SCOPE).err
    berlin = run(
        "remember", "facts", "Lives in Berlin", "--topic=home", "--at=2024-05-01", "--timezone=UTC", *SCOPE
    ).json
    assert (berlin["topic"], berlin["created_at"]) == ("home", "2024-05-01T00:00:00Z")
    with MockOpenAI() as server:
        server.configure(monkeypatch, llm_model="mock-chat")
        server.chat = lambda prompt: json.dumps({"replace": [{"fact": 1, "text": "Lives in Lisbon"}]})
        assert run("extract", "facts", "messages", "chat", *SCOPE).out == "home: Lives in Lisbon\n"
    history = run("history", "facts", "home", "--json", *SCOPE).json
    assert [fact["text"] for fact in history] == ["Lives in Oslo", "Lives in Berlin", "Lives in Lisbon"]

    assert run("recall", "Where do I live?", *SCOPE).out == alice.recall("Where do I live?").text + "\n"
    [hit] = run("recall", "Where do I live?", "--json", "--collection", "facts", *SCOPE).json["hits"]
    assert (hit["collection"], hit["item"]["sources"]) == ("facts/default", ["m"])
    assert (run("recall", "Where do I live?").out, run("remember", "texts", "x").status) == ("", 2)
