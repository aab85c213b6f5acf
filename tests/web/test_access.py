"""Who gets in, and what stays out of replies and logs."""

import http.client
import io
import json
import logging
import zipfile

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

import memdb.web
from memdb.web.access import MAX_BODY_BYTES
from tests.support.web import Api, served

FACT = {"collection": "facts"}
# A call of each operation on what `fill` stores. One that is missing here fails the first test.
READS = {
    "search": FACT | {"query": "pills"},
    "recall": {"query": "pills", "explain": True},
    "list": FACT,
    "get": FACT | {"keys": ["f"]},
    "usage": FACT | {"keys": ["f"]},
    "messages/sessions": {},
    "messages/history": {},
    "facts/history": {"key": "f"},
    "documents/sources": {},
    "scopes": {},
    "collections": {},
    "report": {"all_scopes": True},
    "export": {},
    "token": {},
}
WRITES = {
    "messages": {"messages": ["hello"]},
    "facts": {"text": "Likes tea"},
    "experiences": {"experiences": [{"req": "sort", "resp": "sorted()"}]},
    "skills": {"skills": [{"name": "sort", "desc": "Sorts"}]},
    "documents": {"source": "a.md", "text": "Hello"},
    "feedback": FACT | {"keys": ["f"], "helped": False},
    "update": FACT | {"keys": ["f"], "set": {"pinned": True}},
    "correct": FACT | {"key": "f", "text": "Takes nothing"},
    "documents/remove": {"source": "zebrafinch.md"},
    "forget": {"hits": [FACT | {"key": "f"}]},
    "delete": {"collection": "messages", "keys": ["m"]},
    "erase": {},
}


def fill(scope):
    scope.facts().add(memdb.Fact(key="f", text="Takes zebrafinch pills"))
    scope.facts().feedback("f", helped=True, query="zebrafinch")
    scope.messages("default").add(memdb.Message(key="m", text="I take zebrafinch pills"))
    scope.knowledge().add_text("zebrafinch.md", "About pills")
    scope.scope("zebrafinch").texts("zebrafinch").add("pills")


def state(scope):
    records = [list(scope.collection(f"{each.kind}/{each.name}").scan()) for each in scope.collections()]
    return records, scope.facts().usage("f"), list(scope.scopes())


def text_of(reply):
    if reply.headers["content-type"] != "application/zip":
        return reply.text
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        return "".join(archive.read(name).decode() for name in archive.namelist())


@pytest.fixture
def alice(tenant):
    fill(scope := tenant.scope("alice"))
    return scope


def test_the_calls_here_cover_every_operation(app):
    described = {(method, path) for path, methods in app.openapi()["paths"].items() for method in methods}
    assert described == {("get", "/healthz"), *(("post", f"/v1/{path}") for path in READS | WRITES)}
    others = {route.path for route in app.routes if hasattr(route, "path")} - {path for _, path in described}
    assert others == {"/", "/static", "/openapi.json", "/mcp"}


@pytest.mark.parametrize("authorization", [None, "Bearer", "Bearer memdb_wrong", "Basic YTpi", b"Bearer \xff"])
def test_everything_but_health_description_and_page_needs_a_token(app, authorization):
    client = TestClient(app, "http://localhost", headers={"Authorization": authorization} if authorization else {})
    for path in [*(f"/v1/{path}" for path in READS | WRITES), "/mcp", "/docs", "/healthz/", "/static"]:
        for method in ("GET", "POST"):
            reply = client.request(method, path)
            assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer"), path
            assert reply.json()["error"]["type"] == "UnauthorizedError"
    assert [client.get(p).status_code for p in ("/", "/static/index.html", "/healthz", "/openapi.json")] == [200] * 4


def test_a_read_only_token_reads_everything_and_changes_nothing(app, tenant, alice):
    api, before = Api(app, tenant.tokens().create(read_only=True).secret), state(alice)
    for path, body in WRITES.items():
        assert api.failure(path, scope=["alice"], **body) == (403, "This token is read-only."), path
    for path, body in READS.items():
        reply = api.client.post(f"/v1/{path}", json=body | {"scope": ["alice"]})
        assert reply.status_code == 200 and ("zebrafinch" in text_of(reply) or path in ("collections", "token")), path
    assert state(alice) == before


def test_another_scopes_token_reads_and_changes_nothing_of_this_one(app, tenant, alice, own_name):
    before = state(alice)
    for scope in ([], ["alice"], [own_name, "alice"], ["..", "alice"], [""]):
        api = Api(app, tenant.scope("alic").tokens().create().secret)
        for path, body in (READS | WRITES).items():
            reply = api.client.post(f"/v1/{path}", json=body | {"scope": scope})
            assert reply.status_code in (200, 400, 404) and "zebrafinch" not in text_of(reply), path
    assert state(alice) == before


def test_a_token_writes_below_its_scope(api, alice):
    for path, body in WRITES.items():
        api(path, scope=["alice"], **body)
    assert alice.collections() == []


def test_a_revoked_token_stops_at_once(api, tenant):
    api("collections")
    tenant.tokens().revoke(tenant.tokens().list()[0].id)
    assert api.failure("collections") == (401, "This token is not known here, or has been revoked.")


def test_an_application_of_one_scope_serves_no_other(web_db, tenant, alice):
    app = memdb.web.app(alice, owner_token="o" * 32)
    for token in ("o" * 32, tenant.tokens().create().secret, alice.tokens().create().secret):
        assert Api(app, token)("get", **READS["get"])["items"][0]["key"] == "f"
    assert Api(app, alice.scope("zebrafinch").tokens().create().secret)("get", **READS["get"])["items"] == [None]
    assert Api(app, tenant.scope("bob").tokens().create().secret).failure("collections")[0] == 401
    with pytest.raises(memdb.InvalidInputError, match="at least 32"):
        memdb.web.app(web_db, owner_token="")


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://testserver:81", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://testserver"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_another_sites_page_is_refused_even_with_a_token(api, tenant, headers, status):
    reply = api.client.post("/v1/facts", json={"text": "Likes tea"}, headers=headers)
    assert (reply.status_code, tenant.facts().count()) == (status, status == 200)
    asked = api.client.options("/v1/facts", headers=headers | {"Access-Control-Request-Method": "POST"})
    assert [
        name for name in [*reply.headers, *asked.headers] if name.startswith(("access-control", "set-cookie"))
    ] == []


def test_it_can_be_mounted_under_a_prefix(app, api):
    client = TestClient(Starlette(routes=[Mount("/memory", app)]))
    assert [client.get(f"/memory{path}").status_code for path in ("", "/healthz", "/static/index.html")] == [200] * 3
    assert client.get("/memory/openapi.json").json()["servers"] == [{"url": "/memory"}]
    assert client.post("/memory/v1/collections", json={}).status_code == 401
    assert client.post("/memory/v1/collections", json={}, headers=api.client.headers).json() == {"items": []}


def test_a_large_body_is_refused_before_it_is_sent_whole(app, api):
    with served(app) as address:
        for path, size in [("/v1/facts", "Content-Length"), ("/v1/facts", "chunks"), ("/mcp", "Content-Length")]:
            connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=30)
            connection.putrequest("POST", path)
            connection.putheader("Authorization", f"Bearer {api.token}")
            if size == "chunks":
                connection.putheader("Transfer-Encoding", "chunked")
                connection.endheaders(b"%x\r\n%s\r\n" % (MAX_BODY_BYTES + 1, b" " * (MAX_BODY_BYTES + 1)))
            else:
                connection.putheader(size, str(10**10))
                connection.endheaders()
            reply = connection.getresponse()
            assert reply.status == 413 and "8 MiB" in json.load(reply)["error"]["message"]
            connection.close()


def test_no_token_or_text_is_logged_whatever_fails(api, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    text = "zebrafinch"
    api("facts", text=text)
    api.failure("usage", collection="facts", keys=[text])
    api.failure("facts", text=[text])
    for tool, arguments in [("forget", {"collection": "facts", "key": text}), ("remember", {"text": [text]})]:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        assert api.client.post("/mcp", json=call, headers={"Accept": "application/json"}).json()["result"]["isError"]
    monkeypatch.setattr(memdb.Facts, "remember", lambda self, text, **options: {}[text])
    status, message = api.failure("facts", text=text)
    assert status == 500 and "KeyError" in caplog.text
    assert text not in caplog.text + message and api.token not in caplog.text


def test_without_a_database_health_fails_and_does_not_say_where_that_is(tmp_path):
    with memdb.connect(f"postgresql://agent:hunter2@/memory?host={tmp_path}", server_timeout=0.2) as db:
        api = Api(memdb.web.app(db), "any")
        for reply in (api.client.get("/healthz"), api.client.post("/v1/collections", json={})):
            assert (reply.status_code, reply.json()["error"]["type"]) == (503, "ServerError")
            assert "agent" not in reply.text and str(tmp_path) not in reply.text
