from langchain_core import messages as langchain
from langchain_core.load import dumpd
from llama_index.core.base.llms import types as llama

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
