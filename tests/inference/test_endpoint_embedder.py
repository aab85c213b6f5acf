import re

import pytest

from memdb import EmbedderMismatchError, InvalidInputError, ModelError, Text, connect
from memdb.inference.embedders import load_embedder
from tests.support.mock_openai import Reply

WORDS = [f"word{n}" for n in range(300)]


def sizes_sent(endpoint):
    return [len(request.body["input"]) for request in endpoint.requests]


def count_like_bert(text):
    return 2 + len(re.findall(r"[a-z]+|\S", text))


def test_dimensions_cost_one_request(endpoint):
    model = load_embedder("openai:mock")
    assert (model.name, endpoint.requests) == ("openai:mock", [])
    assert (model.dimensions, model.dimensions, len(endpoint.requests)) == (32, 32, 1)


@pytest.mark.parametrize(
    ("texts", "sizes"),
    [([f"word{n}" for n in range(2050)], [2048, 2]), ([f"{n} " + "数 " * 2000 for n in range(40)], [37, 3])],
)
def test_batches_keep_to_the_limits_and_vectors_to_their_texts(endpoint, texts, sizes):
    assert load_embedder("openai:mock").embed_documents(texts).tolist() == [endpoint.vector(text) for text in texts]
    assert sizes_sent(endpoint) == sizes


def test_long_and_empty_inputs_are_made_acceptable(endpoint):
    load_embedder("openai:mock").embed_documents(["数" * 100_000, ""])
    assert endpoint.requests[0].body["input"] == ["数" * 2730, " "]


@pytest.mark.parametrize(
    ("most", "refusal"),
    [
        (10, Reply(400)),
        (32, Reply(413)),
        (100, Reply(422)),
        (1, Reply(400)),
        (32, Reply(429, {"error": {"message": "Request too large for mock on tokens per min"}})),
    ],
)
def test_a_smaller_batch_limit_is_learned_from_refusals(endpoint, pauses, most, refusal):
    endpoint.max_inputs, endpoint.refusal = most, refusal
    model, texts = load_embedder("openai:mock"), WORDS[: 3 * most + 1]
    assert model.embed_documents(texts).tolist() == [endpoint.vector(text) for text in texts]
    assert (endpoint.embedded, pauses) == (texts, [])
    endpoint.requests.clear()
    model.embed_documents(texts)
    assert most / 2 <= max(sizes_sent(endpoint)) <= most


@pytest.mark.parametrize("refusal", [Reply(413), Reply(500, {"error": {"message": "input is too large to process"}})])
def test_only_a_refused_text_is_shortened(endpoint, caplog, refusal):
    endpoint.max_tokens, endpoint.refusal = 512, refusal
    model, texts = load_embedder("openai:mock"), ["a", "long " * 200, "b " * 250, "c"]
    vectors = model.embed_documents(texts).tolist()
    assert endpoint.embedded == ["a", texts[1][:421], texts[2], "c"]
    assert vectors == [endpoint.vector(text) for text in endpoint.embedded]
    assert model.embed_query(texts[1]).tolist() == vectors[1]
    assert caplog.text.count("MEMDB_EMBEDDING_WINDOW") == 1
    model.embed_documents(WORDS)
    assert sizes_sent(endpoint)[-1] == len(WORDS)


def test_a_refusal_for_another_reason_is_reported_after_a_few_requests(endpoint):
    endpoint.max_inputs, endpoint.refusal = 0, Reply(400, {"error": {"message": "No such model"}})
    with pytest.raises(ModelError, match="No such model"):
        load_embedder("openai:mock").embed_documents(["long " * 2000] * 128)
    assert len(endpoint.requests) <= 25


def test_limits_that_are_set_cost_no_refusal(endpoint, monkeypatch):
    endpoint.max_inputs, endpoint.max_tokens, endpoint.count_tokens = 10, 128, count_like_bert
    monkeypatch.setenv("MEMDB_EMBEDDING_BATCH", "10")
    monkeypatch.setenv("MEMDB_EMBEDDING_WINDOW", "128")
    load_embedder("openai:mock").embed_documents(["数" * 500, "the " * 500, *WORDS[:20]])
    assert sizes_sent(endpoint) == [10, 10, 2]
    assert endpoint.embedded[:2] == ["数" * 126, "the " * 126]


@pytest.mark.parametrize("window", [None, 128])
def test_passages_fit_the_window_whole(endpoint, db, monkeypatch, tmp_path, window):
    endpoint.max_tokens, endpoint.count_tokens = window or 512, count_like_bert
    monkeypatch.setenv("MEMDB_EMBEDDING_WINDOW", str(window or ""))
    file = tmp_path / "notes.txt"
    file.write_text("".join(f"{chr(0x4E00 + n)}据库昨晚停止了。" for n in range(300)), encoding="utf-8")
    db.knowledge(embedder="openai:mock").ingest(file)
    passages = [passage.text for passage in db.knowledge(embedder="openai:mock").scan()]
    assert sum(text.count("。") for text in passages) == 300
    assert all(any(text in sent for sent in endpoint.embedded) for text in passages)
    assert len(endpoint.embedded) == sum(sizes_sent(endpoint))


@pytest.mark.parametrize("status", [429, 503])
def test_a_bulk_add_waits_out_a_minute_and_pays_for_each_vector_once(endpoint, db, pauses, status):
    texts = db.texts(embedder="openai:mock")
    endpoint.script(None, None, *[Reply(status)] * 10)
    texts.add([Text(key=word, text=word) for word in WORDS])
    assert sum(pauses) > 60
    assert endpoint.embedded == ["dimensions", *WORDS]
    assert texts.count() == len(WORDS)


def test_the_wait_for_a_quota_is_bounded_by_its_setting(endpoint, monkeypatch, pauses):
    monkeypatch.setenv("MEMDB_LLM_BACKOFF", "30")
    endpoint.script(*[Reply(429)] * 20)
    with pytest.raises(ModelError, match=r"rate-limited or overloaded after 30 s.*429.*set MEMDB_LLM_BACKOFF"):
        load_embedder("openai:mock").embed_documents(["a"])
    assert sum(pauses) == pytest.approx(30)


def test_an_account_without_credit_is_not_waited_for(endpoint, pauses):
    endpoint.script(Reply(429, {"error": {"message": "Check your plan", "code": "insufficient_quota"}}))
    with pytest.raises(ModelError, match="Check your plan"):
        load_embedder("openai:mock").embed_documents(["a"])
    assert pauses == []


def test_a_collection_remembers_its_prefixes(endpoint, url):
    with connect(url) as db:
        db.texts(embedder="openai:nomic?document=search_document: &query=search_query: ").add("bees")
        assert len(db.texts().search("honey")) == 1
        assert endpoint.embedded[-2:] == ["search_document: bees", "search_query: honey"]
        name = "openai:nomic?query=search_query:+&document=search_document:+"
        assert db.texts(embedder=name).add("wasps") == 1
        with pytest.raises(EmbedderMismatchError, match=re.escape(name)):
            db.texts(embedder="openai:nomic").add("ants")


@pytest.mark.parametrize("options", ["passage=a", "query=a&query=b", "search_query: "])
def test_an_unknown_prefix_is_refused(options):
    with pytest.raises(InvalidInputError, match="prefixes query and document"):
        load_embedder(f"openai:nomic?{options}")
