import json
from datetime import UTC, datetime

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
        ({"type": "summary", "summary": "Renaming"}, "no shape of message"),
        ({"type": "message", "body": "Hi"}, "no shape of message"),
        ({"type": "user", "message": "Hi"}, "no shape of message"),
        ({"type": "note", "role": "user", "body": "Hi"}, "no shape of message"),
        ({"role": "user", "content": [{"words": "Hi"}]}, "no shape that"),
        ({"role": "user", "content": "Hi", "timestamp": "yesterday"}, "timestamp"),
        (("Ann", "Hi"), "memdb.Message"),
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


def said(chat):
    return [(message.role, message.text) for message in chat.history()]


def test_each_spelling_of_a_role_is_one_role(chat):
    roles = ["USER", " user ", "human", "Ai", "model", "Tool", "Narrator"]
    chat.add([{"role": role, "content": "a"} for role in roles])
    chat.add([memdb.Message(role=role, text="a") for role in roles])
    chat.add([{"role": role, "text": "a"} for role in roles])
    assert [m.role for m in chat.history()] == (["user"] * 3 + ["assistant"] * 2 + ["tool", "Narrator"]) * 3
    chat.update(where={"role": "Narrator"}, set={"role": "Human"})
    assert chat.count(where={"role": "user"}) == 12


def test_a_text_beside_an_empty_content_is_kept(chat):
    chat.add([{"role": "user", "content": empty, "text": "I keep bees"} for empty in (None, "", [])])
    assert said(chat) == [("user", "I keep bees")] * 3


def test_pairs_are_messages_also_alone(chat):
    chat.add([("human", "I keep bees"), ["ai", "How many?"]])
    chat.add(("user", "Two hives"), session="default")
    chat.add(("Good", "Bye"))
    assert said(chat)[:3] == [("user", "I keep bees"), ("assistant", "How many?"), ("user", "Two hives")]
    assert said(chat)[3:] == [("user", "Good"), ("user", "Bye")]


def test_a_row_of_claude_code_is_read(chat):
    message = {"role": "user", "content": "Rename the module"}
    chat.add({"type": "user", "message": message, "timestamp": "2025-06-01T08:00:00.000Z"})
    assert (said(chat), chat.history()[0].created_at.year) == ([("user", "Rename the module")], 2025)


@pytest.mark.parametrize("stamp", ["2024-03-05T10:00:00Z", "2024-03-05T11:00:00+01:00", 1709632800, 1709632800000])
def test_a_timestamp_dates_a_message_that_has_no_other_time(chat, stamp):
    time, other = datetime(2024, 3, 5, 10, tzinfo=UTC), datetime(2020, 1, 1, tzinfo=UTC)
    item = {"role": "user", "content": "Hi", "timestamp": stamp}
    chat.add([item, {"text": "Hi", "timestamp": stamp}, item | {"created_at": other}])
    assert [m.created_at for m in chat.history()] == [time, time, other]


def test_a_tools_output_is_found_by_its_words(chat):
    spelt = json.dumps({"city": "Zürich", "note": "late\nparcel"})
    parts = [{"type": "text", "text": spelt}, {"type": "image", "source": {"data": "AAAA"}}]
    given = [
        {"role": "user", "content": [{"type": "tool_result", "content": "A parcel is in Zürich"}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": parts}]},
        {"type": "mcp_call", "name": "track", "output": json.dumps({"text": spelt})},
        {"role": "tool", "content": spelt},
        {"role": "tool", "content": parts},
        {"role": "user", "parts": [{"functionResponse": {"name": "track", "response": json.loads(spelt)}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "t", "content": [{"json": json.loads(spelt)}]}}]},
    ]
    chat.add(given)
    for word, found in [("Zürich", 7), ("parcel", 7), ("AAAA", 0)]:
        assert [hit.item.role for hit in chat.search(word, mode="keyword", k=10)] == ["tool"] * found
    assert [m.payload for m in chat.history()] == given


def test_thinking_is_no_part_of_the_text(chat):
    chat.add(
        [
            {"role": "assistant", "content": [{"type": "reasoning", "text": "Hmm"}, {"type": "text", "text": "Yes"}]},
            {"role": "model", "parts": [{"text": "Hmm", "thought": True}, {"text": "Yes"}]},
            {"role": "assistant", "content": "<think>Hmm</think>\nYes"},
            {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hmm"}]},
        ]
    )
    assert said(chat) == [("assistant", "Yes")] * 3 + [("assistant", "")]


def call(name):
    return {"type": "function_call", "call_id": name, "name": "weather", "arguments": "{}"}


def output(name):
    return {"type": "function_call_output", "call_id": name, "output": "Rain"}


@pytest.mark.parametrize(
    ("between", "lengths"),
    [
        (
            [
                {"role": "assistant", "tool_calls": [CALL]},
                {"role": "tool", "tool_call_id": "call_1", "content": "Rain"},
            ],
            [1, 1, 3, 4],
        ),
        ([call("a"), call("b"), output("a"), output("b")], [1, 1, 1, 1, 5, 6]),
        ([call("a"), output("a"), call("b"), output("b")], [1, 1, 3, 3, 5, 6]),
        ([{"role": "assistant", "function_call": {}}, {"role": "function", "content": "Rain"}], [1, 1, 3, 4]),
        ([{"type": "mcp_call", "id": "m", "output": "Rain"}], [1, 2, 3]),
        (
            [
                {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "weather", "input": {}}]},
                {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": "t"}, {"type": "text", "text": "So?"}],
                },
            ],
            [1, 1, 3, 4],
        ),
    ],
)
def test_a_limited_history_has_no_result_without_its_call(chat, between, lengths):
    chat.add(["Will it rain?", *between, ("ai", "Yes")])
    whole, limits = chat.history(), range(1, len(lengths) + 1)
    assert [chat.history(limit=limit) for limit in limits] == [whole[-length:] for length in lengths]
    assert [chat.history(limit=limit, exact=True) for limit in limits] == [whole[-limit:] for limit in limits]


def test_a_history_that_the_limit_does_not_cut_is_whole(chat):
    chat.add([output("a"), "Thanks"])
    assert len(chat.history(limit=2)) == 2
