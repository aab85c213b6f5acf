import csv
import io
import json
from datetime import timedelta

import pytest

import memdb

AWKWARD = ["=1+1", "'=quoted", " -x", "@a", "it's", "", "  padded \n", 'a,"b"\r\nc\rd', "007", "\x1b[31m", "é😀"]


def listed(run, *arguments):
    ran = run("list", "texts/notes", "--format", "jsonl", *arguments)
    return [json.loads(line)["key"] for line in ran.out.splitlines()], ran.err


def test_a_table_shows_each_record_on_a_line(run, notes):
    notes.add([memdb.Text(key="long", text="[red]\x1b\n" + "word " * 99, created_at="2026-01-31T10:30+01:00")])
    header, _, *rows = run("list", "texts/notes").out.splitlines()
    assert header.split() == ["key", "text", "metadata", "created", "(UTC)"]
    assert [row.split()[0] for row in rows] == ["disk", "dog", "join", "long"]
    assert '{"year": 2025}' in rows[0]
    assert rows[3].split()[1] == "[red]\\x1b"
    assert rows[3].endswith("2026-01-31 09:30")


def test_filter_order_and_limit(run, notes):
    assert listed(run, "--where", '{"metadata.year": {"$gt": 2024}}') == (["disk", "dog"], "")
    assert listed(run, "--order-by", "-created_at", "--limit", 3) == (["dog", "disk", "join"], "")
    assert listed(run, "--where", '{"key": "none"}') == ([], "No records.\n")
    assert "There is no collection texts/other" in run("list", "texts/other").err


def test_a_listing_goes_on_where_the_last_ended(run, notes):
    notes.add(memdb.Text(key=f"n{n:02}", text="") for n in range(60))
    first, more = listed(run, "--limit", 30)
    rest, end = listed(run, "--after", more.split()[-1])
    assert (len(first), first + rest, end) == (30, [text.key for text in notes.scan()], "")
    assert run("list", "texts/notes", "--after", "damaged").status == 1


def test_no_cell_of_csv_is_a_formula(run, db):
    db.texts(embedder=None).add(memdb.Text(key=text, text=text) for text in ("=1+1", "+1", "-1", "@a", "\t=1", "a=1"))
    rows = csv.DictReader(io.StringIO(run("list", "texts", "--format", "csv").out))
    assert [row["text"] for row in rows] == ["'\t=1", "'+1", "'-1", "'=1+1", "'@a", "a=1"]


def test_what_is_listed_loads_again(run, db):
    long_table = "a\tb\tc\n" * 30_000
    metric = memdb.Metric(time_cost=2.5, score=memdb.Score(val=-1))
    originals = {
        "texts": [memdb.Text(key=text, text=text, metadata={text: [text, 1]}) for text in AWKWARD],
        "experiences": [memdb.Experience(req="q", resp="", metric=metric), memdb.Experience(req="", resp="-1")],
        "skills": [memdb.Skill(name="s", desc=long_table, parameters={"type": "object"})],
        "search_space": [memdb.Node(key="a", example="7", value=-0.5), memdb.Node(key="b", example=7, status="")],
        "messages": [memdb.Message(text="hi", payload={"a": [1]}), memdb.Message(text="", speaker="Ann")],
        "knowledge": [memdb.Passage(key="p", text="t", source="1", page=2)],
    }
    for kind, records in originals.items():
        original = db.collection(kind, embedder=None)
        original.add(records)
        for form in ("csv", "jsonl"):
            ran = run("add", f"{kind}/{form}", "--embedder", "none", stdin=run("list", kind, "--format", form).out)
            assert ran.status == 0, ran.err
            copies = db.collection(f"{kind}/{form}").scan()
            assert [copy.model_dump() for copy in copies] == [record.model_dump() for record in original.scan()]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_listing_keeps_an_expiry(run, db, notes, form):
    notes.add([memdb.Text(key="brief", text="")], ttl=timedelta(days=1))
    run("add", "texts/copy", "--embedder", "none", stdin=run("list", "texts/notes", "--format", form).out)
    assert list(db.texts("copy").scan()) == list(notes.scan())
    assert db.texts("copy").get("brief").expires_at == notes.get("brief").expires_at is not None


def test_get_prints_several_records_and_names_the_missing(run, notes):
    ran = run("get", "texts/notes", "join", "nothing", "dog")
    assert [line.strip() for line in ran.out.splitlines() if '"key"' in line] == ['"key": "join",', '"key": "dog",']
    assert (ran.status, ran.err) == (1, "Error: texts/notes has no record with the key 'nothing'.\n")
