from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver

import memdb
from memdb.integrations.langchain_agents import MemdbMiddleware

ALICE = {"user_id": "alice"}


class Scripted(GenericFakeChatModel):
    systems: list[str]

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *args, **kwargs):
        self.systems.append(messages[0].text if messages[0].type == "system" else "")
        return super()._generate(messages, *args, **kwargs)


def scripted(*replies):
    return Scripted(messages=iter(replies), systems=[])


def weather() -> str:
    """Tell the weather."""
    return "Sunny"


def calls_weather():
    return AIMessage("", tool_calls=[{"name": "weather", "args": {}, "id": "1"}])


def texts(scope, session="default"):
    return [message.text for message in scope.messages().history(session)]


@pytest.fixture
def app(shared_db, own_name):
    return shared_db.scope(own_name)


@pytest.fixture(params=["sync", "async"])
def ask(request):
    async def run(agent, messages, thread=None, **options):
        given = {"messages": messages}, {"configurable": {"thread_id": thread} if thread else {}}
        return agent.invoke(*given, **options) if request.param == "sync" else await agent.ainvoke(*given, **options)

    return run


async def test_each_user_is_remembered_apart_and_recalled_text_is_not_stored(app, ask):
    model = scripted("Noted.", calls_weather(), "By the river.", "No idea.")
    agent = create_agent(
        model, [weather], system_prompt="Be brief.", middleware=[MemdbMiddleware(app)], checkpointer=InMemorySaver()
    )
    await ask(agent, "I live in Lisbon", "monday", context=ALICE)
    state = await ask(agent, "Where do I live?", "friday", context=ALICE)
    await ask(agent, "Where do I live?", "bob's", context={"user_id": 7})
    assert [system.count("user: I live in Lisbon") for system in model.systems] == [0, 1, 1, 0]
    assert all(system.startswith("Be brief.") and "Where do" not in system for system in model.systems)
    assert "Lisbon" not in repr(state)
    assert texts(app.scope("alice"), "friday") == ["Where do I live?", "By the river."]
    assert (list(app.scopes()), app.collections()) == ([("7",), ("alice",)], [])


@pytest.mark.parametrize("history", ["checkpoint", "objects", "pairs"])
async def test_a_replayed_history_is_neither_stored_nor_recalled_again(app, ask, history):
    model, saver = scripted("Sure?", "Really sure?", "Done."), InMemorySaver() if history == "checkpoint" else None
    agent, earlier = create_agent(model, middleware=[MemdbMiddleware(app)], checkpointer=saver), []
    for text in ("Cancel Netflix", "Yes, cancel it", "Yes, cancel it"):
        state = (await ask(agent, [*earlier, ("user", text)], "chat", context=ALICE))["messages"]
        earlier = {"checkpoint": [], "objects": state, "pairs": [(each.type, each.text) for each in state]}[history]
    assert texts(app.scope("alice"), "chat") == [message.text for message in state]
    assert (len(state), model.systems) == (6, ["", "", ""])


async def test_turns_that_the_model_is_not_shown_are_recalled(app, ask):
    model = scripted("Noted.", calls_weather(), "By the river.")
    system = SystemMessage([{"type": "text", "text": "Be brief."}])
    agent = create_agent(model, [weather], system_prompt=system, middleware=[MemdbMiddleware(app)])
    for text in ("I live in Lisbon", "Where do I live?"):
        await ask(agent, text, context=ALICE)
    assert [("Lisbon" in system, "Where" in system) for system in model.systems[1:]] == [(True, False)] * 2


def test_a_summary_is_not_stored_and_the_question_that_it_replaced_is(app):
    summarizing = SummarizationMiddleware(scripted("A summary"), trigger=("messages", 3), keep=("messages", 2))
    agent = create_agent(scripted(calls_weather(), "No."), [weather], middleware=[summarizing, MemdbMiddleware(app)])
    assert "A summary" in agent.invoke({"messages": "Will it rain?"}, context=ALICE)["messages"][0].text
    assert texts(app.scope("alice")) == ["Will it rain?", "No."]


@pytest.mark.parametrize("context", [None, {"user_id": None}, {"user_id": " "}])
async def test_a_run_with_no_user_is_refused_before_the_model(app, ask, context):
    model = scripted("Hello")
    with pytest.raises(memdb.InvalidInputError, match="names no user"):
        await ask(create_agent(model, middleware=[MemdbMiddleware(app)]), "Hi", context=context)
    assert (model.systems, app.collections(), list(app.scopes())) == ([], [], [])


def test_the_scope_can_come_from_the_configuration_or_a_function(app):
    @dataclass
    class Context:
        tenant: str

    agent = create_agent(scripted("Hello"), middleware=[MemdbMiddleware(app)])
    agent.invoke({"messages": "Hi"}, {"configurable": {"user_id": "bob"}})
    middleware = MemdbMiddleware(app, scope=lambda runtime: (runtime.context.tenant, "alice"))
    create_agent(scripted("Hello"), middleware=[middleware]).invoke({"messages": "Hi"}, context=Context("acme"))
    assert list(app.scopes()) == [("acme", "alice"), ("bob",)]
