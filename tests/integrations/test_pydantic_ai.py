import pytest
from pydantic_ai import Agent, ToolReturn
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import memdb
from memdb.integrations.pydantic_ai import MemdbMemory


def scripted(*replies):
    """A model, and the instructions of each request to it."""
    left, instructions = list(replies), []

    def reply(messages, info):
        instructions.append(info.instructions or "")
        part = left.pop(0)
        return ModelResponse([ThinkingPart("Hmm"), TextPart(part) if isinstance(part, str) else part])

    async def stream(messages, info):
        yield reply(messages, info).text

    return FunctionModel(reply, stream_function=stream), instructions


def weather():
    return ToolReturn("Sunny", content="A chart of the week")


def texts(scope, session):
    return [message.text for message in scope.messages().history(session)]


@pytest.fixture
def app(shared_db, own_name):
    return shared_db.scope(own_name)


def test_each_user_is_remembered_apart_and_recalled_text_is_not_stored(app):
    model, instructions = scripted("Noted.", ToolCallPart("weather"), "By the river.", "No idea.")
    agent = Agent(model, instructions="Be brief.", tools=[weather], capabilities=[MemdbMemory(app)])
    agent.run_sync("I live in Lisbon", user_id="alice")
    result = agent.run_sync(["Where do I live?"], user_id="alice", conversation_id="friday")
    agent.run_sync("Where do I live?", deps={"user_id": "bob"})
    assert [each.count("user: I live in Lisbon") for each in instructions] == [0, 1, 1, 0]
    assert all(each.startswith("Be brief.") and "Where do" not in each for each in instructions)
    assert b"Lisbon" not in result.all_messages_json()
    assert texts(app.scope("alice"), "friday") == ["Where do I live?", "By the river."]
    assert (list(app.scopes()), app.collections()) == ([("alice",), ("bob",)], [])


async def test_a_replayed_history_is_neither_stored_nor_recalled_again(app):
    model, instructions = scripted("Sure?", "Really sure?", "Done.")
    agent, history = Agent(model, capabilities=[MemdbMemory(app)]), []
    for text in ("Cancel Netflix", "Yes", "Yes"):
        result = await agent.run(text, user_id="alice", message_history=history)
        history = ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
    said = ["Cancel Netflix", "Sure?", "Yes", "Really sure?", "Yes", "Done."]
    assert (texts(app.scope("alice"), result.conversation_id), instructions) == (said, ["", "", ""])


async def test_a_forgotten_turn_stays_forgotten_when_the_output_is_structured(app):
    model, _ = scripted(*(ToolCallPart("final_result", {"response": number}) for number in (1, 2)))
    agent = Agent(model, output_type=int, capabilities=[MemdbMemory(app)])
    first = await agent.run("My PIN is 4711", user_id="alice")
    assert app.scope("alice").messages().clear() == 1
    await agent.run("Count my cats", user_id="alice", message_history=first.all_messages())
    assert texts(app.scope("alice"), first.conversation_id) == ["Count my cats"]


async def test_a_streamed_run_recalls_and_stores(app):
    app.scope("acme", "alice").facts().remember("Lives in Lisbon")
    model, instructions = scripted("By the river.")
    agent = Agent(model, capabilities=[MemdbMemory(app, scope=lambda ctx: ("acme", ctx.deps))])
    async with agent.run_stream("Where do I live?", deps="alice", conversation_id="chat") as result:
        await result.get_output()
    assert "Lives in Lisbon" in instructions[0]
    assert texts(app.scope("acme", "alice"), "chat") == ["Where do I live?", "By the river."]


async def test_a_run_with_no_user_is_refused_before_the_model(app):
    model, instructions = scripted("Hello")
    with pytest.raises(memdb.InvalidInputError, match="names no user"):
        await Agent(model, capabilities=[MemdbMemory(app)]).run("Hi")
    assert (instructions, app.collections(), list(app.scopes())) == ([], [], [])
