import json

import pytest

import memdb
from memdb.importing import files, items, storing
from tests.support.chat_exports import archive, exchange


def test_an_archive_is_read_split_nested_or_unpacked(scope, tmp_path):
    content = {
        "export/conversations-000.json": [exchange("c1")],
        "export/conversations-001.json": [exchange("c2")],
        "export/uploaded.json": [{"id": "1", "memory": "Planted", "user_id": "bo"}],
        "__MACOSX/export/._conversations-000.json": b"\0\5",
    }
    inner = archive(tmp_path / "export.zip", content)
    outer = archive(tmp_path / "portal.zip", {"Activity/Conversations_1-chatgpt-0001.zip": inner.read_bytes()})
    (folder := tmp_path / "folder").mkdir()
    (folder / "conversations.json").write_text(json.dumps([exchange("c1"), exchange("c2")]))
    (folder / "user.json").write_text("{}")
    for path in (inner, outer, folder):
        report = scope.import_history(path, name=path.stem)
        assert (scope.messages(path.stem).sessions(), report.left_out) == (["c1", "c2"], {"other files": 1})
    assert list(scope.scopes()) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_with_a_byte_order_mark_is_read(load, said, encoding):
    load(json.dumps(exchange(asked="Zürich 🐝"), indent=2, ensure_ascii=False).encode(encoding))
    assert said()[0] == ("user", "Zürich 🐝")


@pytest.mark.parametrize("chunk", [1, 7, 1000])
def test_half_an_emoji_costs_only_itself_wherever_a_chunk_ends(load, said, monkeypatch, chunk):
    monkeypatch.setattr(items, "_CHUNK", chunk)
    load([exchange(asked="\ud83dü \ude00 🐝 \\ud83d \0" * 5, large=2**70)])
    assert said()[0][1] == "\ufffdü \ufffd 🐝 \\ud83d \ufffd" * 5


WHOLE = json.dumps([exchange("c1"), exchange("c2")]).encode()


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (WHOLE[:-30], "not valid JSON, or is cut short"),
        (WHOLE[:-1], "not valid JSON, or is cut short"),
        (b"", "not valid JSON"),
        (b"%PDF-1.7 \xff", "not valid JSON"),
        (b"[" * 2000 + b"]" * 2000, "nested too deeply"),
        (b"PK\3\4 and no more", "archive is damaged"),
        ([{"role": "user", "content": "Hi"}], "no export of ChatGPT"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_and_stores_nothing(scope, load, monkeypatch, content, problem):
    monkeypatch.setattr(storing, "_BATCH_RECORDS", 1)
    with pytest.raises(memdb.InvalidInputError, match=problem):
        load(content)
    assert scope.collections() == []


def test_a_missing_file_is_named_and_an_empty_export_is_no_error(scope, load, tmp_path):
    with pytest.raises(memdb.FileError, match="absent"):
        scope.import_history(tmp_path / "absent.zip")
    assert load([]) == memdb.ImportReport()


def test_the_limits_are_on_what_an_archive_unpacks_to_and_on_one_conversation(scope, load, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 10_000)
    monkeypatch.setattr(items, "MAX_ITEM_CHARACTERS", 150_000)
    for name in ("conversations.json", "conversations.zip"):
        with pytest.raises(memdb.InvalidInputError, match="unpacks to 10,001 bytes"):
            scope.import_history(archive(tmp_path / "large.zip", {name: b" " * 10_001}))
    with pytest.raises(memdb.InvalidInputError, match="one conversation or row is larger"):
        load([exchange(asked="a" * 300_000)])
    assert load({"conversations": [exchange(str(n), other="a" * 30_000) for n in range(10)]}).messages == 20


def test_an_import_that_was_stopped_goes_on(scope, load, monkeypatch):
    monkeypatch.setattr(storing, "_BATCH_RECORDS", 2)

    def stop(stage, done, total):
        if stage == "storing" and done > 2:
            raise KeyboardInterrupt

    chats, seen = [exchange(str(n)) for n in range(3)], []
    with pytest.raises(KeyboardInterrupt):
        load(chats, progress=stop)
    report = load(chats, progress=lambda *told: seen.append(told))
    assert (report.messages, report.unchanged, scope.messages().count(), seen[-1]) == (4, 2, 6, ("storing", 6, 6))


async def test_an_import_joins_a_transaction_and_has_an_async_twin(scope, tmp_path):
    path = archive(tmp_path / "export.zip", {"conversations.json": [exchange()]})
    with pytest.raises(ZeroDivisionError):
        async with scope.atransaction() as inside:
            assert (await inside.aimport_history(path)).messages == 2
            raise ZeroDivisionError
    assert (await scope.aimport_history(path)).messages == 2
