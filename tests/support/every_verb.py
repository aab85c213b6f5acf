"""Uses all that the library does, on every kind, for tests of the places where it has to work."""

from datetime import timedelta
from uuid import UUID

import pytest

import memdb
from tests.support.embedders import WordEmbedder
from tests.support.thresholds import set_thresholds

ROWS = 30
RECORDS = {
    "texts": lambda key, text, **more: memdb.Text(key=key, text=text, **more),
    "experiences": lambda key, text, **more: memdb.Experience(uuid=UUID(key), req=text, resp="", **more),
    "skills": lambda key, text, **more: memdb.Skill(name=key, desc=text, **more),
    "search_space": lambda key, text, **more: memdb.Node(key=key, content=text, **more),
    "knowledge": lambda key, text, **more: memdb.Passage(key=key, text=text, source="manual", **more),
    "messages": lambda key, text, **more: memdb.Message(key=key, text=text, session=key, **more),
    "facts": lambda key, text, **more: memdb.Fact(key=key, text=text, topic=key, **more),
}


def key(number):
    return str(UUID(int=number + 1))


def records(kind, numbers):
    return [RECORDS[kind](key(n), f"note w{n} w{n} w{n}", metadata={"n": n}) for n in numbers]


def use_every_verb(db, kinds=tuple(RECORDS), repeats=1):
    """`db` has a WordEmbedder. Each collection gets an HNSW index."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        set_thresholds(monkeypatch, index_from_rows=20)
        for kind in kinds:
            _use_collection(db, kind, repeats)
        if "search_space" in kinds:
            _use_graph(db.search_space("graph"), repeats)
        if "knowledge" in kinds:
            _use_documents(db.knowledge("documents"), repeats)
        if "facts" in kinds:
            _use_learning(db.scope("learner"))


def _use_collection(db, kind, repeats):
    collection = getattr(db, kind)("every")
    assert collection.add(records(kind, range(ROWS))) == ROWS
    assert collection._ref.refresh(primary=True).vectors.table_name is not None
    for _ in range(repeats):
        [extra] = records(kind, [ROWS])
        assert collection.add([extra], vectors=collection.embed([extra])) == 1
        assert collection.update([key(ROWS)], set={"metadata.seen": True}) == 1
        assert collection.get(key(ROWS)).metadata == {"n": ROWS, "seen": True}
        for mode in ("hybrid", "keyword", "vector"):
            assert collection.search("w7", k=1, mode=mode)[0].item.metadata == {"n": 7}
        assert len(collection.search("note", k=70, mode="vector", where={"metadata.n": {"$lt": 9}})) == 9
        assert collection.search("absent", mode="exact") == []
        collection.feedback(key(ROWS), helped=True, query="a taught question")
        assert collection.usage(key(ROWS)).queries == ["a taught question"]
        assert ROWS in [hit.item.metadata["n"] for hit in collection.search("a taught question")]
        assert collection.unlearn([key(ROWS)]) == 1
        if collection.kind.expires:
            assert collection.expire([key(ROWS)], ttl=timedelta(days=1)) == 1
        assert len(list(collection.scan())) == ROWS + 1
        assert collection.delete(where={"metadata.seen": True}) == 1
        with db.transaction() as tx:
            assert getattr(tx, kind)("every").add([extra]) == 1
            assert getattr(tx, kind)("every").delete([key(ROWS)]) == 1
        assert collection.count() == ROWS
    assert collection.add(records(kind, [ROWS])) == 1
    if kind == "experiences":
        [lesson] = collection.reflect(lambda prompt: '{"lessons": [{"when": "w7", "do": "note it", "from": [1]}]}')
        assert db.forget([(collection.label, lesson.uuid)])
    assert db.forget([(collection.label, key(ROWS))]) == [(collection.label, key(ROWS))]
    assert (kind, "every", ROWS) in [(info.kind, info.name, info.count) for info in db.collections()]
    collection.optimize()
    collection.reindex()
    collection.reembed(WordEmbedder("other", 16))
    assert collection.search("w7", k=1, mode="vector")[0].item.metadata == {"n": 7}
    assert collection.clear() == ROWS
    collection.drop()


def _use_learning(user):
    user.messages().add("Tom rows")
    reply = '{"add": [{"text": "Tom rows", "entities": ["Tom"]}]}'
    assert user.learn(llm=lambda prompt: "no").failed == 1
    assert user.learn(llm=lambda prompt: reply, retry=True).facts == len(user.facts().about("tom")) == 1
    user.erase()


def _use_documents(knowledge, repeats):
    for _ in range(repeats):
        knowledge.add_text("pumps.md", "# Pumps\n\nPrime the pump first.")
        knowledge.add_text("pumps.md", "# Pumps\n\nClose the valve first.")
        assert knowledge.sources() == ["pumps.md"]
        assert "valve" in knowledge.search("valve")[0].item.text
        assert knowledge.remove("pumps.md") == 1
    knowledge.drop()


def _use_graph(graph, repeats):
    for _ in range(repeats):
        graph.add([memdb.Node(key=name, content=name) for name in "abc"])
        graph.link("a", "b")
        graph.link("a", "c")
        graph.unlink("a", "c")
        [claim] = graph.claim(keys=["b"])
        graph.renew(claim)
        graph.release(claim)
        [claim] = graph.claim(keys=["b"])
        graph.complete(claim, children=[memdb.Node(key="d")], reward=1)
        assert [node.key for node in graph.path("a", "d")] == ["a", "b", "d"]
        assert [node.key for node in graph.ancestors("d")] == ["b", "a"]
        assert [node.key for node in graph.topological_order()] == ["a", "b", "c", "d"]
        assert graph.best_child("a").visits == 1
        assert graph.prune("b") == 2
        assert graph.clear() == 2
    graph.drop()
