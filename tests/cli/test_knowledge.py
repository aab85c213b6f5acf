from pathlib import Path

import pytest

from tests.documents.builders import SCAN, write_pdf
from tests.support.commands import json_lines
from tests.support.mock_openai import MockOpenAI

ADD = ["add", "knowledge/hr", "docs", "--root", "docs", "--embedder", "none"]


@pytest.fixture(autouse=True)
def _docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("docs").mkdir()
    write_pdf("docs/leave.pdf", [SCAN, "Parental leave lasts 16 weeks.", SCAN])
    Path("docs/pay.txt").write_bytes("平台".encode("gb18030"))


def test_add_names_what_it_did_and_fails_if_any_file_does(run, db, monkeypatch):
    write_pdf("docs/locked.pdf", ["Salaries."], password="sesame")
    first = run(*ADD, "--encoding", "gb18030", "--metadata", '{"team": "hr"}')
    assert (first.status, first.out) == (
        1,
        "added   leave.pdf\nadded   pay.txt\nknowledge/hr: 3 documents: 2 added, 0 updated, 0 unchanged, 1 failed.\n",
    )
    assert "Warning: leave.pdf: pages 1, 3 gave no text." in first.err
    assert "Failed: locked.pdf: The PDF is locked. Give its password with --password.\n" in first.err
    assert [(p.text, p.metadata) for p in db.knowledge("hr").scan({"source": "pay.txt"})] == [("平台", {"team": "hr"})]
    wrong = run(*ADD, "--password", "hunter2")
    assert (wrong.status, "hunter2" in wrong.out + wrong.err) == (1, False)
    Path("docs/pay.txt").unlink()
    monkeypatch.setenv("MEMDB_PDF_PASSWORD", "sesame")
    last = run(*ADD, "--prune")
    assert (last.status, last.out.splitlines()[:2]) == (0, ["added   locked.pdf", "removed pay.txt"])


def test_add_names_what_it_guessed_skipped_or_left_unread(run):
    Path("docs/prices.csv").write_text("item;price\ntea;\ufffd\n", "utf-8")
    Path("docs/pay.txt").write_bytes("员工每年享有十天年假。".encode("gb18030"))
    Path("docs/logo.png").touch()
    done = run(*ADD)
    assert (done.status, done.out.endswith("0 failed. Skipped 1 file of another type.\n")) == (0, True)
    assert "Warning: pay.txt: its encoding was guessed as gb18030." in done.err
    assert "Not read in prices.csv: damaged characters: 1\nSkipped: logo.png\n" in done.err


def test_rows_stay_rows_and_options_are_not_mixed(run):
    Path("rows.JSONL").write_text(json_lines({"key": "a", "text": "By hand.", "source": "manual"}))
    assert run("add", "knowledge/hr", "rows.JSONL", "--embedder", "none").out == "Added 1 record to knowledge/hr.\n"
    assert "--prune is for documents" in run("add", "knowledge/hr", "rows.JSONL", "--prune").err
    assert "--on-conflict is for rows" in run(*ADD, "--on-conflict", "skip").err
    assert run("sources", "knowledge/hr").out == "manual\n"


def test_an_export_restores_documents_as_unchanged(run):
    run(*ADD)
    assert run("add", "knowledge/copy", stdin=run("export", "knowledge/hr", "-").out).status == 0
    assert "2 unchanged" in run("add", "knowledge/copy", *ADD[2:]).out


def test_ask_cites_and_sources_lists_and_removes(run, monkeypatch):
    run(*ADD)
    assert run("ask", "knowledge/hr", "leave?").out.endswith("[1] leave.pdf, page 2\nParental leave lasts 16 weeks.\n")
    with MockOpenAI() as server:
        server.configure(monkeypatch, llm_model="mock")
        server.chat = lambda prompt: "16 weeks [1]."
        assert run("ask", "knowledge/hr", "leave?").out == "16 weeks [1].\n\n[1] leave.pdf, page 2\n"
        assert run("ask", "knowledge/hr", "leave?", "--json").json["sources"][0]["item"]["page"] == 2
        server.chat = lambda prompt: "16 weeks [4]."
        assert "cites no passage" in run("ask", "knowledge/hr", "leave?").err
    assert "There is no collection knowledge/typo" in run("ask", "knowledge/typo", "leave?").err
    assert run("sources", "knowledge/hr", "--remove", "pay.txt", "--remove", "typo").status == 1
    assert run("sources", "knowledge/hr", "--remove", "pay.txt").out == "Removed pay.txt (1 passage).\n"
    assert run("sources", "knowledge/hr", "--json").json == ["leave.pdf"]
