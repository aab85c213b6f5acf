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


def test_a_chat_or_a_query_retries_a_429_twice(endpoint, call):
    endpoint.script(Reply(429), Reply(429))
    assert call()
    endpoint.script(Reply(429), Reply(429), Reply(429))
    with pytest.raises(ModelError, match="429"):
        call()


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "8", "Retry-After-Ms": "7500"}, 7.5),
        ({"Retry-After": "Thu, 01 Jan 1970 00:00:00 GMT"}, pytest.approx(0.44, abs=0.07)),
        ({"Retry-After": "soon"}, pytest.approx(0.44, abs=0.07)),
        ({"Retry-After": "nan"}, pytest.approx(0.44, abs=0.07)),
    ],
)
def test_the_pause_is_what_the_server_asks_for_if_that_is_usable(endpoint, call, pauses, headers, seconds):
    endpoint.script(Reply(429, headers=headers))
    assert call()
    assert pauses == [seconds]


@pytest.mark.parametrize("asked", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_pause_past_the_bound_is_not_begun(endpoint, call, pauses, asked):
    endpoint.script(Reply(429, headers={"Retry-After": asked}))
    with pytest.raises(ModelError, match=r"asked for \d+ s more.*longer than 120 s, set MEMDB_LLM_BACKOFF"):
        call()
    assert pauses == []


@pytest.mark.parametrize("reply", [Reply(hang=True), Reply(trickle=True)])
def test_a_timeout_names_its_setting(endpoint, call, monkeypatch, reply):
    monkeypatch.setenv("MEMDB_LLM_TIMEOUT", "0.1")
    endpoint.script(reply, reply, reply)
    with pytest.raises(ModelError, match=r"waited 0.1 s for its reply.*timed out.*MEMDB_LLM_TIMEOUT"):
        call()


def test_an_azure_url_keeps_its_query_after_the_path(endpoint, call, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}?api-version=2024-10-21")
    monkeypatch.setenv("OPENAI_API_KEY", "azure-key")
    assert call()
    assert (endpoint.requests[0].query, endpoint.requests[0].api_key) == ("api-version=2024-10-21", "azure-key")


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan", "inf"])
@pytest.mark.parametrize(
    "variable", ["MEMDB_LLM_TIMEOUT", "MEMDB_LLM_BACKOFF", "MEMDB_EMBEDDING_BATCH", "MEMDB_EMBEDDING_WINDOW"]
)
def test_a_bad_setting_is_refused_by_name(endpoint, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InvalidInputError, match=variable):
        load_embedder("openai:mock").embed_query("hi")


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
