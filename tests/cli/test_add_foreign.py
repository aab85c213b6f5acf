"""`memdb add` on files that other programs wrote, and on a text from its arguments."""

from datetime import UTC, datetime, timedelta

from memdb import Text
from tests.support.commands import json_lines

ADD = ("add", "texts", "--embedder", "none")
NAMED = ("--key-field", "id", "--text-field", "body")
TABLE = 'id,body,votes,zip\n17,"café, au\nlait",3,01234\n18,42,,75001\n'
RECORDS = [
    Text(key="17", text="café, au\nlait", metadata={"votes": 3, "zip": "01234"}),
    Text(key="18", text="42", metadata={"zip": "75001"}),
]


def test_each_way_of_saving_a_table_gives_the_same_records(run, db, tmp_path):
    semicolons = 'id; body ;votes;zip\n17;"café, au\nlait";3;01234\n;;;\n18;42;;75001'
    forms = {
        "clean.csv": TABLE.encode(),
        "excel.CSV": TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        "titled.csv": f"\nTickets;;;\n\n{semicolons}".encode(),
        "unicode.txt": semicolons.replace(";", "\t").replace("id\t", "ID\t").encode("utf-16"),
        "windows.csv": TABLE.encode("cp1252"),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
        encoding = ["--encoding", "cp1252"] * (name == "windows.csv")
        ran = run("add", f"texts/{name}", tmp_path / name, "--embedder", "none", *NAMED, *encoding)
        assert list(db.texts(name).scan()) == RECORDS, ran.err
        assert ("above the header: Tickets" in ran.err) == (name == "titled.csv")


def test_a_header_names_fields_in_any_case_and_a_column_can_stay_text(run, db):
    run(*ADD, "--string-field", "Version", stdin="Key,TEXT,Version,Price\na,x,1.10,1.10\n")
    assert list(db.texts().scan()) == [Text(key="a", text="x", metadata={"Version": "1.10", "Price": 1.1})]


def test_numbers_that_may_have_been_meant_otherwise_are_named(run, db):
    ran = run(*ADD, stdin="key;text;price;size;rate;city\na;x;1,5;1.234;1.234;Lyon\nb;x;2;5;0.5;Nice\n")
    assert db.texts().get("a").metadata == {"price": "1,5", "size": 1.234, "rate": 1.234, "city": "Lyon"}
    assert [name in ran.err for name in ("price", "size", "rate", "city")] == [True, True, False, False]


def test_a_column_whose_spellings_would_be_lost_as_numbers_stays_text(run, db):
    table = "key,text,version,release,level,price\na,x,1.10,1.10,1,9.50\nb,x,1.1,1.9,1.0,3.25\nc,x,2,2,2,10\n"
    ran = run(*ADD, stdin=table)
    assert db.texts().get("a").metadata == {"version": "1.10", "release": "1.10", "level": "1", "price": 9.5}
    assert [f"column {name} " in ran.err for name in ("version", "release", "level", "price")] == [True] * 3 + [False]


def test_another_programs_expires_at_deletes_nothing(run, db):
    run(*ADD, stdin=json_lines({"key": "a", "text": "A coupon", "expires_at": "2001-01-01"}))
    assert list(db.texts().scan()) == [Text(key="a", text="A coupon", metadata={"expires_at": "2001-01-01"})]


def test_a_bad_table_is_named_by_line_and_nothing_is_written(run, db):
    for content, options, problem in [
        (TABLE, (), "line 1: text: is missing"),
        ("just some words\n", (), "give --text-field"),
        (TABLE, ("--text-field", "words"), "words: is missing, and --text-field names it. This row has id, body"),
        (TABLE + ",x,1,1\n", NAMED, "line 5: id: is empty"),
        (TABLE + "19,x,1,1\n20,x,y,1,1\n", NAMED, "line 6: The row has 5 cells"),
        ('key,text\na,b\nc,"open\n', (), "a quote on line 3 is never closed"),
        ("key,text\na,b\nc,d\ncut\n", (), "line 4: text: is missing"),
        ("key,text,Created At\na,b,46053\n", (), "created_at: 46053 is ambiguous"),
        ("key,text,n,n\na,b,1,2\n", (), "'n' twice"),
        ("key,text,metadata\na,b,c\n", (), "line 2: metadata: Not valid JSON"),
        (TABLE.encode("cp1252"), NAMED, "--encoding"),
    ]:
        ran = run(*ADD, *options, stdin=content)
        assert (ran.status, problem in ran.err) == (1, True), ran.err
    assert db.collections() == []


def test_json_fields_are_renamed_and_none_is_lost(run, db):
    run(*ADD, *NAMED, stdin=json_lines({"id": 17, "body": "b", "text": "t", "n": 1}))
    run(*ADD, stdin=json_lines({"key": 18, "text": "t"}))
    assert list(db.texts().scan()) == [
        Text(key="17", text="b", metadata={"text": "t", "n": 1}),
        Text(key="18", text="t"),
    ]


def test_experiences_with_another_programs_ids_are_added_once(run, db):
    row = json_lines({"id": 17, "body": "q", "resp": "a", "timestamp": "2026-01-31T10:30:00+01:00"})
    for _ in range(2):
        run("add", "experiences", "--embedder", "none", *NAMED, stdin=row)
    [stored] = db.experiences().scan()
    assert (stored.metadata, stored.created_at) == ({"id": 17}, datetime(2026, 1, 31, 9, 30, tzinfo=UTC))


def test_a_time_needs_a_zone_and_one_meaning(run, db):
    def add(time, *options):
        return run(*ADD, *options, stdin=f"key,text,created_at\na,b,{time}\n")

    paris = ("--timezone", "Europe/Paris")
    for time in ("2026-07-01 02:00", "2026/7/1 02:00:00", "2026-07-01 00:00 UTC", "2026-07-01t00:00z", "1782864000"):
        assert add(time, *paris).status == 0, time
        assert db.texts().get("a").created_at == datetime(2026, 7, 1, tzinfo=UTC)
    assert "has no time zone. Name it with --timezone" in add("2026-07-01").err
    assert "the day or the month may come first" in add("01/07/2026", *paris).err
    for time in ("2026-10-25 02:30", "2026-03-29 02:30"):
        assert "repeat or skip" in add(time, *paris).err
    assert add("2026-07-01", "--timezone", "Mars/Base").status == 2


def test_one_text_from_the_arguments(run, db):
    ran = run(*ADD, "--text", "-one text", "--metadata", '{"n": 1}', "--ttl", "12h")
    [stored] = db.texts().scan()
    assert (stored.text, stored.metadata) == ("-one text", {"n": 1})
    assert ran.out == f"Added 1 record to texts/default, with the key {stored.key}\n"
    assert round((stored.expires_at - stored.created_at) / timedelta(hours=1)) == 12
    assert "taken" in run(*ADD, "--text", "new", "--key", stored.key, "--on-conflict", "skip").out
    run("add", "knowledge", "--embedder", "none", "--text", "words", "--key", "note.md")
    assert db.knowledge().sources() == ["note.md"]


def test_options_that_would_be_ignored_are_refused(run, db, tmp_path):
    for arguments in [
        (*ADD, "file.csv", "--text", "x"),
        (*ADD, "--key", "a"),
        (*ADD, "--text", "x", "--key-field", "id"),
        (*ADD, "--text", "x", "--ttl", "12"),
        (*ADD, "--encoding", "klingon"),
        ("add", "knowledge", "--text", "x"),
        ("add", "knowledge", tmp_path / "table.csv", "--key-field", "id"),
    ]:
        assert run(*arguments).status == 2, arguments
    assert db.collections() == []


def test_a_signed_exponent_is_a_number_and_a_part_number_is_not(run, db):
    run(*ADD, stdin="key,text,p,part\na,x,1e-05,2E10\nb,x,1.25E+01,3E11\n")
    assert [record.metadata for record in db.texts().scan()] == [
        {"p": 1e-5, "part": "2E10"},
        {"p": 12.5, "part": "3E11"},
    ]


def test_a_whole_float_is_a_key_while_it_has_all_its_digits(run, db):
    run(*ADD, stdin='{"key": 17.0, "text": "x"}')
    assert "key: " in run(*ADD, stdin='{"key": 1e20, "text": "x"}').err
    assert [text.key for text in db.texts().scan()] == ["17"]


def test_rows_without_text_are_counted(run):
    assert "no text to search: 1 of 2" in run(*ADD, *NAMED, stdin="id,body,sum\n1,x,2\nTotal,,2\n").err


def test_an_hour_may_have_one_digit_as_spreadsheets_write_it(run, db):
    run(*ADD, "--timezone", "Asia/Tokyo", stdin="key,text,created_at\na,x,2026/1/31 9:30\n")
    assert db.texts().get("a").created_at == datetime(2026, 1, 31, 0, 30, tzinfo=UTC)


def test_a_date_without_dashes_is_not_read_as_seconds(run, db):
    run(*ADD, "--timezone", "UTC", stdin='{"key": "a", "text": "x", "created_at": "20260131"}')
    assert db.texts().get("a").created_at == datetime(2026, 1, 31, tzinfo=UTC)
