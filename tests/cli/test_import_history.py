import json

import pytest

from memdb.cli import main
from tests.support.chat_exports import archive, exchange


def test_import_says_what_it_added_and_left_out(shared_url, own_name, capsys, tmp_path):
    def run(path, *options):
        with pytest.raises(SystemExit) as ended:
            main(["import", str(path), "--url", shared_url, "--scope", own_name, "--embedder", "none", *options])
        return ended.value.code or 0, *capsys.readouterr()

    path = archive(tmp_path / "export.zip", {"conversations.json": [exchange()], "chat.html": b""})
    status, printed, progress = run(path)
    added = f"Added 2 messages to messages/default in scope {own_name} from ChatGPT."
    assert (status, printed.splitlines(), "storing 2/2" in progress) == (
        0,
        [added, "Left out:", "  other files: 1"],
        True,
    )
    assert "There already: 2." in run(path)[1]
    assert json.loads(run(path, "--json", "--name", "old")[1])["messages"] == 2
    status, printed, error = run(archive(tmp_path / "photos.zip", {"a.png": b""}))
    assert (status, printed, "no export of ChatGPT" in error) == (1, "", True)
