import pytest


@pytest.mark.parametrize(
    ("command", "question", "left"),
    [
        (["delete", "texts/notes", "dog", "cat"], "Delete 1 record from texts/notes?", 2),
        (["clear", "texts/notes"], "Remove all of texts/notes, which holds 3 records?", 0),
        (["drop", "texts/notes"], "Drop texts/notes, which holds 3 records?", 0),
    ],
)
def test_nothing_is_removed_without_a_yes_from_a_terminal(run, notes, command, question, left):
    piped = run(*command, stdin="y\n")
    assert (piped.status, question in piped.err, "--yes" in piped.err) == (1, True, True)
    assert run(*command, stdin="\n", terminal=True).status == 1
    assert notes.count() == 3
    assert run(*command, stdin="y\n", terminal=True).status == 0
    assert notes.count() == left


def test_keys_and_filter_intersect(run, notes):
    ran = run("delete", "texts/notes", "dog", "join", "--where", '{"metadata.year": {"$gt": 2024}}', "--yes")
    assert ran.out == "Deleted 1 record from texts/notes.\n"
    assert [text.key for text in notes.scan()] == ["disk", "join"]


def test_delete_never_means_everything(run, notes):
    for rest in ([], ["--where", "{}"], ["--where", "null"], ["dog", "--where", "{}"]):
        assert run("delete", "texts/notes", "--yes", *rest).status == 2
    assert notes.count() == 3


def test_clear_keeps_the_collection_and_drop_does_not(run, notes, db):
    assert run("clear", "texts/notes", "--yes").out == "Removed 3 records from texts/notes.\n"
    assert [info.count for info in db.collections()] == [0]
    assert run("drop", "texts/notes", "--yes").out == "Dropped texts/notes.\n"
    assert db.collections() == []


def test_a_mistyped_name_is_not_reported_as_removed(run, notes):
    for command in ("clear", "drop"):
        ran = run(command, "texts/note", "--yes")
        assert (ran.out, ran.err) == ("", "There is no collection texts/note. There are: texts/notes.\n")
