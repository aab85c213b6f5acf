import asyncio

import pytest
import sqlalchemy

import memdb
from memdb import Text
from tests.support.audit import faults
from tests.support.embedders import WordEmbedder
from tests.support.samples import keys, numbered


def notes(count, start=0):
    return [Text(key=f"k{n}", text=f"note number{n} about topic{n % 7}") for n in range(start, start + count)]


class Interrupted(WordEmbedder):
    """Calls `during` before it embeds its batch number `at`."""

    def __init__(self, during, at=2, name="new", dimensions=48):
        super().__init__(name, dimensions)
        self.during, self.at, self.batches = during, at, 0

    def embed_documents(self, texts):
        self.batches += 1
        if self.batches == self.at:
            self.during()
        return super().embed_documents(texts)


def assert_each_finds_itself(texts, items):
    for item in items:
        [hit] = texts.search(item.text, k=1, mode="vector")
        assert (hit.item.key, hit.vector_score) == (item.key, pytest.approx(1, abs=1e-3))


def test_model_and_dimensions_change(db, sql):
    texts = db.texts()
    texts.add([*notes(20), Text(key="blank", text=" ")])
    asyncio.run(texts.areembed(WordEmbedder("new", 48)))
    assert [(c.embedder, c.dimensions, c.count) for c in db.collections()] == [("new", 48, 21)]
    assert_each_finds_itself(texts, notes(20))
    assert sql("select count(*), count(distinct set_id) from memdb.embeddings") == [(20, 1)]


def test_keyword_only_collection_gains_vectors(db):
    db.texts(embedder=None).add(notes(5))
    earlier = db.texts()
    assert earlier.search("number3")[0].vector_score is None
    db.texts().reembed(WordEmbedder())
    assert earlier.search("number3")[0].vector_score > 0


@pytest.mark.parametrize("index_from", [10_000, 100])
def test_searches_and_writes_go_on_with_the_old_vectors_until_the_switch(db, thresholds, sql, index_from):
    thresholds(index_from_rows=index_from)
    old = db.texts()
    old.add(notes(300))
    rewritten = [Text(key=key, text=f"note rewritten{key} about topic1") for key in ("k0", "k200")]
    changed = rewritten + notes(3, 300)

    def meanwhile():
        old.add(changed)
        old.delete(["k1", "k201"])
        assert_each_finds_itself(old, changed + notes(2, 2))

    new = db.texts()
    new.reembed(Interrupted(meanwhile))
    assert_each_finds_itself(new, changed + notes(2, 2))
    assert len(new.search("note", k=400, mode="vector")) == new.count() == 301
    assert sql("select count(*) from pg_tables where tablename ~ '^vectors_'") == [(int(index_from == 100),)]


def test_earlier_handles_never_mix_two_embedders_of_one_size(url, db):
    old = db.texts()
    old.add(notes(5))
    old.search("note")
    made_before = old.embed(notes(1, 5))
    with memdb.connect(url) as other:
        other.texts().reembed(WordEmbedder("new", 32))
        for call in (
            lambda: old.search("note"),
            lambda: old.add(notes(1, 5)),
            lambda: other.texts().add(notes(1, 5), vectors=made_before),
        ):
            with pytest.raises(memdb.EmbedderMismatchError, match='"new"'):
                call()
    assert old.count() == 5


def test_interrupted_run_resumes(db):
    texts = db.texts()
    texts.add(notes(300))

    def interrupt():
        raise KeyboardInterrupt

    first = Interrupted(interrupt)
    with pytest.raises(KeyboardInterrupt):
        texts.reembed(first)
    assert_each_finds_itself(texts, notes(3))
    second = WordEmbedder("new", 48)
    texts.reembed(second)
    assert first.embedded
    assert sorted(first.embedded + second.embedded) == sorted(item.text for item in notes(300))


def test_clear_during_a_run_is_survived(db):
    old, new = db.texts(), db.texts()
    old.add(notes(300))
    new.reembed(Interrupted(lambda: (old.clear(), old.add(notes(2, 900)))))
    assert_each_finds_itself(new, notes(2, 900))
    assert [(c.embedder, c.count) for c in db.collections()] == [("new", 2)]


def test_later_run_to_another_embedder_takes_over(db):
    db.texts().add(notes(300))
    with pytest.raises(memdb.ConflictError, match="taken over"):
        db.texts().reembed(Interrupted(lambda: db.texts().reembed(WordEmbedder("later", 16))))
    assert [(c.embedder, c.dimensions) for c in db.collections()] == [("later", 16)]


def test_refusals(db):
    with pytest.raises(memdb.NotFoundError, match="texts/nowhere"):
        db.texts("nowhere").reembed(WordEmbedder())
    with pytest.raises(memdb.InvalidInputError, match="needs an embedder"):
        db.texts().reembed(None)
    with db.transaction() as tx, pytest.raises(memdb.InvalidInputError, match="outside transaction"):
        tx.texts().reembed(WordEmbedder())


@pytest.mark.parametrize("index_from_rows", [20, 1000])
def test_rows_that_an_old_snapshot_deletes_meanwhile_leave_no_vectors(db, url, thresholds, index_from_rows):
    thresholds(index_from_rows=index_from_rows)
    texts = db.texts()
    texts.add(numbered(40))
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        old = db.using(connection).texts()
        old.count()

        def delete_half(*_):
            old.delete(keys(numbered(20)))
            connection.commit()

        texts.reembed(WordEmbedder("other"), progress=delete_half)
    assert (len(texts.search("note", 10, mode="vector")), faults(url)) == (10, {})


def test_a_batch_of_texts_is_bounded_in_bytes(texts, thresholds):
    thresholds(filling_bytes=1000)
    texts.add([*numbered(10), *numbered(6, start=10, text="long " * 120), *numbered(1, start=16, text="x " * 900)])
    other, batches = WordEmbedder("other"), []
    embed, wholes = other.embed_documents, {record.text for record in texts.scan()}
    other.embed_documents = lambda batch: batches.append(len(wholes.intersection(batch))) or embed(batch)
    texts.reembed(other)
    assert batches == [12, 2, 2, 1]
