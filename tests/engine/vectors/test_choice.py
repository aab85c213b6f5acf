"""Which embedder a collection uses, and what is embedded when."""

import numpy as np
import pytest

import memdb
from memdb import EmbedderMismatchError, InvalidInputError, ModelError, Text
from tests.support.embedders import WordEmbedder
from tests.support.samples import keyed, keys, numbered


@pytest.fixture
def plain_db(shared_url):
    """A connection that names no embedder."""
    with memdb.connect(shared_url) as db:
        yield db


def remembered(db, name):
    return next((info.embedder, info.dimensions) for info in db.collections() if info.name == name)


def test_only_new_text_is_embedded(texts, embedder):
    texts.add(keyed(a="one", b="two", c="two", blank=" \n"))
    texts.add([Text(key="a", text="one", metadata={"new": 1}), *keyed(b="three")])
    texts.add(keyed(a="skipped", d="four"), on_conflict="skip")
    assert embedder.embedded == ["one", "two", "three", "four"]
    assert [keys(texts.search(text, 1, mode="vector")) for text in embedder.embedded] == [["a"], ["c"], ["b"], ["d"]]


@pytest.mark.parametrize("interference", ["replace", "delete", "clear"])
def test_unchanged_is_checked_again_under_the_lock(shared_db, own_name, texts, interference):
    class Interrupted(WordEmbedder):
        def embed_documents(self, batch):
            if not self.embedded:
                {
                    "replace": lambda: texts.add(keyed(a="theirs")),
                    "delete": lambda: texts.delete(["a"]),
                    "clear": texts.clear,
                }[interference]()
            return super().embed_documents(batch)

    texts.add(keyed(a="mine"))
    assert shared_db.texts(own_name, embedder=Interrupted()).add(keyed(a="mine", b="new")) == 2
    assert keys(texts.search("mine", mode="vector", min_similarity=0.99)) == ["a"]


def test_no_transaction_is_open_while_texts_are_embedded(db, sql):
    open_transactions = []

    class Watching(WordEmbedder):
        def embed_documents(self, batch):
            open_transactions.extend(
                sql("""select count(*) from pg_stat_activity
                       where datname = current_database() and state like 'idle in transaction%'""")
            )
            return np.ones((len(batch), 32))

    db.texts(embedder=Watching()).add(numbered(1100))
    assert set(open_transactions) == {(0,)}


def test_the_accessors_embedder_wins_over_the_connections(shared_db, own_name, embedder):
    shared_db.texts(own_name, embedder=WordEmbedder("other", 8)).add(keyed(a="x"))
    assert (remembered(shared_db, own_name), embedder.embedded) == (("other", 8), [])


def test_a_new_collection_gets_the_default_model_and_a_later_handle_loads_it(plain_db, own_name):
    plain_db.texts(own_name).add(keyed(pet="a kitten sleeps", tax="quarterly revenue report"))
    name, dimensions = remembered(plain_db, own_name)
    assert ("all-MiniLM-L6-v2" in name, dimensions) == (True, 384)
    assert keys(plain_db.texts(own_name).search("cat", 1)) == ["pet"]


@pytest.mark.parametrize("other", [WordEmbedder("other"), WordEmbedder("other", 8), WordEmbedder("words", 8)])
def test_another_embedder_is_refused_once_a_vector_is_needed(shared_db, own_name, texts, other):
    texts.add(keyed(a="apple"))
    reopened = shared_db.texts(own_name, embedder=other)
    for verb in (
        lambda: reopened.add(keyed(b="pear")),
        lambda: reopened.add(keyed(b="pear"), vectors=[[1] * 32]),
        lambda: reopened.embed(keyed(b="pear")),
        lambda: reopened.search("apple"),
        lambda: reopened.search("apple", mode="vector"),
    ):
        with pytest.raises(EmbedderMismatchError, match=f'"words".*"{other.name}".*reembed'):
            verb()
    assert keys(reopened.search("apple", mode="keyword")) == keys(reopened.scan()) == ["a"]
    assert reopened.delete(["a"]) == 1


def test_an_objects_name_is_never_looked_up_as_a_model(texts, plain_db, own_name):
    texts.add(keyed(a="apple"))
    with pytest.raises(EmbedderMismatchError, match='embedder object "words"'):
        plain_db.texts(own_name).search("apple")


def test_clear_keeps_the_embedder_and_drop_forgets_it(shared_db, own_name, texts):
    other = shared_db.texts(own_name, embedder=WordEmbedder("other", 8))
    texts.add(keyed(a="x"))
    texts.clear()
    with pytest.raises(EmbedderMismatchError):
        other.add(keyed(a="x"))
    texts.drop()
    assert other.add(keyed(a="x")) == 1


def test_without_vectors_hybrid_is_keyword(shared_db, plain_db, own_name, embedder):
    keyword_only = shared_db.texts(own_name, embedder=None)
    keyword_only.add(keyed(a="apple pie", b="pear"))
    assert remembered(shared_db, own_name) == (None, None)
    assert keyword_only.embed(keyed(a="x")) is None
    for texts in (keyword_only, plain_db.texts(own_name), shared_db.texts(own_name)):
        assert texts.add(keyed(b="pear")) == 1
        assert texts.search("apple") == texts.search("apple", mode="keyword") != []
        with pytest.raises(EmbedderMismatchError, match="keyword-only"):
            texts.search("apple", mode="vector")
    with pytest.raises(EmbedderMismatchError, match=r"keyword-only.*reembed"):
        shared_db.texts(own_name, embedder=embedder).add(keyed(c="x"))


def test_embedder_none_searches_a_collection_with_vectors_by_keyword_and_adds_no_text(shared_db, own_name, texts):
    texts.add(keyed(a="apple", b="pear"))
    reopened = shared_db.texts(own_name, embedder=None)
    assert [(hit.item.key, hit.vector_score) for hit in reopened.search("apple")] == [("a", None)]
    with pytest.raises(EmbedderMismatchError, match="embedder=None"):
        reopened.add(keyed(c="plum"))


def test_the_callers_own_vectors(plain_db, own_name):
    texts = plain_db.texts(own_name)
    texts.add(keyed(east="x", north="y"), vectors=np.array([[1e30, 0], [0, 1e-30]]))
    assert remembered(plain_db, own_name) == (None, 2)
    hits = texts.search("", mode="vector", vector=[3, 4])
    assert {hit.item.key: hit.vector_score for hit in hits} == pytest.approx({"north": 0.8, "east": 0.6}, abs=1e-3)
    texts.add(keyed(east="x"), vectors=[[3, 4]])
    assert keys(texts.search("", 1, mode="vector", vector=[3, 4])) == ["east"]
    assert keys(texts.search("x")) == ["east"]
    for verb in (
        lambda: texts.add(keyed(c="z")),
        lambda: texts.add(keyed(c="z"), vectors=[[1, 2, 3]]),
        lambda: texts.search("x", vector=[1, 2, 3]),
        lambda: texts.search("x", mode="vector"),
    ):
        with pytest.raises(EmbedderMismatchError):
            verb()


def test_an_add_that_needs_no_new_vector_needs_no_embedder(plain_db, own_name):
    texts = plain_db.texts(own_name)
    texts.add(keyed(a="x"), vectors=[[1, 0]])
    assert texts.add(keyed(blank=""), vectors=[None]) == 1
    assert texts.add([Text(key="a", text="x", metadata={"seen": True})]) == 1
    assert [hit.item.metadata for hit in texts.search("", mode="vector", vector=[1, 0])] == [{"seen": True}]


def test_vectors_from_embed_are_not_made_again(texts, embedder):
    items = keyed(a="apple", blank="")
    texts.add(items, vectors=texts.embed(items))
    assert (embedder.embedded, keys(texts.search("apple", mode="vector"))) == (["apple"], ["a"])


@pytest.mark.parametrize(
    "result", [lambda: 1 / 0, lambda: None, list, lambda: [[1.0]], lambda: [[0] * 32], lambda: [[np.nan] * 32]]
)
def test_a_faulty_embedder_is_named_and_nothing_is_written(texts, embedder, result):
    embedder.embed_documents = lambda batch: result()
    with pytest.raises(ModelError, match='"words"'):
        texts.add(keyed(a="x"))
    assert texts.count() == 0


@pytest.mark.parametrize("bad", [42, len, WordEmbedder(name=None), *(WordEmbedder("w", d) for d in (0, None, "many"))])
def test_what_is_no_embedder_is_refused(shared_db, own_name, bad):
    with pytest.raises(InvalidInputError, match=r"embedder|dimensions"):
        shared_db.texts(own_name, embedder=bad).add(keyed(a="x"))


def test_given_vectors_are_checked_against_the_collection_as_it_is_now(url):
    with memdb.connect(url, embedder=None) as db, memdb.connect(url, embedder=None) as other:
        texts = db.texts()
        for key in "ab":
            texts.add([Text(key=key, text="x")], vectors=[[1, 0]])
        other.texts().drop()
        assert texts.add(keyed(c="x"), vectors=[[1, 0, 0]]) == 1
        assert keys(texts.search("", mode="vector", vector=[1, 0, 0])) == ["c"]

        other.texts().drop()
        other.texts().add(keyed(d="x"), vectors=[[1, 0]])
        with pytest.raises(EmbedderMismatchError, match="3 dimensions"):
            texts.add(keyed(e="x"), vectors=[[1, 0, 0]])
        assert [item.key for item in texts.scan()] == ["d"]
