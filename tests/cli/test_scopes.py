from datetime import UTC, datetime

import pytest

import memdb
from tests.support.commands import json_lines


def test_commands_keep_to_their_scope_and_can_write_any_name(run, db, tmp_path):
    paths = ["a", "a/b", "a\\/b", "a%", "a\\\\"]
    for path in paths:
        row = json_lines({"key": "k", "text": f"word of {path}", "updated_at": "Monday"})
        assert run("add", "texts", "--embedder", "none", "--scope", path, stdin=row).status == 0
    assert list(db.scopes()) == [("a",), ("a", "b"), ("a%",), ("a/b",), ("a\\",)]
    assert sorted(run("scopes").out.splitlines()) == sorted(paths)
    assert (run("ls", "--json").json, run("count", "texts").out) == ([], "0\n")
    [hit] = run("search", "texts", "word", "--scope", "a\\/b", "--json").json
    assert (hit["item"]["text"], hit["item"]["metadata"]) == ("word of a\\/b", {"updated_at": "Monday"})
    assert run("optimize", "--scope", "a", "--all-scopes").out == (
        "Optimized texts/default in scope a.\nOptimized texts/default in scope a/b.\n"
    )

    assert run("export", "--scope", "a", tmp_path / "a").status == 0
    assert "--yes" in run("erase", "--scope", "a").err
    assert run("erase", "--scope", "a", "--yes").out == "Erased scope a, with 2 records.\n"
    assert run("restore", tmp_path / "a", "--scope", "z").out == "Restored 2 records in scope z.\n"
    assert run("scopes", "--scope", "z", "--json").json == [["z", "b"]]


@pytest.mark.parametrize(
    "options", [[], *(["--scope", path] for path in ("", "a/", "/a", "a//b", "a\\b")), ["--scope=a", "--scope=b"]]
)
def test_a_scope_that_is_missing_or_misspelt_erases_nothing(run, options):
    assert run("erase", "--yes", *options).status == 2


def test_a_slip_is_not_reported_as_done(run, db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db.scope("acme", "alice").texts(embedder=None).add("word")
    assert "no scope acme/alise" in run("erase", "--scope", "acme/alise", "--yes").err
    assert (run("export", "texts", "--scope", "acme").status, list(tmp_path.glob("texts"))) == (2, [])
    assert run("export", "./texts", "--scope", "acme").status == 0
    assert run("erase", "--scope", "acme", "--yes").out == "Erased scope acme, with 1 record.\n"


def test_upkeep_and_the_report_can_cover_all_scopes(run, db, sql):
    for scope, score in [(db, 2), (db.scope("a"), 4), (db.scope("a", "b"), 9)]:
        scope.experiences(embedder=None).add(memdb.Experience(req="r", resp="", metric={"score": {"val": score}}))
    db.scope("a").texts(embedder=None).add(memdb.Text(text="old", expires_at=datetime(2020, 1, 1, tzinfo=UTC)))
    reports = [[], ["--scope", "a"], ["--scope", "a", "--all-scopes"], ["--all-scopes"]]
    assert [run("report", "--json", *options).json["total"]["mean_score"] for options in reports] == [2, 4, 6.5, 5]
    assert run("sweep").out == "Deleted 1 expired record.\n"
    sql("delete from memdb.counts where collection_id in (select id from memdb.collections where scope = '{a,b}')")
    assert "memdb optimize experiences/default --scope a/b" in run("doctor").out
    assert (run("doctor", "--scope", "c").status, run("optimize", "--all-scopes").status, run("doctor").status) == (
        0,
        0,
        0,
    )
