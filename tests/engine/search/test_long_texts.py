"""Keyword search finds the words that come after a text's first 32,000 characters."""

import hashlib

import pytest

from memdb import Text
from tests.support.audit import faults
from tests.support.samples import keyed, keys, numbered

FILLER = "plain filler words " * 2000


@pytest.fixture
def texts(db):
    return db.texts(embedder=None)


def found(texts, query, **options):
    return keys(texts.search(query, mode="keyword", **options))


def test_a_word_is_found_wherever_it_stands(texts, url):
    edges = {f"at{edge}": "x " * (edge // 2 - 2) + f"edge{edge}word {FILLER}" for edge in (16_000, 32_000, 48_000)}
    texts.add(keyed(**edges, chinese="天地玄黄" * 9000 + "斑马", ligatures="ﬃ " * 9000 + "zebrafinch"))
    assert [found(texts, f"edge{key[2:]}word") for key in edges] == [[key] for key in edges]
    assert (found(texts, "斑马"), found(texts, "zebrafinch"), faults(url)) == (["chinese"], ["ligatures"], {})


def test_more_words_than_a_tsvector_holds_are_all_found(texts):
    words = [hashlib.sha512(bytes(n)).hexdigest() for n in range(9000)]
    texts.add(keyed(log=" ".join(words)))
    assert [found(texts, word) for word in words[::-2000]] == [["log"]] * 5


def test_later_words_follow_every_write(texts, db, url, sql, thresholds):
    thresholds(pack_from_rows=3)
    texts.add([*numbered(5), *keyed(a=FILLER + "zebrafinch", b=FILLER + "Häuser", c=FILLER + "walrus")])
    assert (found(texts, "zebrafinch"), faults(url)) == (["a"], {})
    texts.add(keyed(a=FILLER + "penguin"))
    sql("update memdb.entries set text = 'short' where key = 'c'")
    assert [found(texts, word) for word in ("zebrafinch", "penguin", "walrus")] == [[], ["a"], []]
    texts.reindex(language="german")
    texts.delete(["a"])
    assert (found(texts, "Haus"), found(texts, "penguin"), faults(url)) == (["b"], [], {})
    assert {finding.status for finding in db.doctor()} == {"ok"}
    sql("delete from memdb.counts")
    texts.optimize()
    assert (found(texts, "Haus"), faults(url)) == (["b"], {})
    texts.drop()
    assert sql("select count(*) from memdb.later_lexemes") == [(0,)]


def test_a_later_word_is_found_among_many_records_that_pass_a_filter(texts):
    texts.add([Text(text=f"w{n}", metadata={"mine": True}) for n in range(320)])
    texts.add([Text(text=f"zebrafinch w{n}") for n in range(500)])
    texts.add([Text(key="long", text=FILLER + "zebrafinch", metadata={"mine": True})])
    assert found(texts, "zebrafinch", where={"metadata.mine": True}) == ["long"]
