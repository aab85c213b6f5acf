import logging
import sys
import traceback
from base64 import b64encode

import pytest

from memdb.errors import InvalidInputError, ModelError
from memdb.inference.embedders import load_embedder
from memdb.inference.llms import as_llm
from tests.support.mock_openai import Reply


@pytest.fixture(params=["chat", "embeddings"])
def call(request, endpoint):
    if request.param == "chat":
        return lambda: as_llm(None).ask("hi") == "echo: hi"
    return lambda: load_embedder("openai:mock").embed_query("hi").tolist() == endpoint.vector("hi")


async def test_a_local_endpoint_needs_no_key(endpoint):
    assert await as_llm(None).aask("hi") == "echo: hi"
    assert endpoint.requests[0].body == {"model": "mock-chat", "messages": [{"role": "user", "content": "hi"}]}


def test_a_key_alone_turns_no_llm_on(endpoint, monkeypatch):
    endpoint.configure(monkeypatch, key="ambient-key")
    assert as_llm(None) is None


def test_nothing_is_sent_without_a_key_or_a_url(call, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(ModelError, match="has no endpoint"):
        call()


def test_the_missing_extra_is_named(call, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(ModelError, match="pip install openai"):
        call()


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
    assert [len(request.body["input"]) for request in endpoint.requests] == sizes


def test_long_and_empty_inputs_are_made_acceptable(endpoint):
    load_embedder("openai:mock").embed_documents(["数" * 100_000, ""])
    assert endpoint.requests[0].body["input"] == ["数" * 2730, " "]


def test_a_429_is_retried_twice(endpoint, call):
    endpoint.script(Reply(429), Reply(429))
    assert call()
    endpoint.script(Reply(429), Reply(429), Reply(429))
    with pytest.raises(ModelError, match="429"):
        call()


def test_a_timeout_names_its_setting(endpoint, monkeypatch):
    monkeypatch.setenv("MEMDB_LLM_TIMEOUT", "0.1")
    endpoint.script(*[Reply(hang=True)] * 3)
    with pytest.raises(ModelError, match=r"timed out.*MEMDB_LLM_TIMEOUT"):
        as_llm(None).ask("hi")


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan", "inf"])
def test_a_bad_timeout_is_refused(endpoint, monkeypatch, value):
    monkeypatch.setenv("MEMDB_LLM_TIMEOUT", value)
    with pytest.raises(InvalidInputError, match="MEMDB_LLM_TIMEOUT"):
        as_llm(None).ask("hi")


@pytest.mark.parametrize(
    "body",
    [
        "<html>",
        [],
        {},
        {"choices": [], "data": []},
        {"choices": [{"message": {"content": None}}], "data": [{"index": 0, "embedding": None}]},
        {"choices": [{}], "data": [{"index": 5, "embedding": [1.0]}]},
    ],
)
def test_a_malformed_reply_is_a_model_error(endpoint, call, body):
    endpoint.script(Reply(body=body))
    with pytest.raises(ModelError, match=f"at {endpoint.url}"):
        call()


def test_a_key_that_the_server_echoes_is_hidden(endpoint, call, monkeypatch):
    key = "very-private"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    endpoint.script(Reply(401, {"error": {"message": f"Wrong key {key}"}}))
    with pytest.raises(ModelError, match="401") as caught:
        call()
    assert endpoint.requests[0].authorization == f"Bearer {key}"
    assert key not in "".join(traceback.format_exception(caught.value))


def test_a_password_in_the_url_is_used_but_never_shown(endpoint, call, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url.replace("//", "//me:hunter%402@"))
    endpoint.script(Reply(403))
    with pytest.raises(ModelError, match="403") as caught:
        call()
    assert endpoint.requests[0].authorization == f"Basic {b64encode(b'me:hunter@2').decode()}"
    assert "hunter" not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_works_on_both_sides_of_a_fork(call, in_forked_child):
    assert (call(), in_forked_child(call), call()) == (True, True, True)
