import asyncio
from types import SimpleNamespace

import pytest
from agents import Agent, RunConfig, Runner, SessionSettings, SQLiteSession, function_tool
from agents.memory import OpenAIResponsesCompactionSession, Session
from agents.testing import ScriptedModel, assistant_message, function_call

import memdb
from memdb.integrations.openai_agents import MemdbSession

ITEMS = [
    {"role": "user", "content": "We moved to Lisbon"},
    {"role": "user", "content": [{"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "low"}]},
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA=="},
    {"type": "function_call", "call_id": "1", "name": "read", "arguments": '{"b": 1,  "a": 2.50}', "status": None},
    {"type": "function_call_output", "call_id": "1", "output": "binary \x00 zebra \ud800"},
    {"type": "computer_call_output", "call_id": "2", "output": {"type": "computer_screenshot", "file_id": "f"}},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "👍", "logprobs": [-1e30]}]},
    {"role": "user", "content": "its own fields", "session": "other", "key": "k", "metadata": 1, "text": "t"},
    {"id": "msg_1"},
    {"role": "user", "content": ""},
    {"role": "user", "content": "We moved to Lisbon"},
]


@pytest.fixture
def scope(shared_db, own_name):
    return shared_db.scope(own_name)


@pytest.fixture
def session(scope):
    return MemdbSession("chat", scope)


@function_tool
def weather(city: str) -> str:
    return f"Sunny in {city}"


async def model_inputs(open_session):
    steps = [[function_call("weather", {"city": "Lisbon"}, call_id="1")], [assistant_message("No umbrella needed")]]
    model = ScriptedModel([*steps, [assistant_message("You asked about Lisbon")]])
    agent = Agent(name="assistant", model=model, tools=[weather])
    for said in ("Will it rain in Lisbon?", "What did I ask?"):
        await Runner.run(agent, said, session=open_session(), run_config=RunConfig(tracing_disabled=True))
    return [call.input for call in model.calls]


async def test_the_runner_gives_the_model_what_it_gives_with_the_sdks_own_session(scope, session):
    theirs = SQLiteSession("chat")
    inputs = await model_inputs(lambda: MemdbSession("chat", scope))
    assert (inputs, [len(each) for each in inputs]) == (await model_inputs(lambda: theirs), [1, 3, 5])
    assert await session.get_items() == await theirs.get_items()
    theirs.close()
    assert isinstance(session, Session)
    said = scope.messages().search("umbrella needed", k=1)[0].item
    assert (said.role, said.text, said.session) == ("assistant", "No umbrella needed", "chat")
    assert "No umbrella needed" in scope.recall("umbrella needed").text


async def test_items_come_back_unchanged_and_in_order(scope, session):
    await session.add_items(ITEMS[:5])
    await session.add_items([])
    await session.add_items(ITEMS[5:])
    assert await session.get_items() == ITEMS
    assert [hit.item.role for hit in scope.messages().search("zebra", mode="keyword")] == ["tool"]
    assert [await session.pop_item() for _ in range(len(ITEMS) + 1)] == [*reversed(ITEMS), None]


async def test_a_limit_gives_the_latest(scope, session):
    await session.add_items(ITEMS)
    limited = MemdbSession("chat", scope, session_settings=SessionSettings(limit=2))
    assert [await limited.get_items(limit) for limit in (None, 3, 0)] == [ITEMS[-2:], ITEMS[-3:], []]


async def test_messages_added_directly_are_items_too(scope, session):
    scope.messages().add(memdb.Message(text="Hello", role="assistant", session="chat", payload={"mood": 1}))
    assert await session.get_items() == [{"role": "assistant", "content": "Hello"}]


async def test_concurrent_pops_never_give_an_item_twice(scope, session):
    await session.add_items([{"role": "user", "content": str(n)} for n in range(20)])
    popped = await asyncio.gather(*(MemdbSession("chat", scope).pop_item() for _ in range(24)))
    assert sorted(int(item["content"]) for item in popped if item) == list(range(20))


async def test_a_session_keeps_to_its_name_and_scope(scope, session):
    others = [MemdbSession("chat 2", scope), MemdbSession("chat", scope.scope("below"))]
    for each in (session, *others):
        await each.add_items(ITEMS[:1])
    await session.clear_session()
    assert (await session.pop_item(), await session.get_items()) == (None, [])
    assert [await other.get_items() for other in others] == [ITEMS[:1]] * 2


@pytest.mark.parametrize("bad", ["a string", {"role": "user", "content": b"bytes"}, {"role": "user", "content": 1}])
async def test_a_bad_item_adds_nothing(session, bad):
    with pytest.raises(memdb.InvalidInputError):
        await session.add_items([ITEMS[0], bad])
    assert await session.get_items() == []


async def test_an_item_that_repeats_one_list_is_refused_before_it_is_spelt_out(shared_db, own_name):
    repeated = ["a"]
    for _ in range(40):
        repeated = [repeated, repeated]
    with pytest.raises(memdb.InvalidInputError, match="larger than the limit of 16 MiB"):
        await MemdbSession("chat", shared_db.scope(own_name)).add_items([{"role": "user", "content": repeated}])


async def test_an_archive_keeps_compacted_turns_for_recall_once(scope):
    said = [{"role": "user", "content": "We moved to Lisbon"}, {"role": "assistant", "content": "Enjoy the tiles"}]
    compacted = [said[0], {"type": "compaction", "id": "c", "encrypted_content": "gAAA=="}]

    async def compact(**_):
        return SimpleNamespace(output=compacted, usage=None)

    session = MemdbSession("chat", scope, archive=True)
    client = SimpleNamespace(responses=SimpleNamespace(compact=compact))
    compacting = OpenAIResponsesCompactionSession("chat", session, client=client, compaction_mode="input")
    await compacting.add_items(said)
    for _ in range(2):
        await compacting.run_compaction({"force": True})
    assert await session.get_items() == compacted
    assert sorted(message.text for message in scope.messages().scan() if message.text) == sorted(
        item["content"] for item in said
    )
    assert "We moved to Lisbon" in scope.recall("Where did we move to?", session="chat").text
    await MemdbSession("chat", scope).clear_session()
    assert scope.messages().count() == 0
