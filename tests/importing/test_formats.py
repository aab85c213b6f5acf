import json
from datetime import UTC, datetime

import pytest

import memdb
from tests.support.chat_exports import START, chatgpt, exchange, node

TIME = datetime.fromtimestamp(START, UTC)
TALK = [("user", "I keep bees"), ("assistant", "How many?")]


def test_chatgpts_kept_branch_is_stored_with_its_title_and_times(scope, load, said):
    picture, aloud = (
        {"asset_pointer": "file-service://1"},
        {"content_type": "audio_transcription", "text": "I keep bees"},
    )
    answer = 'In \ue200entity\ue202["city","Leeds",0]\ue201, yes \ue200cite\ue202turn0search1\ue201.【4†source】'
    chat = chatgpt(
        node("s", "root", "system", ""),
        node("me", "s", "user", content={"content_type": "user_editable_context", "user_profile": "A vet"}),
        node("q", "me", "user", picture, aloud, create_time=START + 60, metadata=None),
        node("think", "q", "assistant", content={"content_type": "thoughts", "thoughts": [{"content": "Hmm"}]}),
        node("call", "think", "assistant", "search(bees)", recipient="web"),
        node("out", "call", "tool", content={"content_type": "execution_output", "text": "42 hives"}),
        node("a", "out", "assistant", answer, create_time=None),
        node("later", "q", "assistant", "Regenerated, and not kept", create_time=START + 99),
        current_node="a",
    )
    report = load([chat, {"title": None, "mapping": None}, 7])
    assert said() == [("user", "I keep bees"), ("assistant", "In Leeds, yes.")]
    for message in scope.messages().history("c1"):
        assert (message.created_at.timestamp(), message.metadata) == (
            START + 60,
            {"source": "ChatGPT", "title": "Bees"},
        )
    assert (report.sources, report.messages) == (["ChatGPT"], 2)
    assert report.left_out == {
        "messages that were edited or regenerated": 1,
        "tool calls": 1,
        "tool outputs": 1,
        "blocks of reasoning": 1,
        "pictures and attachments": 1,
        "system and hidden messages": 2,
        "empty conversations": 1,
        "damaged or unknown items": 1,
    }
    load([chat], name="all", tool_output=True)
    assert [(m.role, m.text) for m in scope.messages("all").history("c1")][1] == ("tool", "42 hives")


def test_without_a_current_node_the_newest_branch_is_kept_and_a_loop_ends(load, said):
    nodes = [node(name, "q", "assistant", name, create_time=START + at) for name, at in [("new", 2), ("old", 1)]]
    loop = chatgpt(node("q", "a", "user", "I keep bees"), node("a", "q", "assistant", "How many?"), name="loop")
    load([chatgpt(node("q", "root", "user", "Hi"), *nodes, current_node=None), loop])
    assert (said(), said("loop")) == ([("user", "Hi"), ("assistant", "new")], TALK)


def test_a_newer_export_brings_a_session_up_to_date(scope, load, said):
    load([exchange()])
    scope.messages().update(["c1/q"], set={"metadata": {"source": "ChatGPT", "title": "Bees", "mine": 1}})
    again = load([exchange(), exchange()])
    assert (again.messages, again.updated, again.unchanged, said()) == (0, 0, 4, TALK)
    first = node("q", "root", "user", "I keep bees"), node("a", "q", "assistant", "How many?")
    edited = chatgpt(*first, node("b", "q", "assistant", "Where?"), node("q2", "b", "user", "Leeds"), title="Hives")
    newer = load([edited, exchange("c2")])
    assert (newer.messages, newer.updated, newer.removed) == (4, 1, 1)
    assert (said(), said("c2")) == ([TALK[0], ("assistant", "Where?"), ("user", "Leeds")], TALK)
    assert scope.messages().get("c1/q").metadata == {"source": "ChatGPT", "title": "Hives", "mine": 1}


@pytest.mark.parametrize("later", [0, 60])
@pytest.mark.parametrize("together", [False, True])
def test_an_older_export_removes_and_changes_nothing(scope, load, said, later, together):
    both = node("q", "root", "user", "I keep bees"), node("a", "q", "assistant", "?"), node("b", "q", "assistant", "Hm")
    older = chatgpt(*both, current_node="a")
    newer = chatgpt(*both, node("q2", "b", "user", "Leeds", create_time=START + 0.5 + later), title="Hives")
    report = load([newer, older]) if together else (load([newer]), load([older]))[1]
    assert (report.removed, report.updated, report.unchanged) == (0, 0, 1)
    assert said() == [TALK[0], ("assistant", "Hm"), ("user", "Leeds")]
    assert {message.metadata["title"] for message in scope.messages().scan()} == {"Hives"}


def test_a_turn_that_was_added_to_an_imported_chat_does_not_make_its_exports_old(scope, load):
    load([chatgpt(node("q", "root", "user", "I keep bees"))])
    scope.messages().add("And wasps", session="c1")
    assert load([exchange()]).messages == 1


def test_what_was_forgotten_is_not_imported_again(scope, load, said):
    export = [exchange(), {"id": "m1", "memory": "Keeps bees"}]
    load(export)
    scope.forget([("messages", "c1/q"), ("facts", "m1")])
    scope.messages().delete(["c1/a"])
    assert load(export).left_out == {"records that were forgotten": 2}
    assert (said(), scope.facts().count()) == (TALK[1:], 0)


def claude(name, sender, text, second=0, **fields):
    return {"uuid": name, "sender": sender, "text": text, "created_at": f"2024-03-05T10:00:0{second}.000000Z"} | fields


def test_claudes_flat_and_branched_chats(scope, load, said):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "tool_use"}, {"type": "text", "text": "How many?"}]
    files = [{"file_name": "", "extracted_content": "I keep bees"}, {"file_name": "a.pdf", "extracted_content": "PDF"}]
    placeholder = "```\nThis block is not supported on your current device yet.\n```\n\n"
    flat = [claude("1", "human", "I keep bees"), claude("2", "assistant", placeholder + "How many?", content=[])]
    branched = [
        claude("1", "human", "", attachments=files, parent_message_uuid="00000000-0000-4000-8000-000000000000"),
        claude("2", "assistant", "First try", 1, parent_message_uuid="1"),
        claude("3", "assistant", "HmmHow many?", 2, content=blocks, parent_message_uuid="1"),
    ]
    report = load(
        [{"uuid": name, "name": "Bees", "chat_messages": each} for name, each in [("f", flat), ("b", branched)]]
    )
    assert (said("f"), said("b"), sum(report.left_out.values())) == (TALK, TALK, 4)
    first = scope.messages().history("b")[0]
    assert (first.created_at, first.metadata) == (TIME, {"source": "Claude", "title": "Bees"})


def open_webui(name, user="u1", **reply):
    messages = {
        "q": {"parentId": None, "role": "user", "content": "I keep bees", "timestamp": START},
        "a": {"parentId": "q", "role": "assistant", "content": "How many?", "timestamp": START * 1000} | reply,
        "b": {"parentId": "q", "role": "assistant", "content": "Another model's"},
    }
    chat = {"id": "", "title": "Bees", "history": {"currentId": "a", "messages": messages}}
    return {"id": name, "user_id": user, "chat": chat}


def test_open_webuis_chats_of_each_version(scope, load, said):
    folded = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hmm\n</details>\nHow many?'
    output = [{"type": "reasoning"}, {"type": "message", "content": [{"type": "output_text", "text": "How many?"}]}]
    chats = [open_webui("1", content=folded), open_webui("2", content="", output=output), open_webui("3")["chat"]]
    assert [load(chats).messages, load(chats).messages] == [6, 0]
    assert [said(session) for session in scope.messages().sessions()] == [TALK] * 3
    assert {(m.created_at, m.metadata["title"]) for m in scope.messages().scan()} == {(TIME, "Bees")}


def test_the_chats_of_several_users_do_not_mix(scope, load):
    assert load([open_webui("1", "ann"), open_webui("2", "bo")]).users == ["ann", "bo"]
    assert [each.messages().sessions() for each in (scope, scope.scope("ann"), scope.scope("bo"))] == [[], ["1"], ["2"]]


def row(name, role, content, session="s1", **fields):
    own = {"type": role, "uuid": name, "sessionId": session, "timestamp": "2024-03-05T10:00:00.000Z"}
    return own | {"message": {"role": role, "content": content}} | fields


def lines(*rows):
    return "\n".join(map(json.dumps, rows)) + "\n"


def test_claude_codes_transcripts_give_only_what_was_said(scope, said, load, tmp_path):
    command = "<command-message>x</command-message>\n<command-name>/{}</command-name>\n<command-args>{}</command-args>"
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "And the tests"}
    first = lines(
        {"type": "summary", "summary": "Renaming", "leafUuid": "9"},
        {"type": "summary", "summary": "Another file's", "leafUuid": "elsewhere"},
        {"type": "file-history-snapshot", "snapshot": {}},
        row("1", "user", "Caveat: local commands follow", isMeta=True),
        row("2", "user", command.format("clear", "")),
        row("3", "user", "<system-reminder>Be brief</system-reminder>\nRename it"),
        row("4", "assistant", [{"type": "tool_use", "id": "t"}]),
        row("5", "user", [{"type": "tool_result", "tool_use_id": "t", "content": "3 files"}]),
        row("6", "user", "Search the code", isSidechain=True),
        {"type": "attachment", "uuid": "7", "sessionId": "s1", "attachment": queued},
        row("8", "user", command.format("review", "the diff")),
        row("9", "assistant", [{"type": "text", "text": "Done"}]),
    )
    resumed = lines(
        row("9", "assistant", [{"text": "Done", "type": "text", "citations": None}], "s2"),
        row("10", "user", "Thanks", "s2"),
        {"type": "custom-title", "customTitle": "Mine", "sessionId": "s2"},
        {"type": "ai-title", "aiTitle": "The model's", "sessionId": "s2"},
    )
    (folder := tmp_path / "projects" / "-home-ann").mkdir(parents=True)
    for name, text in {"s1.jsonl": first, "s2.jsonl": resumed + '{"type": "us', "x.json": "{", "y.md": ""}.items():
        (folder / name).write_text(text)
    report = scope.import_history(folder.parent)
    asked = [("user", "Rename it"), ("user", "And the tests"), ("user", "/review the diff")]
    assert (said("s1"), said("s2")) == ([*asked, ("assistant", "Done")], [("user", "Thanks")])
    firsts = [scope.messages().history(session)[0] for session in ("s1", "s2")]
    assert [(m.created_at, m.metadata["title"]) for m in firsts] == [(TIME, "Renaming"), (TIME, "Mine")]
    assert (report.left_out["damaged or unknown items"], report.left_out["other files"]) == (1, 2)
    assert load(first.encode()).messages == 0
    assert load(first.encode(), tool_output=True).messages == 1
    assert ("tool", "3 files") in said("s1")


def test_mem0s_memories_are_facts_in_a_scope_for_each_user(scope, load):
    def memory(name, text, user, **fields):
        return {"id": name, "memory": text, "user_id": user, "created_at": "2024-03-05T02:00:00-08:00"} | fields

    memories = [
        memory("1", "Keeps bees", "ann", metadata={"weight": 0.5}, categories=["hobby"], updated_at=None),
        memory("2", "Keeps bees", "ann"),
        memory("3", "Keeps bees", 7),
        memory("4", "Be brief", None, agent_id="helper"),
        memory("5", "Is on holiday", "ann", expiration_date="2024-04-01"),
        memory("6", " ", "ann"),
        memory("7", "Is whose?", ["ann"]),
    ]
    report = load({"count": 7, "results": memories})
    assert (report.facts, report.users, sum(report.left_out.values())) == (3, ["7", "ann"], 3)
    ann = scope.scope("ann").facts()
    [fact] = ann.scan()
    assert (fact.created_at, fact.metadata["weight"], fact.metadata["categories"]) == (TIME, 0.5, ["hobby"])
    assert ([f.text for f in scope.facts().scan()], scope.scope("7").facts().count()) == (["Be brief"], 1)
    assert load(memories).facts == 0
    ann.add(memdb.Fact(key="1", text="Keeps hornets"))
    assert (load(memories[:1]).updated, ann.get("1").text) == (0, "Keeps hornets")
    newer = load([memory("3", "Keeps wasps", 7, updated_at="2025-01-01T00:00:00Z")])
    assert (newer.updated, [f.text for f in scope.scope("7").facts().scan()]) == (1, ["Keeps wasps"])
