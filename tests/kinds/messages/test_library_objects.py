import json
from datetime import UTC, datetime

from anthropic import types as anthropic
from langchain_core import messages as langchain
from langchain_core.load import dumpd
from llama_index.core.base.llms import types as llama
from pydantic_ai import messages as pydantic_ai

TURNS = [("system", "Be brief"), ("user", "I keep bees"), ("assistant", ""), ("tool", "Zürich"), ("assistant", "Nice")]


def said(chat, session="default"):
    return [(message.role, message.text) for message in chat.history(session)]


def test_langchains_messages_and_their_dicts(chat):
    given = [
        langchain.SystemMessage("Be brief"),
        langchain.HumanMessage("I keep bees", name="Ann"),
        langchain.AIMessage("", tool_calls=[{"name": "where", "args": {}, "id": "1"}]),
        langchain.ToolMessage("Zürich", tool_call_id="1", name="where"),
        langchain.AIMessage([{"type": "reasoning", "reasoning": "Hmm"}, {"type": "text", "text": "Nice"}]),
    ]
    forms = {"objects": given, "dicts": langchain.messages_to_dict(given), "dumps": dumpd(given)}
    for session, items in forms.items():
        chat.add(items, session=session)
        assert said(chat, session) == TURNS
        assert [m.speaker for m in chat.history(session)] == [None, "Ann", None, None, None]
        assert len(chat.history(session, limit=2)) == 1
    assert langchain.messages_from_dict([m.payload for m in chat.history("dicts")]) == given
    chat.add([langchain.AIMessageChunk("Ni"), langchain.ChatMessage("Go", role="judge")])
    chat.add(langchain.ToolMessage("Done", tool_call_id="1", artifact=object()))
    assert said(chat) == [("assistant", "Ni"), ("judge", "Go"), ("tool", "Done")]


def test_llama_indexs_messages(chat):
    given = [
        llama.ChatMessage("Be brief", role="system"),
        llama.ChatMessage("I keep bees"),
        llama.ChatMessage(role="assistant", blocks=[llama.ToolCallBlock(tool_name="where", tool_call_id="1")]),
        llama.ChatMessage("Zürich", role="tool", additional_kwargs={"tool_call_id": "1"}),
        llama.ChatMessage(role="chatbot", blocks=[llama.ThinkingBlock(content="Hmm"), llama.TextBlock(text="Nice")]),
    ]
    chat.add(given)
    assert said(chat) == TURNS
    assert [llama.ChatMessage.model_validate(m.payload) for m in chat.history()] == given


def test_anthropics_reply_and_its_blocks_in_a_dict(chat):
    blocks = [
        anthropic.ThinkingBlock(type="thinking", thinking="Hmm", signature="s"),
        anthropic.TextBlock(type="text", text="Nice"),
    ]
    usage = anthropic.Usage(input_tokens=1, output_tokens=1)
    chat.add(anthropic.Message(id="m", type="message", role="assistant", model="m", content=blocks, usage=usage))
    chat.add({"role": "assistant", "content": blocks})
    assert said(chat) == [("assistant", "Nice")] * 2
    assert chat.history()[1].payload["content"] == [block.to_dict() for block in blocks]


def test_pydantic_ais_messages_and_their_json(chat):
    time, picture = datetime(2024, 3, 5, tzinfo=UTC), pydantic_ai.BinaryContent(b"\xff\xd8", media_type="image/jpeg")
    system = pydantic_ai.SystemPromptPart("Be brief", timestamp=time)
    given = [
        pydantic_ai.ModelRequest([system]),
        pydantic_ai.ModelRequest([system, pydantic_ai.UserPromptPart(["I keep bees", picture])]),
        pydantic_ai.ModelResponse([pydantic_ai.ToolCallPart("where", {}, "1")], timestamp=time),
        pydantic_ai.ModelRequest([pydantic_ai.ToolReturnPart("where", "Zürich", "1", timestamp=time)]),
        pydantic_ai.ModelResponse([pydantic_ai.ThinkingPart("Hmm"), pydantic_ai.TextPart("Nice")], timestamp=time),
    ]
    adapter = pydantic_ai.ModelMessagesTypeAdapter
    for session, items in {"objects": given, "json": adapter.dump_python(given, mode="json")}.items():
        chat.add(items, session=session)
        assert said(chat, session) == TURNS
        assert {m.created_at for m in chat.history(session)} == {time}
        assert len(chat.history(session, limit=2)) == 1
        read_back = adapter.validate_json(json.dumps([m.payload for m in chat.history(session)]))
        assert adapter.dump_json(read_back) == adapter.dump_json(given)
