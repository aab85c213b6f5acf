import pytest
from openai.types.chat import ChatCompletionMessage

import memdb

CALL = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def test_a_chat_is_stored_so_that_it_can_be_sent_again(chat):
    given = [
        {"role": "system", "content": "Be brief."},
        {
            "role": "user",
            "name": "ann",
            "content": [{"type": "text", "text": "Here?"}, IMAGE, {"type": "text", "text": "Now"}],
        },
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "call_1", "name": "weather", "content": "Rain"},
        {"role": "assistant", "content": None, "refusal": "I cannot."},
        {"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "Sun"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Sunny."}]},
    ]
    assert chat.add(given, session="s") == 8
    history = chat.history("s")
    assert [(m.role, m.speaker, m.text) for m in history] == [
        ("system", None, "Be brief."),
        ("user", "ann", "Here?\nNow"),
        ("assistant", None, ""),
        ("tool", None, "Rain"),
        ("assistant", None, "I cannot."),
        ("assistant", None, ""),
        ("tool", None, "Sun"),
        ("assistant", None, "Sunny."),
    ]
    assert [m.payload or {"role": m.role, "content": m.text} for m in history] == given
    assert history[0].payload is None
    assert chat.search("Oslo", mode="keyword") == []


def test_the_sdks_own_message_is_taken(chat):
    chat.add(ChatCompletionMessage(role="assistant", content=None, tool_calls=[CALL]))
    assert chat.history()[0].payload == {"role": "assistant", "tool_calls": [CALL]}


def test_an_items_own_fields_win_over_the_session_given(chat):
    chat.add(
        [
            {"role": "user", "content": "a", "session": "own", "key": "k", "metadata": {"n": 1}},
            {"text": "b", "speaker": "Bo"},
            memdb.Message(text="c", session="default"),
            memdb.Message(text="d"),
        ],
        session="given",
    )
    assert chat.history("own") == [memdb.Message(text="a", session="own", key="k", metadata={"n": 1})]
    assert [m.text for m in chat.history("given")] == ["b", "d"]
    assert [m.text for m in chat.history()] == ["c"]


@pytest.mark.parametrize(
    ("item", "problem"),
    [
        ({"content": "who?"}, 'needs "role" and "content"'),
        ({"role": "user", "contnet": "typo"}, 'needs "role" and "content"'),
        ({"role": "user", "content": 7}, "content must be"),
        ({"role": "user", "content": [{"text": 7}]}, "text of a part"),
        ({"role": 7, "content": "x"}, "role"),
        ({"text": "x", "sesion": "typo"}, "sesion"),
        (memdb.Text(text="x"), "memdb.Message"),
    ],
)
def test_a_bad_item_is_named_and_nothing_is_written(chat, item, problem):
    with pytest.raises(memdb.InvalidInputError, match=rf"items\[1\].*{problem}"):
        chat.add(["fine", item], session="s")
    assert chat.count() == 0
