import pytest
from google.adk import Agent, Runner
from google.adk.events import Event, EventActions
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.models import BaseLlm, LlmResponse
from google.adk.sessions import InMemorySessionService, Session
from google.adk.tools import load_memory, preload_memory
from google.genai.types import Content, Part

import memdb
from memdb.integrations.google_adk import MemdbMemoryService

ALICE = {"app_name": "shop", "user_id": "alice"}


class Scripted(BaseLlm):
    replies: list[Part]
    prompts: list[str]

    async def generate_content_async(self, llm_request, stream=False):
        self.prompts.append(str([content.model_dump(exclude_none=True) for content in llm_request.contents]))
        yield LlmResponse(content=Content(role="model", parts=[Part(text="Hmm", thought=True), self.replies.pop(0)]))


def said(text):
    return Content(role="user", parts=[Part(text=text)])


async def remember(callback_context):
    await callback_context.add_session_to_memory()


def texts(scope, session):
    return [message.text for message in scope.messages().history(session)]


@pytest.fixture
def app(shared_db, own_name):
    return shared_db.scope(own_name)


@pytest.mark.parametrize("tool", [preload_memory, load_memory], ids=["preload", "load"])
async def test_each_user_is_remembered_apart_and_nothing_is_stored_twice(app, tool):
    look_up = [Part.from_function_call(name="load_memory", args={"query": "Where do I live?"})] * (tool is load_memory)
    replies = [Part(text="Noted."), *look_up, Part(text="No idea."), *look_up, Part(text="There."), Part(text="Bye.")]
    model = Scripted(model="scripted", replies=replies, prompts=[])
    runner = Runner(
        app_name="shop",
        agent=Agent(name="helper", model=model, tools=[tool], after_agent_callback=remember),
        session_service=InMemorySessionService(),
        memory_service=MemdbMemoryService(app),
        auto_create_session=True,
    )

    async def ask(user, session, text):
        async for _ in runner.run_async(user_id=user, session_id=session, new_message=said(text)):
            pass
        return model.prompts[-1]

    await ask("alice", "monday", "I live in Lisbon")
    assert "Lisbon" not in await ask("bob", "friday", "Where do I live?")
    assert "I live in Lisbon" in await ask("alice", "friday", "Where do I live?")
    list(runner.run(user_id="alice", session_id="friday", new_message=said("Thanks")))
    assert texts(app.scope("shop", "alice"), "friday") == ["Where do I live?", "There.", "Thanks", "Bye."]
    assert list(app.scopes()) == [("shop", "alice"), ("shop", "bob")]


async def test_a_search_gives_facts_and_then_turns_as_they_were_spoken(app):
    service = MemdbMemoryService(app)
    events = [
        Event(author="helper", content=said("Shall I cancel"), partial=True),
        Event(author="helper", content=said("Shall I cancel Netflix?"), timestamp=1_700_000_000),
        Event(author="user", content=said("Yes"), timestamp=1_700_000_001),
    ]
    await service.add_events_to_memory(**ALICE, events=events)
    await service.add_session_to_memory(Session(**ALICE, id="chat", events=events))
    await service.add_memory(**ALICE, memories=[MemoryEntry(content=said("Wants to cancel Netflix"))])
    found = (await service.search_memory(**ALICE, query="Did I cancel Netflix?")).memories
    assert [(each.author, each.content.parts[0].text) for each in found] == [
        (None, "Wants to cancel Netflix"),
        ("helper", "Shall I cancel Netflix?"),
        ("user", "Yes"),
    ]
    assert (found[1].timestamp, app.scope("shop", "alice").messages().count()) == ("2023-11-14T22:13:20+00:00", 2)
    assert (await service.search_memory(app_name="bank", user_id="alice", query="cancel Netflix")).memories == []


async def test_a_rewound_turn_is_taken_back(app):
    events = [Event(author="user", invocation_id=text, content=said(text)) for text in ("one", "two", "three")]
    events.insert(2, Event(author="user", invocation_id="r", actions=EventActions(rewind_before_invocation_id="two")))
    for end in (2, 4):
        await MemdbMemoryService(app).add_session_to_memory(Session(**ALICE, id="chat", events=events[:end]))
    assert texts(app.scope("shop", "alice"), "chat") == ["one", "three"]


async def test_a_deleted_memory_stays_deleted_when_its_session_is_added_again(app):
    service = MemdbMemoryService(app)
    session = Session(**ALICE, id="chat", events=[Event(author="user", content=said("My PIN is 4711"))])
    await service.add_session_to_memory(session)
    [found] = (await service.search_memory(**ALICE, query="PIN 4711")).memories
    await service.delete_memory(app_name="shop", user_id="bob", memory_id=found.id)
    assert texts(app.scope("shop", "alice"), "chat") == ["My PIN is 4711"]
    await service.delete_memory(**ALICE, memory_id=found.id)
    session.events.append(Event(author="user", content=said("Thanks")))
    await service.add_session_to_memory(session)
    assert texts(app.scope("shop", "alice"), "chat") == ["Thanks"]


async def test_no_user_is_refused(app):
    with pytest.raises(memdb.InvalidInputError, match="names no user"):
        await MemdbMemoryService(app).search_memory(app_name="shop", user_id="", query="anything")
