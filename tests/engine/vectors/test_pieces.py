"""A text of several pieces is found by each of them, and they follow every write."""

import io
import itertools
import re
from datetime import timedelta

import numpy as np
import pytest

import memdb
from memdb import Text
from memdb.engine.vectors import copies, embedding, splitting
from memdb.engine.vectors.pieces import piece_spans
from memdb.inference.minilm import MiniLM
from tests.support.audit import faults, hnsw_indexes
from tests.support.embedders import WordEmbedder
from tests.support.samples import keyed, keys, numbered


def sentence(name):
    return " ".join(f"{name}x{n}" for n in range(12)).capitalize() + "."


def story(*names):
    return " ".join(map(sentence, names))


def closest(texts, name):
    return keys(texts.search(sentence(name), 10, mode="vector", min_similarity=0.99))


def warnings(db):
    return [f"{finding.message} {finding.remedy}" for finding in db.doctor() if finding.status != "ok"]


@pytest.fixture
def cut_at_sentences(monkeypatch):
    """How pieces are stored does not depend on where the cuts are, so these tests choose them."""

    def spans(text, window=None):
        return [found.span() for found in re.finditer(r"\S[^.]*\.?", text)]

    for module in (embedding, splitting):
        monkeypatch.setattr(module, "piece_spans", spans)


@pytest.fixture(params=["scanned", "indexed"])
def stories(request, db, url, thresholds, cut_at_sentences):
    thresholds(index_from_rows=40 if request.param == "indexed" else 10_000)
    db.texts().add([*numbered(40), *keyed(a=story("ant", "bee", "cat"), b=story("dog", "eel"))])
    assert len(hnsw_indexes(url)) == (request.param == "indexed")
    return db.texts()


@pytest.mark.parametrize(
    "text",
    [
        "The boiler was serviced in May. It has leaked twice since then, both times at night. " * 300,
        "锅炉在五月检修过。此后它漏了两次水。" * 300,
        "锅炉在五月检修过" * 500,
        "def f(x):\n    return {'a': [x + 1, x - 1]}\n\n" * 300,
        "no punctuation at all " * 1000,
        "a1-" * 3000,
        "Start." + " " * 9000 + "End.",
    ],
    ids=["prose", "chinese", "unbroken chinese", "code", "unpunctuated", "one word", "spaces"],
)
def test_pieces_hold_the_whole_text_in_order_and_fit_the_window(text):
    _, count = MiniLM().token_window()
    for window in (60, 254):
        spans = piece_spans(text, (window, count))
        assert all(before[1] <= after[0] for before, after in itertools.pairwise(spans))
        assert "".join("".join(text[start:stop].split()) for start, stop in spans) == "".join(text.split())
        assert all(0 < count(text[start:stop]) <= window for start, stop in spans)


def test_a_short_text_is_one_piece_and_a_blank_one_none():
    assert [piece_spans(text) for text in ("Yes, thanks!", " \n")] == [[(0, 12)], []]


def test_a_few_lines_are_cut_into_sentences_and_tiny_ones_are_joined():
    sentences = [
        "Hi! That is a good idea, and thank you for it.",
        "Dr. Okafor says that I should avoid penicillin in future.",
        "could you put that in my notes for the next visit?",
        "The pharmacy on the corner has asked about it twice. Thanks!",
    ]
    text = f" {' '.join(sentences)}\n"
    assert [text[start:stop] for start, stop in piece_spans(text)] == sentences


def test_pieces_grow_with_the_text_and_its_last_sentence_stands_alone():
    line, last = "The boiler was serviced in May of last year. ", "My daughter is allergic to penicillin."
    assert [len(piece_spans(line * count + last)) for count in (4, 40, 400)] == [5, 15, 51]
    assert piece_spans(line * 40 + last)[-1][0] == len(line * 40)


def test_the_end_of_a_long_message_is_found_by_meaning(url):
    filler = "We spent the morning planning the garden, and then we compared prices for paving stones. " * 20
    with memdb.connect(url) as db:
        db.texts().add(
            keyed(long=filler + "Also, my daughter is allergic to penicillin.", other="My kid likes tennis.")
        )
        assert keys(db.texts().search("Which antibiotic can't my child take?", 1, mode="vector")) == ["long"]


def test_pieces_follow_every_write(stories, db, url, sql):
    assert (closest(stories, "cat"), stories.count()) == (["a"], 42)
    assert keys(stories.search(sentence("eel"), 1, mode="vector", where={"key": {"$in": ["a", "b"]}})) == ["b"]
    stories.add(keyed(a=story("fox", "gnu")))
    assert (closest(stories, "cat"), closest(stories, "gnu"), faults(url)) == ([], ["a"], {})
    sql("update memdb.entries set text = %s where key = 'a'", [story("hen", "ibis")])
    assert closest(stories, "gnu") == []
    stories.optimize()
    stories.delete(["b"])
    stories.add(keyed(c=story("jay", "koi")), ttl=timedelta(microseconds=1))
    assert [closest(stories, name) for name in ("ibis", "eel", "koi")] == [["a"], [], []]
    stories.reembed(WordEmbedder("other"))
    assert (closest(stories, "ibis"), faults(url)) == (["a"], {})


def test_a_supplied_vector_stands_alone_but_those_from_embed_bring_their_pieces(stories, url, embedder):
    items = keyed(a=story("ant", "bee", "cat"))
    stories.add(items, vectors=[np.ones(32)])
    assert (closest(stories, "cat"), faults(url)) == ([], {})
    vectors = stories.embed(items)
    embedder.embedded.clear()
    stories.add(items, vectors=vectors)
    assert (closest(stories, "cat"), embedder.embedded, faults(url)) == (["a"], [], {})


def test_scores_name_the_best_piece_and_the_whole(stories, sql, embedder):
    query = embedder.embed_query(sentence("bee"))
    whole = embedder.embed_query(text := story("ant", "bee", "cat"))
    cosine = pytest.approx(query @ whole / np.linalg.norm(query) / np.linalg.norm(whole), abs=1e-3)
    [(collection, vector_set)] = sql("select collection_id, id from memdb.vector_sets")
    ids = [id_ for (id_,) in sql("select id from memdb.entries where key in ('a', 'k00000') order by key")]
    given = [collection, vector_set, query.tolist(), ids]
    long, short = sql("select * from memdb.vector_scores(%s, %s, %s::real[], %s) order by score desc", given)
    assert (long[1:3], text[long[3] : long[4]], long[5]) == ((pytest.approx(1, abs=1e-3), cosine), sentence("bee"), 3)
    assert short[2:] == (short[1], None, None, 1)
    assert dict(sql("select * from memdb.whole_scores(%s, %s, %s::real[], %s)", given)) == {
        row[0]: row[2] for row in (long, short)
    }
    assert sql("select * from memdb.vector_hits(%s, %s, %s::real[], 1, 100, null)", given[:3]) == [long]


@pytest.mark.parametrize("varied", [True, False])
def test_a_text_with_hundreds_of_near_pieces_leaves_room_for_others(stories, url, varied):
    paragraphs = (f"{sentence('owl')[:-1]} " * 6 + f"V{n * varied}.\n\n" for n in range(300))
    stories.add([Text(key="long", text="".join(paragraphs)), *keyed(near="owlx1 owlx2 owlx3 owlx4 owlx5 owlx6")])
    stories.optimize()
    found = keys(stories.search(sentence("owl"), 8, mode="vector"))
    assert (found[:2], len(set(found)), faults(url)) == (["long", "near"], 8, {})


def test_the_index_is_built_by_the_number_of_vectors(db, url, thresholds, cut_at_sentences):
    thresholds(index_from_rows=40)
    for n in range(10):
        assert hnsw_indexes(url) == []
        db.texts().add([Text(key=str(n), text=story(f"a{n}", f"b{n}", f"c{n}"))])
    assert (len(hnsw_indexes(url)), closest(db.texts(), "b4")) == (1, ["4"])


def test_a_clients_copy_has_the_pieces(db, thresholds, monkeypatch, cut_at_sentences):
    thresholds(copy_from_rows=100, scans_before_copy=1)
    lacking, texts = [], db.texts()
    monkeypatch.setattr(copies.Shortlist, "answered", lambda self, length: lacking.append(length - len(self.ids)))
    texts.add([Text(key=str(n), text=story(f"a{n}", f"b{n}")) for n in range(60)])
    assert closest(texts, "b7") == ["7"]
    texts.add(keyed(new=story("cat", "dog")))
    assert (closest(texts, "dog"), lacking) == (["new"], [0, 3])


def test_a_restore_makes_pieces_except_for_supplied_vectors(stories, db, url, tmp_path):
    stories.add(keyed(own=story("fox", "gnu")), vectors=[np.ones(32)])
    stories.export(file := tmp_path / "export.jsonl")
    (copy := db.texts("copy")).restore(file)
    assert (closest(copy, "cat"), closest(copy, "gnu"), warnings(db), faults(url)) == (["a"], [], [], {})
    copy.export(again := io.StringIO())
    assert again.getvalue().splitlines()[1:] == file.read_text().splitlines()[1:]


@pytest.mark.plain(reason="it downgrades")
def test_records_of_the_last_release_gain_pieces_and_later_words_through_optimize(stories, db, url, sql, embedder):
    stories.add([*numbered(130, start=40), *keyed(long="word " * 7000 + "zebrafinch")])
    graphs = "select oid, relfilenode from pg_class where relname ~ '_hnsw$'"
    before = sql(graphs)
    db.migrate("0006")
    db.migrate()
    assert (closest(stories, "cat"), stories.search("zebrafinch", mode="keyword"), sql(graphs)) == ([], [], before)
    assert (["optimize" in warning for warning in warnings(db)], faults(url)) == ([True, True], {})
    stories.optimize()
    assert (closest(stories, "cat"), keys(stories.search("zebrafinch", mode="keyword"))) == (["a"], ["long"])
    assert (warnings(db), faults(url)) == ([], {})
