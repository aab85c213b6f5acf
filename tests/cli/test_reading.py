import memdb


def test_get_prints_the_record(run, notes):
    assert memdb.Text(**run("get", "texts/notes", "dog").json) == notes.get("dog")


def test_get_fails_on_an_unknown_key_or_collection(run, notes):
    ran = run("get", "texts/notes", "cat")
    assert (ran.status, ran.out, ran.err) == (1, "", "Error: texts/notes has no record with the key 'cat'.\n")
    assert run("get", "texts/note", "dog").err.startswith("Error: There is no collection texts/note.")


def test_count_prints_a_bare_number(run, notes):
    assert run("count", "texts/notes").out == "3\n"
    assert run("count", "texts/notes", "--where", '{"metadata.year": 2025}').out == "1\n"
    ran = run("count", "texts/Notes")
    assert (ran.status, ran.out, "There is no collection texts/Notes" in ran.err) == (0, "0\n", True)


def test_ls_lists_each_collection(run, notes, db):
    db.skills("a/b").add([memdb.Skill(name="n", desc="d")])
    assert [line.split() for line in run("ls").out.splitlines()[2:]] == [
        ["skills/a/b", "1", "english", "words", "32"],
        ["texts/notes", "3", "english", "none"],
    ]
    assert [memdb.CollectionInfo(**info) for info in run("ls", "--json").json] == db.collections()
    assert run("count", "skills/a/b").out == "1\n"


def test_optimize_tidies_one_collection_or_all(run, notes, sql):
    sql("insert into memdb.counts select collection_id, 0, 0, lexeme from memdb.counts")
    before = sql("select count(*) from memdb.counts")
    assert run("optimize", "texts/notes").out == run("optimize").out == "Optimized texts/notes.\n"
    assert sql("select count(*) from memdb.counts") < before
    assert run("optimize", "texts/note").status == 1


def test_a_bare_optimize_passes_over_a_kind_of_a_newer_release(run, notes, sql):
    sql("insert into memdb.collections values (default, 'dreams', 'default', 'english', 2, now(), '{}')")
    ran = run("optimize")
    assert (ran.status, ran.out) == (0, "Optimized texts/notes.\n")
    assert "Passed over dreams/default" in ran.err
