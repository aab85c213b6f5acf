import json

import pytest

from memdb.cli import main


@pytest.fixture
def command(shared_url, own_name, capsys):
    def run(name, *arguments, target="messages"):
        with pytest.raises(SystemExit) as ended:
            main([name, target, *arguments, "--url", shared_url, "--scope", own_name])
        return ended.value.code or 0, *capsys.readouterr()

    return run


def test_a_chat_is_added_listed_read_and_shortened(command, tmp_path):
    rows = [
        {"role": "user", "content": "Hello \x1b[31m", "session": "s1", "name": "Ann"},
        {"role": "assistant", "content": [{"type": "text", "text": "Hi"}], "session": "s1"},
        {"text": "Apart", "mood": "calm"},
    ]
    (file := tmp_path / "chat.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert command("add", str(file), "--embedder", "none")[0] == 0
    assert command("sessions") == (0, "default\ns1\n", "")
    table = command("history", "s1")[1]
    assert table.index("Ann") < table.index("Hello") < table.index("assistant") < table.index("Hi")
    assert "\x1b" not in table
    assert [m["text"] for m in json.loads(command("history", "s1", "--limit", "1", "--json")[1])] == ["Hi"]
    assert json.loads(command("pop")[1])["metadata"] == {"mood": "calm"}
    assert json.loads(command("sessions", "--json")[1]) == ["s1"]
    status, printed, error = command("pop")
    assert (status, printed, "no messages in session 'default'" in error) == (1, "", True)


def test_history_needs_a_collection_of_messages(command):
    assert "has no sessions" in command("history", target="texts")[2]
    assert "no collection messages/typo" in command("history", target="messages/typo")[2]
