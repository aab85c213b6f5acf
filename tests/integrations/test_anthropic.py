import asyncio
import json

import httpx2
import pytest
from anthropic import Anthropic, AsyncAnthropic
from anthropic.lib.tools import ToolError
from anthropic.lib.tools._beta_builtin_memory_tool import BetaLocalFilesystemMemoryTool

from memdb.integrations.anthropic import AsyncMemdbMemoryTool, MemdbMemoryTool

HOME = "/memories/user/home.md"


def create(path, text="one\n"):
    return {"command": "create", "path": path, "file_text": text}


def view(path, **options):
    return {"command": "view", "path": path, **options}


def replace(old, new, path=HOME):
    return {"command": "str_replace", "path": path, "old_str": old, "new_str": new}


def insert(line, text, path=HOME):
    return {"command": "insert", "path": path, "insert_line": line, "insert_text": text}


def rename(old, new):
    return {"command": "rename", "old_path": old, "new_path": new}


def delete(path):
    return {"command": "delete", "path": path}


def files(scope):
    return {file.key: file.text for file in scope.texts("memories").scan()}


@pytest.fixture
def scope(shared_db, own_name):
    return shared_db.scope(own_name)


@pytest.fixture
def tool(scope):
    return MemdbMemoryTool(scope)


@pytest.mark.parametrize("is_async", [False, True])
async def test_what_claude_writes_is_recalled_in_its_scope_alone(scope, is_async):
    commands, results = [create(HOME, "Lives in Lisbon"), view("/etc/hosts")], []

    def claude(request):
        results.append(json.loads(request.content)["messages"][-1]["content"][0])
        calls = [{"type": "tool_use", "id": "1", "name": "memory", "input": commands.pop(0)}] if commands else []
        reply = {"role": "assistant", "content": calls, "stop_reason": "tool_use" if calls else "end_turn"}
        return httpx2.Response(200, json=reply | {"usage": {"input_tokens": 1, "output_tokens": 1}})

    request = {"model": "scripted", "max_tokens": 100, "messages": [{"role": "user", "content": "I live in Lisbon"}]}
    transport, alice = httpx2.MockTransport(claude), scope.scope("alice")
    if is_async:
        client = AsyncAnthropic(api_key="unused", http_client=httpx2.AsyncClient(transport=transport))
        await client.beta.messages.tool_runner(tools=[AsyncMemdbMemoryTool(alice)], **request).until_done()
    else:
        client = Anthropic(api_key="unused", http_client=httpx2.Client(transport=transport))
        client.beta.messages.tool_runner(tools=[MemdbMemoryTool(alice)], **request).until_done()
    assert (results[1]["content"], results[2]["is_error"]) == (f"File created successfully at: {HOME}", True)
    assert "Lives in Lisbon" in alice.recall("Where do I live?").text
    assert MemdbMemoryTool(scope.scope("bob")).call(view("/memories")).endswith(":\n0B\t/memories")


def test_the_replies_are_those_of_the_sdks_own_tool(tool, tmp_path):
    def reply(of, command):
        try:
            return of.call(command)
        except ToolError as error:
            return f"failed: {error}"

    local, moved = BetaLocalFilesystemMemoryTool(str(tmp_path)), "/memories/old/home.md"
    for command in [
        *(create(HOME, "a\nb é\r\nc\n\nb\nd\ne"), view(HOME), view(HOME, view_range=[2, 3])),
        *(replace("b", "x"), replace("z", "x"), replace("d\n", ""), view(HOME, view_range=[3, -1])),
        *(insert(0, "top\n"), insert(7, "end"), insert(99, "x"), insert(-1, "x"), view(HOME)),
        *(create("/memories/empty", ""), insert(0, "x", "/memories/empty"), view("/memories/empty")),
        *(rename("/memories/user", "/memories/old"), view(HOME), view(moved), replace("a", "b"), insert(0, "x")),
        *(delete("/memories/ol"), delete("/memories/old"), view(moved), view("/elsewhere")),
    ]:
        assert reply(tool, command) == reply(local, command)


def test_a_listing_has_two_levels_and_no_hidden_file(tool):
    for path in ("a.md", "b/c.md", "b/d/e.md", "b/.f", "b0"):
        tool.call(create(f"/memories/{path}", "x" * 512))
    assert tool.call(view("/memories/")).split("\n")[1:] == [
        *("2.5K\t/memories", "512B\t/memories/a.md", "1.5K\t/memories/b/"),
        *("512B\t/memories/b/c.md", "512B\t/memories/b/d/", "512B\t/memories/b0"),
    ]


def test_a_bad_command_is_refused_and_changes_nothing(tool, scope):
    for path in (HOME, "/memories/a"):
        tool.call(create(path, "aaa"))
    outside = ["/etc/x", "/memories2/x", "memories/x", "", "/memories/../x", "/memories/%2e%2e/x", "/memories/..\\x"]
    for command in [
        *(create(path) for path in [*outside, "/memories/a\0", "/memories/" + "x" * 600]),
        *(create(path) for path in [HOME, "/memories", "/memories/user", "/memories//./a/", f"{HOME}/below"]),
        *(rename(HOME, path) for path in [*outside, HOME, "/memories/a", "/memories/a/b"]),
        *(rename("/memories/user", "/memories/user/b"), rename("/memories", "/memories/b"), delete("/memories/")),
        *(replace("", "x"), replace("aa", "x"), insert("top", "x"), view(HOME, view_range=[1]), view(3)),
        *({"command": "clear"}, {"command": "create", "path": "/memories/b"}, {}),
    ]:
        with pytest.raises(ToolError):
            tool.call(command)
    assert files(scope) == {HOME: "aaa", "/memories/a": "aaa"}
    tool.clear_all_memory()
    assert files(scope) == {}


async def test_concurrent_commands_lose_nothing(scope):
    async def succeeded(commands):
        calls = (AsyncMemdbMemoryTool(scope).call(command) for command in commands)
        replies = await asyncio.gather(*calls, return_exceptions=True)
        assert all(isinstance(reply, str | ToolError) for reply in replies), replies
        return [command for command, reply in zip(commands, replies, strict=True) if isinstance(reply, str)]

    [first] = await succeeded([create(HOME, f"first {number}") for number in range(6)])
    assert len(await succeeded([insert(0, f"line {number}") for number in range(12)])) == 12
    late = [insert(0, f"late {number}") for number in range(6)]
    done = await succeeded([*late[:3], rename(HOME, "/memories/a"), rename(HOME, "/memories/b"), *late[3:]])
    [text] = files(scope).values()
    kept = [first["file_text"], *(f"line {n}" for n in range(12)), *(c["insert_text"] for c in done if c in late)]
    assert sorted(text.splitlines()) == sorted(kept)
