"""test_metagpt_pins.py runs these on llama-index-core 0.10.15 too."""

import pytest
from llama_index.core import Settings
from llama_index.core.llms import MockLLM
from llama_index.core.node_parser import TokenTextSplitter
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import Document, ImageNode, IndexNode, QueryBundle, TextNode

import memdb
from memdb.integrations.llama_index import MemdbRetriever


@pytest.fixture(autouse=True)
def _echoing_llm(monkeypatch):
    """MockLLM answers with its prompt, which shows what a real one would be told."""
    monkeypatch.setattr(Settings, "_llm", MockLLM())


@pytest.fixture
def pool(db):
    pool = db.experiences()
    pool.add(
        [memdb.Experience(req="slow join", resp="Index the key"), memdb.Experience(req="flat bread", resp="Yeast")]
    )
    return pool


async def test_a_query_engine_answers_from_the_best_record(pool):
    retriever = MemdbRetriever(pool, similarity_top_k=1)
    assert isinstance(retriever, BaseRetriever)
    engine = RetrieverQueryEngine.from_args(retriever)
    for response in (engine.query("my join is slow"), await engine.aquery("my join is slow")):
        assert "resp: Index the key\n\nslow join" in str(response)
        assert "Yeast" not in str(response)
        assert "uuid" not in str(response)
        assert [hit.metadata["obj"].resp for hit in response.source_nodes] == ["Index the key"]


@pytest.mark.parametrize("kind", ["texts", "knowledge"])
def test_nodes_come_back_equal(db, kind):
    document = Document(text="red fox runs. " * 12, metadata={"file_path": "fox.md"}, excluded_llm_metadata_keys=["x"])
    nodes = TokenTextSplitter(chunk_size=64, chunk_overlap=0, tokenizer=list).get_nodes_from_documents([document])
    assert len(nodes) > 1
    nodes += [
        TextNode(text="fox den", embedding=[0.5, 0.25], text_template="{content} ({metadata_str})"),
        IndexNode(text="fox index", index_id="foxes"),
        ImageNode(text="fox photo", image_path="fox.png"),
    ]
    retriever = MemdbRetriever(kind, db=db, similarity_top_k=20)
    retriever.add_nodes(nodes)
    # Version 0.10 returns one of any nodes that are alike in text and metadata.
    found = {hit.node_id: hit.node for hit in retriever.retrieve(QueryBundle("fox"))}
    assert {node.hash for node in found.values()} == {node.hash for node in nodes}
    for node in nodes:
        if node.node_id in found:
            assert (type(found[node.node_id]), found[node.node_id].to_json()) == (type(node), node.to_json())


def test_a_document_comes_back_as_a_text_node(db):
    retriever = MemdbRetriever(db.texts())
    retriever.add_nodes([Document(id_="d", text="red fox", metadata={"year": 2020})])
    assert [(hit.node_id, hit.text, hit.metadata) for hit in retriever.retrieve("fox")] == [
        ("d", "red fox", {"year": 2020})
    ]


def test_it_has_the_four_capabilities(pool):
    retriever = MemdbRetriever(pool)
    for capability in ("Modifiable", "Persistable", "Queryable", "Deletable"):
        assert isinstance(retriever, getattr(memdb, f"{capability}RAGRetriever"))
    retriever.similarity_top_k = 1
    assert len(retriever.retrieve("join")) == 1
    assert (retriever.query_total_count(), retriever.clear(), pool.count()) == (2, 2, 0)


@pytest.mark.parametrize("query", ["join", QueryBundle("join")])
def test_hybrid_mixes_real_and_plain_retrievers(pool, query):
    hybrid = memdb.SimpleHybridRetriever(MemdbRetriever(pool, mode="keyword"), memdb.MemdbRetriever(pool))
    assert [hit.text for hit in hybrid.retrieve(query)] == ["slow join", "flat bread"]


@pytest.mark.parametrize("mode", ["vector", "hybrid"])
async def test_hydes_imagined_answer_is_embedded_in_place_of_the_query(pool, mode):
    retriever = MemdbRetriever(pool, mode=mode, similarity_top_k=1)
    for imagined in ("slow join", "flat bread"):
        bundle = QueryBundle("what went wrong?", custom_embedding_strs=[imagined, "", "what went wrong?"])
        assert [hit.text for hit in retriever.retrieve(bundle) + await retriever.aretrieve(bundle)] == [imagined] * 2


def test_hyde_leaves_a_keyword_search_to_the_query(pool, db):
    plain = db.texts(embedder=None)
    plain.add([memdb.Text(key="a", text="slow join"), memdb.Text(key="b", text="flat bread")])
    bundle = QueryBundle("join", custom_embedding_strs=["flat bread"])
    for retriever in (MemdbRetriever(plain), MemdbRetriever(pool, mode="keyword")):
        assert [hit.text for hit in retriever.retrieve(bundle)] == ["slow join"]


def test_a_file_is_deleted_only_where_the_retriever_sees_it(db):
    """As MetaGPT's SimpleEngine.delete_docs does it."""
    nodes = [TextNode(text="notes", metadata={"file_path": "a.md", "team": team}) for team in ("db", "ops")]
    retriever = MemdbRetriever(db.texts(), where={"metadata.team": "db"})
    retriever.add_nodes([*nodes, TextNode(text="no file", metadata={"team": "db"})])
    [(doc_id, info)] = retriever._index.ref_doc_info.items()
    assert info.metadata["file_path"] == "a.md"
    retriever._index.delete_ref_doc(doc_id, delete_from_docstore=True)
    assert (retriever.query_total_count(), db.texts().count()) == (1, 2)


def test_a_retriever_keeps_to_its_scope_and_hides_what_has_expired(db):
    others = [MemdbRetriever("texts/notes", db=handle) for handle in (db, db.scope("bob"), db.scope("alice", "below"))]
    for other in others:
        other.add_nodes([TextNode(id_="theirs", text="red fox")])
    retriever = MemdbRetriever("texts/notes", db=db.scope("alice"))
    retriever.add_nodes([TextNode(id_="mine", text="red fox"), TextNode(id_="old", text="red fox")])
    assert db.scope("alice").texts("notes").update(["old"], set={"expires_at": "2020-01-01T00:00:00Z"}) == 1
    assert [hit.node_id for hit in retriever.retrieve("red fox")] == ["mine"]
    assert (retriever.query_total_count(), retriever.clear()) == (1, 1)
    assert [other.query_total_count() for other in others] == [1, 1, 1]
