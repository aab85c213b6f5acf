from types import SimpleNamespace

import pytest

import memdb
from memdb import MemdbRetriever, NodeWithScore, RAGRetriever, SimpleHybridRetriever, TextNode

CAPABILITIES = {
    "add_nodes": memdb.ModifiableRAGRetriever,
    "persist": memdb.PersistableRAGRetriever,
    "query_total_count": memdb.QueryableRAGRetriever,
    "clear": memdb.DeletableRAGRetriever,
}


class Fixed(RAGRetriever):
    def __init__(self, *ids, score=1.0):
        self.ids, self.score = ids, score

    async def _aretrieve(self, query):
        return [NodeWithScore(TextNode(id_=id_, text=query.query_str), self.score) for id_ in self.ids]


@pytest.mark.parametrize("method", CAPABILITIES)
def test_defining_a_method_gives_that_capability_alone(method):
    duck = type("Duck", (), {method: lambda self: None})()
    assert [name for name, capability in CAPABILITIES.items() if isinstance(duck, capability)] == [method]
    assert not isinstance(duck, MemdbRetriever)
    assert isinstance(MemdbRetriever("texts"), CAPABILITIES[method])


def test_a_retriever_must_define_aretrieve():
    with pytest.raises(TypeError, match="_aretrieve"):
        RAGRetriever()


async def test_aretrieve_alone_serves_sync_callers_even_in_a_loop():
    assert [hit.text for hit in Fixed("a").retrieve("plain")] == ["plain"]
    assert [hit.text for hit in await Fixed("a").aretrieve(SimpleNamespace(query_str="bundled"))] == ["bundled"]


def test_a_query_of_another_type_is_refused():
    with pytest.raises(memdb.InvalidInputError, match="not int"):
        Fixed().retrieve(3)


def test_hybrid_keeps_each_nodes_first_occurrence_without_reranking():
    hits = SimpleHybridRetriever(Fixed("b", "a", score=0.1), Fixed("c", "a", score=0.9)).retrieve("x")
    assert [(hit.node_id, hit.score) for hit in hits] == [("b", 0.1), ("a", 0.1), ("c", 0.9)]


def test_hybrid_forwards_add_nodes_and_persist_only(db):
    persisted = []

    class OnDisk(Fixed):
        def persist(self, persist_dir, **kwargs):
            persisted.append((persist_dir, kwargs))

    hybrid = SimpleHybridRetriever(MemdbRetriever(db.texts("a")), OnDisk(), MemdbRetriever(db.texts("b")))
    hybrid.add_nodes(TextNode(text=text) for text in ["one", "two"])
    hybrid.persist("folder", fs=None)
    assert (db.texts("a").count(), db.texts("b").count(), persisted) == (2, 2, [("folder", {"fs": None})])
    assert [name for name, class_ in CAPABILITIES.items() if isinstance(hybrid, class_)] == ["add_nodes", "persist"]


def test_hybrid_refuses_nodes_that_nothing_would_store():
    with pytest.raises(memdb.InvalidInputError, match="stored nowhere"):
        SimpleHybridRetriever(Fixed()).add_nodes([TextNode(text="one")])
