"""What the operations do."""

import io
import re
import zipfile
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from starlette.applications import Starlette
from starlette.routing import Mount

import memdb
from tests.support.web import served

ALICE = {"scope": ["alice"]}


def test_what_is_stored_is_recalled_as_in_python(api, tenant):
    turns = [{"role": "user", "content": "My sister plays the cello"}, {"role": "assistant", "content": "Lovely"}]
    assert api("messages", **ALICE, session="monday", messages=turns)["written"] == 2
    assert api("facts", **ALICE, text="Her sister plays the cello", topic="sister", entities=["Ann"])["entities"] == [
        "Ann"
    ]
    reply, expected = api("recall", **ALICE, query="sister cello"), tenant.scope("alice").recall("sister cello")
    assert "cello" in reply["text"] and (reply["text"], reply["left_out"]) == (expected.text, None)
    assert [(hit["collection"], hit["key"], hit["item"]["text"], hit["reason"]) for hit in reply["hits"]] == [
        (hit.collection.label, hit.key, hit.item.text, hit.reason) for hit in expected.hits
    ]
    tight = api("recall", **ALICE, query="sister cello", max_tokens=1, explain=True)
    assert tight["hits"] == [] and all(hit["reason"] for hit in tight["left_out"]) and tight["left_out"]


def test_messages_come_in_each_format_that_python_takes(api, tenant):
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "type": "function"}]}
    own = {"text": "Hello", "speaker": "Ann", "key": "k", "role": None, "content": None, "metadata": None}
    keys = api("messages", session="s", messages=["Hi", own, call, {"role": "user", "content": "Bye"}], ttl=60)["keys"]
    stored = tenant.messages().history("s")
    assert [(m.text, m.speaker, m.payload) for m in stored] == [
        ("Hi", None, None),
        ("Hello", "Ann", None),
        ("", None, call),
        ("Bye", None, None),
    ]
    assert [m.key for m in stored] == keys and keys[1] == "k"
    assert stored[0].expires_at - stored[0].created_at == pytest.approx(timedelta(minutes=1), abs=timedelta(seconds=30))


def test_a_hit_of_each_kind_names_its_record_for_feedback(api):
    api("experiences", experiences=[{"req": "sort a list", "resp": "sorted()", "uuid": None}])
    api("skills", name="tools", skills=[{"name": "sort", "desc": "sort a list"}])
    assert api("documents", source="sort.md", text="# Lists\n\nsort a list") == {"outcome": "added"}
    for collection in ("experiences", "skills/tools", "knowledge"):
        [hit] = api("search", collection=collection, query="sort a list")["hits"]
        named = {"collection": hit["collection"], "keys": [hit["key"]]}
        assert api("feedback", **named, helped=True) == {"count": 1}
        assert (api("usage", **named)["items"][0]["helped"], api("get", **named)["items"]) == (1, [hit["item"]])
        assert sum(hit["signals"].values()) == pytest.approx(hit["score"])
        assert api("forget", hits=[hit]) == {"forgotten": [{"collection": hit["collection"], "key": hit["key"]}]}


def test_every_listing_is_paged(api, tenant):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    days = {"b": 3, "a": 2, "c": 2}
    tenant.messages().add(memdb.Message(text=s, session=s, created_at=start + timedelta(n)) for s, n in days.items())
    tenant.messages().add([memdb.Message(key=key, text=key, created_at=start) for key in "zxywv"], session="long")
    for name in ("Ann", "a/b", "Joanna"):
        tenant.knowledge().add_text(name, "Hello")
        tenant.scope("users", name).texts().add("Hello")

    def texts(pages):
        return ["".join(item["text"] for item in page) for page in pages]

    assert texts(api.pages("list", collection="messages", where={"session": "long"}, limit=2)) == ["vw", "xy", "z"]
    assert texts(api.pages("messages/history", session="long", limit=2)) == ["wv", "xy", "z"]
    assert texts(api.pages("messages/sessions", limit=2)) == ["bc", "av"]
    assert api.pages("documents/sources", limit=2) == [["Ann", "Joanna"], ["a/b"]]
    assert api.pages("scopes", scope=["users"], limit=1) == [[["Ann"]], [["Joanna"]], [["a/b"]]]
    assert api.pages("scopes", containing="ANN") == [[["users", "Ann"], ["users", "Joanna"]]]
    assert api.pages("scopes", scope=["users"], containing="users") == [[]]
    assert api.failure("messages/history", session="long", after="gone")[0] == 404


def test_paging_a_session_skips_no_tool_result(api):
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "type": "function"}]}
    result = {"role": "tool", "tool_call_id": "1", "content": "Sunny"}
    keys = api("messages", messages=["Weather?", call, result, "Thanks"])["keys"]
    assert [message["key"] for [message] in api.pages("messages/history", limit=1)] == keys[::-1]


def test_a_corrected_fact_keeps_its_pin_metadata_and_history(api):
    api("facts", text="Lives in Berlin", topic="home")
    key = api("facts", text="Lives in Lisbn", topic="home", metadata={"by": "agent"})["key"]
    assert api("update", collection="facts", keys=[key], set={"pinned": True}) == {"count": 1}
    fact = api("correct", collection="facts", key=key, text="Lives in Lisbon")["item"]
    assert (fact["key"], fact["pinned"], fact["metadata"]) == (key, True, {"by": "agent"})
    for named in ({"key": key}, {"topic": "home"}):
        assert [f["text"] for f in api("facts/history", **named)["items"]] == ["Lives in Berlin", "Lives in Lisbon"]
    loose = api("facts", text="Likes tea")
    assert api("facts/history", key=loose["key"])["items"] == [loose]
    assert api.failure("correct", collection="facts", key="other", text="x")[0] == 404
    assert api.failure("correct", collection="facts", key=key, desc="x") == (
        400,
        "The texts that facts/default can correct are: text.",
    )


def test_forget_takes_hits_and_can_say_first_what_would_go(api, tenant):
    tenant.messages().add(memdb.Message(key="m", text="We moved last week"))
    tenant.facts().add(memdb.Fact(key="f", text="Lives in Lisbon", sources=["m"]))
    hits = api("recall", query="Lives in Lisbon", collections=["facts"])["hits"]
    preview = api("forget", hits=hits, dry_run=True)
    assert {(each["collection"], each["key"]) for each in preview["forgotten"]} == {
        ("facts/default", "f"),
        ("messages/default", "m"),
    }
    assert tenant.facts().count() == 1
    assert api("forget", hits=hits) == preview
    assert tenant.facts().count() == tenant.messages().count() == 0


def test_an_export_restores_what_erase_removed(api, tenant, tmp_path):
    api("facts", **ALICE, text="Likes tea")
    zipfile.ZipFile(io.BytesIO(api.client.post("/v1/export", json=ALICE).content)).extractall(tmp_path / "alice")
    assert api.failure("erase") == (400, "scope: Field required.")
    assert (api("erase", **ALICE), list(tenant.scopes())) == ({"erased": 1}, [])
    tenant.scope("alice").restore(tmp_path / "alice")
    assert [fact["text"] for fact in api("list", **ALICE, collection="facts")["items"]] == ["Likes tea"]


@pytest.mark.parametrize(
    "body, cause",
    [
        (b"", "The body: Field required"),
        (b"{", "Not valid JSON"),
        (b"[]", "The body: Input should be"),
        (b"\xff", "not UTF-8"),
        (b"[" * 100_000, "nested deeper"),
        (b'{"text": "a", "scope": ["a"], "scope": []}', "'scope' appears twice"),
        (b'{"text": "a", "scopes": ["a"]}', "scopes: There is no such field"),
        (b'{"text": "a", "scope": "alice"}', "scope: Input should be a valid list"),
        (b'{"text": "a", "scope": null}', "scope: Input should be a valid list"),
        (b'{"text": "a", "scope": [""]}', "none may be empty"),
        (b'{"text": "a", "scope": ["\\ud800"]}', "surrogate"),
        (b'{"text": "a", "ttl": 1e300}', "ttl: Input should be less"),
        (b'{"text": "a", "ttl": NaN}', "ttl: Input should be"),
        (b'{"text": "a", "metadata": {"n": NaN}}', "metadata"),
        (b'{"text": " "}', "cannot be blank"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_gets_json_that_names_the_cause(api, tenant, body, cause):
    reply = api.client.post("/v1/facts", content=body)
    assert (reply.status_code, reply.json()["error"]["type"]) == (400, "InvalidInputError")
    assert cause in reply.json()["error"]["message"]
    assert tenant.collections() == []


def test_json_is_read_whatever_the_client_calls_it(api):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = api.client.post("/v1/facts", content='\ufeff{"text": "Likes thé \\u0000\\ud800"}'.encode(), headers=form)
    assert reply.json()["text"] == "Likes thé \ufffd\ufffd"


def test_no_request_can_name_a_file_a_url_or_a_model(app, api, tenant, tmp_path):
    schemas = app.openapi()["components"]["schemas"]
    fields = {field for name in schemas.keys() - {"CollectionInfo"} for field in schemas[name].get("properties", ())}
    assert [field for field in fields if re.search("path|file|folder|url|model|embedder|rerank|llm", field)] == []
    assert api.failure("search", collection="facts", query="a", rerank="model")[0] == 400
    (tmp_path / "pay.md").write_text("secret")
    api("documents", source=str(tmp_path / "pay.md"), text="given")
    assert [passage.text for passage in tenant.knowledge().scan()] == ["given"]


def test_the_description_types_every_operation_and_its_errors(app):
    described = app.openapi()
    operations = [methods["post"] for path, methods in described["paths"].items() if path.startswith("/v1/")]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    for operation in operations:
        assert operation["security"] == [{"token": []}] and operation["description"]
        assert all(content["schema"] for content in operation["responses"]["200"]["content"].values())
        assert operation["responses"]["400"]["content"]["application/json"]["schema"]["$ref"].endswith("/Failure")
    assert "text" in described["components"]["schemas"]["Fact"]["properties"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_mcp_client_gets_the_tools_that_its_token_allows(app, tenant, mode):
    def client(read_only, scope):
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {secrets[read_only]}"})
        return Client(streamable_http_client(f"{address}/memory/mcp?scope={scope}", http_client=http), mode=mode)

    secrets = {read_only: tenant.tokens().create(read_only=read_only).secret for read_only in (False, True)}
    with served(Starlette(routes=[Mount("/memory", app)])) as address:
        async with client(False, "alice") as writer, client(True, "alice") as reader, client(True, "bob") as other:
            assert not (await writer.call_tool("remember", {"text": "Likes green tea"})).is_error
            assert "remember" not in [tool.name for tool in (await reader.list_tools()).tools]
            assert (await reader.call_tool("remember", {"text": "Likes coffee"})).is_error
            assert "green tea" in str(await reader.call_tool("recall", {"query": "Likes green tea"}))
            assert "green tea" not in str(await other.call_tool("recall", {"query": "Likes green tea"}))
    assert [fact.text for fact in tenant.scope("alice").facts().scan()] == ["Likes green tea"]
