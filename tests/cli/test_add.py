import json

import pytest

import memdb
from tests.support.commands import json_lines

ADD = ("add", "texts", "--embedder", "none")
GOOD = '{"key": "a", "text": "café"}'
OTHER = '{"key": "b", "text": "two"}'


def test_unknown_fields_go_into_metadata(run, db, tmp_path):
    file = tmp_path / "rows.jsonl"
    file.write_text(json_lines({"req": "q", "resp": "a", "tag": None, "split": "train", "metadata": {"n": 1}}))
    ran = run("add", "experiences/math", file, "--embedder", "none", "--language", "simple")
    assert (ran.status, ran.out, ran.err) == (0, "Added 1 record to experiences/math.\n", "writing 1/1\n")
    [stored] = db.experiences("math").scan()
    assert (stored.req, stored.resp, stored.tag, stored.metadata) == ("q", "a", "", {"n": 1, "split": "train"})
    assert [(info.language, info.embedder) for info in db.collections()] == [("simple", None)]


def test_each_way_of_saving_the_rows_gives_the_same_records(run, db):
    lines = f"{GOOD}\n{OTHER}\n"
    forms = {
        "lines": lines.encode(),
        "windows": f"\r\n{GOOD}\r\n  \r\n{OTHER}".encode("utf-8-sig"),
        "powershell": lines.encode("utf-16"),
        "joined": f"\ufeff{GOOD}\n\ufeff{OTHER}\n".encode(),
        "array": f"[{GOOD},{OTHER}]".encode(),
        "indented": f"\n [\n{GOOD}\n,\n{OTHER}\n]\n\n".encode(),
        "jq": "\n".join(json.dumps(json.loads(row), indent=2) for row in (GOOD, OTHER)).encode(),
    }
    for name, content in forms.items():
        assert run("add", f"texts/{name}", "-", "--embedder", "none", stdin=content).status == 0, name
        assert list(db.texts(name).scan()) == [memdb.Text(key="a", text="café"), memdb.Text(key="b", text="two")]


BAD_ROWS = [
    ('{"key": "b"}', "text: is missing. Each row needs text; this one has key."),
    ('{"key": 7.5, "text": "x"}', "key: Input should be a valid string."),
    ('{"key": "b", "text": "x", "cost": NaN}', "metadata.cost must be a finite number"),
    ('{"key": "b", "text": "x", "cost": 1e999}', "metadata.cost must be a finite number"),
    ('{"key": "b", "text": "x", "text": "y"}', "The key 'text' appears twice"),
    ('{"key": "b", "text": "x", "n": 1, "metadata": {"n": 2}}', "n: is both a field of the row and a key of its"),
    ('{"key": "b", "text": "x", "n": 1, "metadata": []}', "metadata: Input should be a valid dictionary."),
    ('{"key": "b", "text": "x", "created_at": "2026-01-31"}', "created_at: '2026-01-31' has no time zone."),
    (json.dumps({"key": "k" * 513, "text": "x"}), "key has 513 characters; the limit is 512."),
    ('{"key": "b", "text": "x", "n": ' + "[" * 100_000 + "}", "The JSON is nested deeper than the limit of 64"),
    ('{"key": "b", "text": "x", "n": ' + "9" * 5000 + "}", "The JSON holds a number with too many digits."),
    ('{"key": "b", text: "x"}', "Not valid JSON at column 14"),
    ('"b"', "A row must be a JSON object"),
]


@pytest.mark.parametrize("layout", ["{good}\n\n{bad}\n{good}\n", "[\n{good},\n{bad},\n{good}\n]"])
def test_a_bad_row_is_named_by_line_and_field_and_nothing_is_written(run, db, layout):
    for bad, problem in BAD_ROWS:
        ran = run(*ADD, stdin=layout.format(good=GOOD, bad=bad))
        assert ran.err.startswith(f"Error: standard input, line 3: {problem}")
        assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1)
    assert db.collections() == []


def test_a_broken_file_is_named_by_line(run, db):
    for content, problem in [
        (f"[\n{GOOD},\n{OTHER}\n", "line 3: Not valid JSON: a comma or the array's closing ] is missing."),
        (f"[\n{GOOD}\n{OTHER}]", "line 3: Not valid JSON: a comma"),
        (f"[\n{GOOD},\n]", "line 3: Not valid JSON: remove the comma after the last row."),
        (f"[{GOOD}]\n[{OTHER}]", "line 2: There is more after the array's closing ]."),
        ('\n[{\n"key": "a",\n"text" "x"}]', "line 4: Not valid JSON at column 8"),
        (f"{OTHER}\n{GOOD}\n".encode("cp1252"), "line 2: The text is not UTF-8."),
    ]:
        ran = run(*ADD, stdin=content)
        assert (ran.status, problem in ran.err) == (1, True), ran.err
    assert db.collections() == []


def test_a_bad_row_after_many_batches_leaves_the_collection_as_it_was(run, notes):
    rows = json_lines(*({"key": str(n), "text": "x"} for n in range(2500)), {"key": "last"})
    assert "line 2501: text: is missing" in run("add", "texts/notes", stdin=rows).err
    assert notes.count() == 3


def test_a_failure_that_is_no_rows_fault_names_no_line(run):
    ran = run(*ADD, "--language", "klingon", stdin=GOOD)
    assert (ran.status, "klingon" in ran.err, "line" in ran.err) == (1, True, False)


def test_no_rows_add_nothing(run, db):
    assert {run(*ADD, stdin=content).out for content in ("", "\n", "[ ]")} == {"Added 0 records to texts/default.\n"}
    assert db.collections() == []


def test_on_conflict_decides_which_row_stays(run, notes):
    rows = json_lines({"key": "dog", "text": "new"}, {"key": "cat", "text": "first"}, {"key": "cat", "text": "last"})
    assert run("add", "texts/notes", "--on-conflict", "skip", stdin=rows).out.startswith("Added 1 record to")
    assert [notes.get(key).text for key in ("dog", "cat")] == ["a puppy barks at night", "first"]
    assert "Added 2 records to texts/notes. 1 of 3 gave way" in run("add", "texts/notes", stdin=rows).out
    assert [notes.get(key).text for key in ("dog", "cat")] == ["new", "last"]


def test_what_get_prints_can_be_added_again(run, db):
    metric = memdb.Metric(time_cost=2.5, score=memdb.Score(val=9))
    original = memdb.Experience(req="q", resp="a", metric=metric, metadata={"é": [1, None]})
    db.experiences("one").add([original])
    run("add", "experiences/two", "--embedder", "none", stdin=run("get", "experiences/one", original.uuid).out)
    assert list(db.experiences("two").scan()) == [original]


def test_a_file_that_cannot_be_read_is_named(run, tmp_path):
    assert run(*ADD, tmp_path / "gone").err == f"Error: {tmp_path}/gone: No such file or directory.\n"
    assert run(*ADD, tmp_path).err == f"Error: {tmp_path}: Is a directory.\n"


def test_it_does_not_wait_on_a_terminal_unasked(run):
    ran = run(*ADD, terminal=True)
    assert (ran.status, "Give a FILE" in ran.err) == (2, True)
