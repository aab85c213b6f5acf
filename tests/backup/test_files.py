"""What memdb writes is private, and each failure of a file names its path."""

import io
import os
import re
import tempfile
from pathlib import Path

import pytest

import memdb
from tests.support.commands import memdb_command
from tests.support.samples import numbered


@pytest.fixture
def alice(shared_db, own_name):
    alice = shared_db.scope(own_name)
    alice.texts().add(numbered(3))
    return alice


@pytest.fixture
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def test_exports_and_reports_are_private_from_their_first_byte(alice, shared_url, tmp_path, open_umask):
    modes = set()

    def look(*_):
        modes.update((path.is_dir(), path.stat().st_mode & 0o777) for path in tmp_path.rglob("*"))

    alice.texts().export(tmp_path / "notes.jsonl", progress=look)
    alice.export(tmp_path / "new" / "alice", progress=look)
    assert memdb_command("report", "--html", tmp_path / "report.html", "--url", shared_url).status == 0
    look()
    assert modes == {(False, 0o600), (True, 0o700)}


@pytest.mark.parametrize("name", ["file/below", "x" * 300, "a\0b", "loop/below"], ids=["file", "long", "NUL", "loop"])
def test_a_path_that_cannot_be_used_is_named_by_every_verb(alice, tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    for verb in (alice.texts().export, alice.texts().restore, alice.export, alice.restore):
        with pytest.raises(memdb.FileError, match=re.escape(str(tmp_path / name))):
            verb(tmp_path / name)


def test_a_missing_file_and_a_folder_in_place_of_one_are_named(alice, tmp_path):
    for verb in (alice.texts().export, alice.texts().restore, alice.restore):
        with pytest.raises(memdb.FileError, match=r"missing/a: No such file"):
            verb(tmp_path / "missing" / "a")
    for verb in (alice.texts().export, alice.texts().restore):
        with pytest.raises(memdb.FileError, match=f"{tmp_path}: Is a directory"):
            verb(tmp_path)


def test_an_open_file_that_fails_is_named(alice, tmp_path):
    (path := tmp_path / "notes.jsonl").touch()
    with path.open() as file, pytest.raises(memdb.FileError, match=r"notes.jsonl: not writable"):
        alice.texts().export(file)
    with pytest.raises(memdb.FileError, match="closed file"):
        alice.texts().restore(file)


def test_a_pipe_whose_reader_has_gone_is_named(alice):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb", buffering=0) as pipe, pytest.raises(BrokenPipeError) as caught:
        alice.texts().export(pipe)
    assert isinstance(caught.value, memdb.FileError)


def test_a_missing_temporary_folder_is_named(alice, tmp_path, monkeypatch):
    alice.texts().export(file := io.StringIO())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(memdb.FileError, match="gone: No such file"):
        alice.texts().restore(io.StringIO(file.getvalue()))


def test_an_error_of_the_callers_progress_function_stays_its_own(alice, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"progress.log"):
        alice.texts().export(tmp_path / "a", progress=lambda *_: Path(tmp_path, "progress.log").read_text())
    assert list(tmp_path.iterdir()) == []
