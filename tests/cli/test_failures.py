import functools
import importlib.metadata
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.commands import json_lines, memdb_command, start_memdb


def test_url_may_come_before_or_after_the_command_and_beats_the_environment(url, notes, monkeypatch):
    monkeypatch.setenv("MEMDB_URL", "")
    assert memdb_command("--url", url, "count", "texts/notes").out == "3\n"
    assert memdb_command("count", "texts/notes", "--url", url).out == "3\n"
    assert "URL is empty" in memdb_command("count", "texts/notes").err


def test_a_database_that_is_not_migrated_says_what_to_run(create_database):
    ran = memdb_command("ls", "--url", create_database())
    assert (ran.status, "memdb migrate" in ran.err, ran.err.count("\n")) == (1, True, 1)


@pytest.mark.parametrize(
    "arguments",
    [["URL"], ["ls", "URL"], ["count", "URL"], ["ls", "--url", "URL"], ["search", "texts", "q", "-k", "URL"]],
)
def test_no_message_shows_a_password(arguments, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMDB_EMBEDDED", "0")
    for url in (f"postgresql://me:hun@ ter2@/db?host={tmp_path}", f"postgresql:///db?host={tmp_path}&password=hunter2"):
        ran = memdb_command(*(url if argument == "URL" else argument for argument in arguments))
        assert (ran.status != 0, "Error" in ran.err, "ter2" in ran.out + ran.err) == (True, True, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["count", "experience/a"], "The kinds are: texts, experiences, skills, search_space, knowledge, "),
        (["clear", "texts/", "--yes"], "has no name after the slash"),
        (["count", "texts", "--where", "{tag: sql}"], "Not valid JSON at column 2"),
        (["count", "texts", "--where", '{"key": "a", "key": "b"}'], "appears twice"),
    ],
)
def test_bad_usage_is_refused_before_anything_starts(arguments, message, tmp_path):
    ran = memdb_command(*arguments)
    assert (ran.status, message in ran.err) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_a_port_is_not_taken_for_a_password():
    text = "http://localhost:11434/v1 wrote to me@example.org"
    assert text in memdb_command("ls", text).err


def test_version_is_the_packages():
    assert memdb_command("--version").out == f"memdb {importlib.metadata.version('memdb')}\n"


def test_help_loads_no_model_runtime_and_starts_nothing(tmp_path):
    heavy = {"onnxruntime", "torch", "tokenizers", "huggingface_hub", "rattler", "pypdfium2", "openai"}
    heavy |= {"sqlalchemy", "psycopg", "pydantic", "numpy", "rich"}
    command = [sys.executable, "-X", "importtime", "-m", "memdb.cli", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert ("search" in ran.stdout, "click" in imported, imported & heavy) == (True, True, set())
    assert list(tmp_path.iterdir()) == []


def test_a_closed_pipe_gives_no_traceback(url, notes):
    with start_memdb("--url", url, "search", "texts/notes", "slow", "--json") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_closed_standard_input_is_empty(url):
    with start_memdb("--url", url, "add", "texts", preexec_fn=lambda: os.close(0)) as process:
        assert (process.stdout.read(), process.stderr.read()) == (b"Added 0 records to texts/default.\n", b"")


def test_ctrl_c_writes_nothing_and_gives_no_traceback(url, db):
    # A test run that is in the background ignores SIGINT, and its children would inherit that.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with start_memdb("--url", url, "add", "texts", "--embedder", "none", preexec_fn=heed) as process:
        # More than a pipe holds, so the command is reading by the time that this returns.
        process.stdin.write(json_lines(*({"key": str(n), "text": "x" * 2000} for n in range(100))).encode())
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read().strip()) == (130, b"Aborted.")
    assert db.collections() == []


def test_a_terminal_gets_a_progress_bar_and_the_result_stays_apart(url, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with start_memdb("--url", url, "add", "texts", "--embedder", "none", stderr=terminal) as process:
        os.close(terminal)
        process.stdin.write(json_lines(*({"key": str(n), "text": "x"} for n in range(7))).encode())
        process.stdin.close()
        shown = b""
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reader:  # Linux ends a terminal with EIO
            while chunk := reader.read(4096):
                shown += chunk
        assert process.stdout.read() == b"Added 7 records to texts/default.\n"
    assert [part for part in ("writing", "━━━", "7/7") if part not in shown.decode()] == []
