"""BM25, and what counts as a word."""

import random

import bm25s
import pytest

from memdb import InvalidInputError, Text
from tests.support.samples import MODES, keyed, keys


def found(texts, query, k=5):
    return keys(texts.search(query, k, mode="keyword"))


def zipf_texts(rng, count, longest):
    words = ["the", "running", "runs", "getUserName", "连接超时", *(f"w{n}" for n in range(300))]
    weights = [1 / (rank + 1) for rank in range(len(words))]
    return [" ".join(rng.choices(words, weights, k=rng.randint(1, longest))) for _ in range(count)]


def test_scores_equal_those_of_bm25s_on_the_same_lexemes(db, sql):
    def lexemes(batch):
        rows = sql(
            """select array(select lexeme from unnest(memdb.analyze_2('english', body)), unnest(positions) p)
               from unnest(%s::text[]) with ordinality given(body, n) order by n""",
            [batch],
        )
        return [tokens for (tokens,) in rows]

    rng = random.Random(1)
    corpus, queries = [*zipf_texts(rng, 300, 40), ""], [f"w1 {text}" for text in zipf_texts(rng, 25, 12)]
    texts = db.texts()
    db.texts("neighbour").add(Text(key=str(n), text="w1 w2 runs") for n in range(30))
    texts.add(Text(key=str(n), text=text, metadata={"odd": n % 2}) for n, text in enumerate(corpus))
    peer = bm25s.BM25(k1=1.2, b=0.75, method="lucene", dtype="float64")
    peer.index(lexemes(corpus), show_progress=False)

    for query, tokens in zip(queries, lexemes(queries), strict=True):
        expected = {str(n): score for n, score in enumerate(peer.get_scores(tokens)) if score > 0}
        everything = texts.search(query, 1000, mode="keyword")
        assert {hit.item.key: hit.score for hit in everything} == pytest.approx(expected, rel=1e-9)
        assert [hit.score for hit in everything] == pytest.approx(sorted(expected.values(), reverse=True))
        assert texts.search(query, 5, mode="keyword") == everything[:5]
        odd = [hit for hit in everything if hit.item.metadata["odd"]]
        assert texts.search(query, 5, mode="keyword", where={"metadata.odd": 1}) == odd[:5]
        for hit in texts.search(query):
            assert hit.keyword_score == pytest.approx(expected.get(hit.item.key, 0))


def test_words_are_found_however_they_are_written(texts):
    cases = {
        "PostgreSQL": ["postgresql", "POSTGRESQL"],
        "getUserName": ["GETUSERNAME", "user name", "get_user_name", "getusername"],
        "parseHTTPResponse": ["http", "responses"],
        "base64Encode": ["base64", "encoding"],
        "ERR_7731": ["err_7731", "7731", "err-7731"],
        "数据库连接超时了": ["连接超时", "为什么连接会超时", "库"],
        "東京のホテルを予約する": ["ホテル", "予約", "ﾎﾃﾙ"],
        "서버가 응답하지 않습니다": ["서버", "응답"],
        "用Redis做缓存": ["redis", "缓存"],
        "МОСКВА": ["москва"],
        "cafe\u0301": ["CAFÉ"],
        "she was running": ["runs"],
        "<script>alert</script>": ["script"],
        "see example.org/quota?x=1": ["quota"],
        "“smart”\u00a0quotes—dash": ["dash", "smart"],
    }
    texts.add(Text(key=text, text=text) for text in cases)
    expected = {query: [text] for text, queries in cases.items() for query in queries}
    assert {query: found(texts, query) for query in expected} == expected


@pytest.mark.parametrize("query", ["R&D (v2)!: it's", '"R&D v2"', "!v2", "-v2", "v2:*", "v2 <-> \\ | '", "v2 AND NOT"])
def test_a_query_is_words_and_never_syntax(texts, query):
    texts.add(keyed(a="the R&D budget, v2", b="something else"))
    assert found(texts, query) == ["a"]


def test_punctuation_between_words_changes_nothing(texts):
    texts.add(keyed(a="retry with backoff", b="retry", c="backoff,jitter"))
    plain = texts.search("retry backoff", mode="keyword")
    assert len(plain) == 3
    for query in ("retry, backoff", "retry,backoff", "retry/backoff", "retry.backoff", "retry\r\nbackoff"):
        assert texts.search(query, mode="keyword") == plain


def test_a_collection_remembers_its_language(shared_db, own_name, texts):
    shared_db.texts(own_name, language="German").add(keyed(a="die Häuser"))
    texts.clear()
    texts.add(keyed(b="die alten Häuser"))
    assert (found(texts, "Haus"), found(texts, "die")) == (["b"], [])
    assert [info.language for info in shared_db.collections() if info.name == own_name] == ["german"]
    french = shared_db.texts(own_name, language="french")
    for verb in (lambda: french.add(keyed(c="x")), lambda: french.search("Haus")):
        with pytest.raises(InvalidInputError, match=r"german.*french"):
            verb()


def test_an_unknown_language_is_refused_with_the_known_ones(shared_db, own_name):
    with pytest.raises(InvalidInputError, match=r"klingon.*english.*russian"):
        shared_db.texts(own_name, language="klingon").add(keyed(a="x"))
    assert own_name not in [info.name for info in shared_db.collections()]


def test_a_configuration_of_the_users_own_is_a_language(db, sql):
    sql('create schema app; create text search configuration app."Plain" (copy = simple)')
    db.texts(language="app.Plain").add(keyed(a="the running"))
    assert (found(db.texts(), "the"), found(db.texts(language="Plain"), "run")) == (["a"], [])


def test_a_text_of_40_000_words_is_kept_whole_and_found_by_every_part(texts):
    text = " ".join(f"w{n}" for n in range(40_000))
    texts.add(keyed(long=text, nearly=text + "!"))
    assert texts.get("long").text == text
    assert keys(texts.search(text, mode="exact")) == ["long"]
    assert found(texts, "w0") == found(texts, "w5000") == found(texts, text) == ["long", "nearly"]
    assert found(texts, "w6000") == found(texts, "w39999") == ["long", "nearly"]


@pytest.mark.parametrize(
    "text",
    [
        "".join(chr(0x20000 + n * 7919 % 40_000) for n in range(40_000)),
        "\ufdfa" * 40_000,
        "aB" * 20_000 + " echo",
        "echo " * 20_000,
    ],
    ids=["distinct ideographs", "a character that expands", "one long word", "one repeated word"],
)
def test_a_text_that_strains_a_tsvector_is_stored_and_removed(texts, text):
    assert texts.add(keyed(a=text)) == 1
    assert found(texts, text) == ["a"]
    assert (texts.delete(["a"]), found(texts, text)) == (1, [])


def test_an_empty_query_or_one_of_stop_words_matches_nothing_but_the_same_text(texts):
    texts.add(keyed(empty="", stop="to be or not"))
    assert [keys(texts.search("", mode=mode)) for mode in MODES] == [[], [], [], ["empty"]]
    assert [keys(texts.search("to be or not", mode=mode)) for mode in MODES] == [["stop"], [], ["stop"], ["stop"]]
    texts.delete(["empty", "stop"])
    assert [texts.search("word", mode=mode) for mode in MODES] == [[]] * 4
