import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores.utils import maximal_marginal_relevance
from langchain_tests.integration_tests import VectorStoreIntegrationTests

import memdb
from memdb.integrations.langchain import MemdbVectorStore

TEXTS = {"fox": ("red fox", 2019), "hen": ("red hen", 2021), "jay": ("blue jay", 2023)}


class TestLangChainsOwnSuite(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, db):
        return MemdbVectorStore(self.get_embeddings(), db=db)


@pytest.fixture
def store(db):
    texts, metadatas = [text for text, _ in TEXTS.values()], [{"year": year} for _, year in TEXTS.values()]
    return MemdbVectorStore.from_texts(texts, metadatas=metadatas, ids=list(TEXTS), db=db)


def ids(documents):
    return [document.id for document in documents]


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ({"year": 2023}, "jay"),
        ({"year": {"$gt": 2019}}, "hen"),
        ({"$or": [{"year": 2023}, {"year": {"$in": [1999]}}]}, "jay"),
        ({"$not": {"year": {"$lt": 2022}}}, "jay"),
    ],
)
def test_a_filter_on_metadata_applies_before_the_cut(store, filter, expected):
    assert ids(store.similarity_search("red fox", k=1, filter=filter)) == [expected]


def test_a_misspelt_filter_is_refused(store):
    with pytest.raises(memdb.InvalidInputError, match="'filters'"):
        store.similarity_search("red", filters={"year": 2023})


async def test_relevance_is_cosine_similarity(store, embedder):
    fox, hen = (vector / np.linalg.norm(vector) for vector in map(embedder.embed_query, ["red fox", "red hen"]))
    scored = store.similarity_search_with_relevance_scores("red fox", k=2)
    assert [(document.id, score) for document, score in scored] == [
        ("fox", pytest.approx(1, abs=0.002)),
        ("hen", pytest.approx(fox @ hen, abs=0.002)),
    ]
    assert await store.asimilarity_search_with_relevance_scores("red fox", k=2) == scored


def test_keyword_relevance_stays_between_0_and_1(store):
    [(_, bm25)] = store.similarity_search_with_score("jay", mode="keyword")
    assert store.similarity_search_with_relevance_scores("jay", mode="keyword")[0][1] == bm25 / (1 + bm25)


async def test_as_retriever_takes_filters_and_thresholds(store):
    assert ids(store.as_retriever(search_kwargs={"k": 1, "filter": {"year": 2021}}).invoke("fox")) == ["hen"]
    strict = store.as_retriever(search_type="similarity_score_threshold", search_kwargs={"score_threshold": 0.95})
    assert ids(await strict.ainvoke("red fox")) == ["fox"]
    assert await strict.ainvoke("green frog") == []


async def test_search_by_vector(store, embedder):
    vector = embedder.embed_query("blue jay").tolist()
    assert ids(store.similarity_search_by_vector(vector, k=1)) == ["jay"]
    assert ids(await store.asimilarity_search_by_vector(vector, filter={"year": 2019})) == ["fox"]


def test_marginal_relevance_passes_over_a_duplicate(store):
    store.add_texts(["red fox"], ids=["fox2"])
    assert ids(store.similarity_search("red fox", k=2)) == ["fox", "fox2"]
    diverse = store.as_retriever(search_type="mmr", search_kwargs={"k": 2, "lambda_mult": 0.2}).invoke("red fox")
    assert len({document.page_content for document in diverse}) == 2


def test_marginal_relevance_picks_what_langchains_own_function_does(db):
    embedding, texts = DeterministicFakeEmbedding(size=8), [f"text {n}" for n in range(12)]
    store = MemdbVectorStore.from_texts(texts, embedding, db=db)
    query = embedding.embed_query("query")
    expected = [texts[n] for n in maximal_marginal_relevance(np.array(query), embedding.embed_documents(texts), 0.4, 5)]
    for found in (
        store.max_marginal_relevance_search("query", k=5, lambda_mult=0.4),
        store.max_marginal_relevance_search_by_vector(query, k=5, lambda_mult=0.4),
    ):
        assert [document.page_content for document in found] == expected


def test_marginal_relevance_embeds_the_query_as_a_query(url):
    class Asymmetric:
        name, dimensions = "asymmetric", 2

        def embed_documents(self, texts):
            return [[1, 0] if "answer" in text else [0, 1] for text in texts]

        def embed_query(self, text):
            return [1, 0]

    with memdb.connect(url, embedder=Asymmetric()) as db:
        store = MemdbVectorStore.from_texts(["a question", "an answer"], db=db)
        assert store.max_marginal_relevance_search("a question", k=1)[0].page_content == "an answer"


def test_a_model_that_fails_to_tell_its_dimensions_is_a_model_error(db):
    class Broken(DeterministicFakeEmbedding):
        def embed_query(self, text):
            raise OSError("sk-abcdefgh1234 was refused")

    with pytest.raises(memdb.ModelError, match=r"OSError: \*\*\* was refused"):
        MemdbVectorStore(Broken(size=2), db=db).add_texts(["a"])


def test_delete_takes_a_filter_and_never_means_everything(store):
    for arguments in ({}, {"filter": {}}, {"ids": "fox"}):
        with pytest.raises(memdb.InvalidInputError):
            store.delete(**arguments)
    store.delete([])
    store.delete(filter={"year": 2021})
    assert ids(store.get_by_ids(["jay", "hen", "fox"])) == ["jay", "fox"]


def test_too_few_ids_store_nothing(store):
    with pytest.raises(memdb.InvalidInputError, match="2 texts but 1 ids"):
        store.add_texts(["a", "b"], ids=["a"])
    assert store.collection.count() == 3


def test_a_store_remembers_its_model(db):
    class Hosted(DeterministicFakeEmbedding):
        model: str

    MemdbVectorStore.from_documents([Document("red fox")], Hosted(size=6, model="small"), db=db)
    assert [(info.embedder, info.dimensions) for info in db.collections()] == [("langchain:Hosted:small", 6)]
    with pytest.raises(memdb.EmbedderMismatchError, match="langchain:Hosted:large"):
        MemdbVectorStore(Hosted(size=6, model="large"), db=db).similarity_search("fox")


def test_a_store_keeps_to_its_scope_and_hides_what_has_expired(db):
    for handle in (db, db.scope("bob"), db.scope("alice", "below")):
        handle.texts().add(memdb.Text(key="theirs", text="red fox"))
    store = MemdbVectorStore(db=db.scope("alice"))
    store.add_texts(["red fox", "red fox"], ids=["mine", "old"])
    store.collection.update(["old"], set={"expires_at": "2020-01-01T00:00:00Z"})
    for search in (store.similarity_search, store.max_marginal_relevance_search, store.as_retriever().invoke):
        assert ids(search("red fox")) == ["mine"]
    assert ids(store.get_by_ids(["theirs", "old", "mine"])) == ["mine"]
    store.delete(["theirs", "mine"])
    assert [db.scope("alice").texts().count(), db.scope("bob").texts().count(), db.texts().count()] == [0, 1, 1]
