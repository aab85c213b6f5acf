from datetime import UTC, datetime, timedelta

import memdb


def test_fields_are_set_and_incremented(run, notes):
    assignments = [
        "metadata.team=db",
        "metadata.n=3",
        'metadata.id="3"',
        'metadata["a=b.c"]=x=y',
        '{"metadata.on": true}',
    ]
    options = [part for assignment in assignments for part in ("--set", assignment)]
    ran = run("update", "texts/notes", "join", "nothing", *options, "--increment", "metadata.year=-4")
    assert (ran.status, ran.out) == (0, "Updated 1 record in texts/notes.\n")
    assert notes.get("join").metadata == {"year": 2020, "team": "db", "n": 3, "id": "3", "a=b.c": "x=y", "on": True}


def test_a_filter_chooses_the_records_and_a_text_field_stays_text(run, db):
    pool = db.experiences(embedder=None)
    pool.add([memdb.Experience(req="a", resp=""), memdb.Experience(req="b", resp="")])
    options = ["--set", "tag=2024", "--set", "score=9", "--set", "created_at=2026-01-31", "--timezone", "+01:00"]
    assert run("update", "experiences", "--where", '{"req": "a"}', *options).status == 0
    [changed] = pool.scan({"tag": "2024", "score": 9})
    assert (changed.req, changed.created_at) == ("a", datetime(2026, 1, 30, 23, tzinfo=UTC))


def test_a_bad_update_is_explained_and_changes_nothing(run, notes):
    before = list(notes.scan())
    for arguments, status, message in [
        (["--set", "metadata.a=1"], 2, "Give keys"),
        (["join"], 2, "Give --set"),
        (["join", "--set", "metadata.a"], 2, "is not FIELD=VALUE"),
        (["join", "--set", "metadata.a=[1,"], 2, "Not valid JSON"),
        (["join", "--set", "metadata.a=1", "--set", "metadata.a=2"], 2, "given twice"),
        (["join", "--set", "text=new"], 1, "add the record again"),
        (["join", "--increment", "metadata.year=one"], 1, "must be a number"),
    ]:
        ran = run("update", "texts/notes", *arguments)
        assert (ran.status, message in ran.err) == (status, True), ran.err
    assert list(notes.scan()) == before


def test_expire_sets_a_time_to_live(run, notes):
    assert [run("expire", "texts/notes", *part).status for part in (["join"], ["--ttl", "2d"])] == [2, 2]
    assert run("expire", "texts/notes", "join", "--ttl", "2d").out == "Set the expiry of 1 record in texts/notes.\n"
    [text] = notes.scan({"expires_at": {"$exists": True}})
    assert (text.key, round((text.expires_at - datetime.now(UTC)) / timedelta(days=1))) == ("join", 2)


def test_a_space_before_the_equals_sign_is_refused(run):
    assert "has a space beside" in run("update", "texts", "a", "--set", "metadata.team = db").err
