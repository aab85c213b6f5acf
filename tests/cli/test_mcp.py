"""`memdb mcp`, as a subprocess, through the SDK's own client."""

import asyncio
import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

import memdb
from memdb.integrations.mcp_server import MemoryServer
from tests.support.commands import COMMAND, memdb_command, start_memdb
from tests.support.waiting import auntil, lock_waiters


def serving(url, *options):
    environment = os.environ | {"MEMDB_URL": url}
    return Client(StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp", *options], env=environment))


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def recalled(client, query, **options):
    return (await call(client, "recall", query=query, **options))["memories"]


@pytest.fixture
def scope(shared_db, own_name):
    return shared_db.scope(own_name)


async def test_memory_outlasts_a_restart_and_is_shared_by_servers(shared_url, scope, own_name, tmp_path):
    (tmp_path / "handbook.md").write_text("# Expenses\n\nHotels are refunded up to 140 euros a night.", "utf-8")
    assert (
        memdb_command("add", "knowledge", tmp_path / "handbook.md", "--scope", own_name, "--url", shared_url).status
        == 0
    )
    async with serving(shared_url, "--scope", own_name) as first:
        await call(first, "remember", text="Lives in Berlin", topic="home")
        home = await call(first, "remember", text="Lives in Lisbon", topic="home")

    async with (
        Client(MemoryServer(lambda: scope, read_only=False)) as writer,
        serving(shared_url, "--scope", own_name, "--read-only") as reader,
    ):
        [memory] = await recalled(reader, "Which city do I live in?")
        assert (memory["collection"], memory["key"], memory["text"]) == (
            "facts/default",
            home["key"],
            "home: Lives in Lisbon",
        )
        assert "140 euros" in (await recalled(reader, "How much may a hotel cost?"))[0]["text"]
        assert [tool.name for tool in (await reader.list_tools()).tools] == ["recall"]
        assert await refusal(reader, "forget", **home) == "There is no tool 'forget' here. Use one of: recall."
        await call(writer, "forget", **home)
        assert await recalled(reader, "Which city do I live in?") == []


def test_the_handshake_needs_no_database_and_only_protocol_is_printed(create_database, tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    environment = os.environ | {"MEMDB_URL": create_database(), "PYTHONPROFILEIMPORTTIME": "1"}
    with (tmp_path / "log").open("wb") as log, start_memdb("mcp", env=environment, stderr=log) as server:

        def ask(method, params, **id_):
            server.stdin.write(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **id_}).encode() + b"\n"
            )
            server.stdin.flush()
            return id_ and json.loads(server.stdout.readline())["result"]

        assert ask("initialize", hello, id=1)["serverInfo"]["name"] == "memdb"
        ask("notifications/initialized", {})
        assert len(ask("tools/list", {}, id=2)["tools"]) == 5
        imported = {line.rpartition("|")[2].strip() for line in (tmp_path / "log").read_text("utf-8").splitlines()}
        assert ("mcp" in imported, imported & {"sqlalchemy", "psycopg", "numpy", "onnxruntime"}) == (True, set())
        failed = ask("tools/call", {"name": "recall", "arguments": {"query": "home"}}, id=3)
        assert failed["isError"]
        assert all(part in failed["content"][0]["text"] for part in ("tell the user", "memdb migrate"))
        assert (server.communicate(timeout=60)[0], server.returncode) == (b"", 0)


async def test_a_tool_that_waits_holds_up_no_other_request(scope, shared_url):
    note = scope.facts().remember("The door code is 4711")
    async with Client(MemoryServer(lambda: scope, read_only=False)) as client:
        async with scope.atransaction() as tx:
            await tx.facts().aupdate([note.key], set={"metadata.seen": True})
            waiting = asyncio.create_task(call(client, "forget", collection="facts", key=note.key))
            await auntil(lambda: lock_waiters(shared_url))
            assert len(await recalled(client, "The door code is 4711")) == 1
        await waiting
    assert scope.facts().count() == 0


async def test_tools_carry_hints_and_schemas(scope):
    tools = await MemoryServer(lambda: scope, read_only=False).list_tools()
    assert {tool.name: (tool.annotations.read_only_hint, tool.annotations.destructive_hint) for tool in tools} == {
        "recall": (True, False),
        "remember": (False, False),
        "record_experience": (False, False),
        "feedback": (False, False),
        "forget": (False, True),
    }
    assert all(tool.output_schema and tool.annotations.open_world_hint is False for tool in tools)
    schemas = json.dumps([tool.input_schema for tool in tools])
    assert "pattern" not in schemas and "maxLength" not in schemas
    assert all(argument["description"] for tool in tools for argument in tool.input_schema["properties"].values())


async def test_recall_gives_the_printed_text_with_pinned_facts_first(scope):
    turns = [("assistant", "Shall I cancel Netflix?"), ("user", "Yes")]
    scope.messages().add(turns, session="monday")
    async with Client(MemoryServer(lambda: scope, read_only=False)) as client:
        pinned = await call(client, "remember", text="Allergic to nuts", pinned=True, topic=" ")
        await call(client, "remember", text="Plays the cello")
        found = await call(client, "recall", query="Did I cancel Netflix?", session="", timezone="Asia/Tokyo")
        assert found["text"] == scope.recall("Did I cancel Netflix?", timezone="Asia/Tokyo").text
        assert found["text"].startswith("## Pinned facts\n- Allergic to nuts\n")
        assert found["text"].endswith("- assistant: Shall I cancel Netflix?\n- user: Yes")
        assert (len(found["memories"]), found["memories"][0]["key"]) == (3, pinned["key"])
        assert len(await recalled(client, "Did I cancel Netflix?", session="monday")) == 1
        assert await recalled(client, "Did I cancel Netflix?", where={"session": "sunday"}) == []
        assert (await call(client, "recall"))["text"] == "- Allergic to nuts\n- Plays the cello"


async def test_forget_takes_a_facts_source_along(scope):
    scope.messages().add(memdb.Message(key="said", text="I keep bees"))
    scope.facts().add(memdb.Fact(key="bees", text="Keeps bees", sources=["said"]))
    async with Client(MemoryServer(lambda: scope, read_only=False)) as client:
        gone = await call(client, "forget", collection="facts", key="bees")
        assert gone["also"] == [{"collection": "messages/default", "key": "said"}]
        assert await recalled(client, "Do I keep bees?") == []


async def test_an_experience_is_recalled_and_takes_feedback(scope):
    async with Client(MemoryServer(lambda: scope, read_only=False)) as client:
        stored = await call(client, "record_experience", task="speed up a join", lesson="more memory", succeeded=False)
        [memory] = await recalled(client, "speed up a join")
        assert (memory["key"], "more memory" in memory["text"]) == (stored["key"], True)
        await call(client, "feedback", **stored, helped=True, query="slow query")
    assert scope.experiences().get(stored["key"]).exp_type == memdb.ExperienceType.FAILURE
    assert scope.experiences().usage(stored["key"]).queries == ["slow query"]


async def test_a_passage_can_be_forgotten(scope):
    scope.knowledge().add_text("animals.md", "red fox")
    async with Client(MemoryServer(lambda: scope, read_only=False)) as client:
        [memory] = await recalled(client, "red fox")
        await call(client, "forget", collection=memory["collection"], key=memory["key"])
        assert await recalled(client, "red fox") == []


async def test_recall_with_no_query_gives_the_newest_facts_that_fit(scope):
    async with Client(MemoryServer(lambda: scope, read_only=True)) as client:
        assert await call(client, "recall") == {"text": "", "memories": []}
        for text, topic in [("Plays the cello", None), ("long " * 100, None), ("Lives in Lisbon", "home")]:
            scope.facts().remember(text, topic=topic)
        memories = (await call(client, "recall", max_tokens=20))["memories"]
    assert [memory["text"] for memory in memories] == ["home: Lives in Lisbon", "Plays the cello"]


async def test_recall_is_bounded(scope):
    scope.texts().add([f"red fox {number}" for number in range(30)])
    async with Client(MemoryServer(lambda: scope, read_only=True)) as client:
        assert len(await recalled(client, "red fox", max_tokens=10_000)) == 20
        assert 0 < len((await call(client, "recall", query="red fox", max_tokens=20))["text"]) <= 80


@pytest.mark.parametrize("filler", ["北京", "7 ", "😀😀", ".\n"])
async def test_the_longest_text_that_is_accepted_is_recalled(scope, filler):
    text = "red fox " + filler * 996
    async with Client(MemoryServer(lambda: scope, read_only=False)) as client:
        fact = await call(client, "remember", text=text, topic="red fox")
        lesson = await call(client, "record_experience", task="blue jay", lesson=text, succeeded=True)
        found = [(await recalled(client, query))[0]["key"] for query in (text, "blue jay")]
    assert found == [fact["key"], lesson["key"]]


async def test_no_argument_reaches_another_scope(shared_db, scope, own_name):
    neighbour, below = shared_db.scope(f"{own_name} too"), scope.scope("below")
    for other in (neighbour, below):
        other.texts().add(memdb.Text(key="k", text="red fox"))
    async with Client(MemoryServer(lambda: scope, read_only=False)) as client:
        assert await recalled(client, "red fox") == []
        for label in ("texts", "texts/../below/default", "below/texts/default"):
            await refusal(client, "forget", collection=label, key="k")
        assert "no argument 'scope'" in await refusal(client, "recall", query="red fox", scope="below")
    assert (neighbour.texts().count(), below.texts().count()) == (1, 1)


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("remember", {}, "text: Field required. Call remember again. Its arguments are: text, topic, pinned."),
        ("remember", {"text": " \n"}, "text: Must not be blank."),
        ("remember", {"text": "x" * 2001}, "at most 2000 characters"),
        ("remember", {"text": "x", "topic": "a\0"}, "cannot store. Call remember again."),
        ("recall", {"query": " "}, "query: Must not be blank."),
        ("recall", {"query": "x" * 2001}, "at most 2000 characters"),
        ("recall", {"query": "x", "max_tokens": 10**6}, "less than or equal to 10000"),
        ("forget", {"collection": "facts", "key": "k"}, "Call recall, and copy the collection and key"),
        ("feedback", {"collection": "facts", "key": "k", "helped": True}, "Call recall, and copy"),
        ("forget", {"collection": "notes", "key": "k"}, "facts"),
    ],
)
async def test_a_bad_call_says_what_to_do(scope, tool, arguments, advice):
    async with Client(MemoryServer(lambda: scope, read_only=False)) as client:
        assert advice in await refusal(client, tool, **arguments)
    assert scope.collections() == []


def test_without_the_sdk_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    monkeypatch.delitem(sys.modules, "memdb.integrations.mcp_server")
    ran = memdb_command("mcp")
    assert (ran.status, ran.out, 'extra "mcp"' in ran.err) == (1, "", True)
