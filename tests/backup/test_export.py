"""`memdb export`, and `memdb add` of what it wrote."""

import io
import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

import memdb
from memdb import Experience, Metric, Node, Passage, Score, Skill, Text, Trajectory
from memdb.backup import exporting
from memdb.engine.vectors import sets
from memdb.inference.embedders import DEFAULT_MODEL
from tests.support.commands import json_lines, memdb_command
from tests.support.databases import run_sql
from tests.support.embedders import WordEmbedder

LONG_AGO = datetime(1999, 12, 31, 23, 59, 59, 999999, tzinfo=UTC)
ODD = {"big": 10**30, "float": 1e23, "one": 1.0, "null": None, "_memdb": {"deep": [[], {}]}}
RECORDS = {
    "texts": [
        Text(key="", text="a line\u2028and\x85another\r\n数据库 😀", metadata=ODD, created_at=LONG_AGO),
        Text(key="blank", text=" "),
        *(Text(key=f"{99 - n}", text=f"line number {n}") for n in range(30)),
    ],
    "experiences": [
        Experience(req="a line", resp="r", timestamp=None),
        Experience(req="line up", resp="", metric=Metric(), timestamp=1.5, entry_type="Manual", tag="t"),
        Experience(req="free line", resp="r", metric=Metric(money_cost=0, score=Score(val=0)), exp_type="insight"),
        Experience(req="timed", resp="r", metric=Metric(time_cost=0.1), traj=Trajectory(plan="p"), metadata=ODD),
    ],
    "skills": [
        Skill(name="line", desc="", parameters={"z": 1, "a": {}}, entrypoint="m:f"),
        Skill(name="b", desc="line"),
    ],
    "search_space": [
        Node(key="a", content="line", example={"b": None}, value=0.1, visits=3, status="done"),
        Node(key="b"),
    ],
    "knowledge": [Passage(key="p", text="a line", source="s", page=2, heading="Title", metadata=ODD)],
    "messages": [
        memdb.Message(key="b", text="a line", speaker="Ann", session="s", metadata=ODD),
        memdb.Message(key="a", text="", role="tool", session="s", payload=ODD),
    ],
}


@pytest.fixture(scope="module")
def other_url(create_lasting_database, migrated):
    return create_lasting_database(migrated)


@pytest.fixture
def other(other_url, embedder):
    with memdb.connect(other_url, embedder=embedder) as database:
        yield database


@pytest.fixture
def file(tmp_path):
    """Named as a document would be, which must not matter to a knowledge base."""
    return tmp_path / "export.txt"


@pytest.fixture
def export(shared_url, own_name, file):
    return lambda kind="texts", to=file: memdb_command("export", f"{kind}/{own_name}", to, "--url", shared_url)


@pytest.fixture
def restore(other_url, own_name, file):
    """Adds the file to the collection of the same name in another database."""
    return lambda kind="texts", *options: memdb_command("add", f"{kind}/{own_name}", file, "--url", other_url, *options)


def info(db, name):
    return [found for found in db.collections() if found.name == name]


def lines_of(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def numbered(count):
    return [Text(key=f"k{n}", text=f"text number {n}") for n in range(count)]


@pytest.mark.parametrize("kind", RECORDS)
def test_every_kind_comes_back_whole(kind, shared_db, other, other_url, own_name, export, restore, file):
    original, copy = getattr(shared_db, kind)(own_name, language="simple"), getattr(other, kind)(own_name)
    original.add(RECORDS[kind])
    assert export(kind).status == 0
    assert len(lines_of(file)) == len(RECORDS[kind])
    ran = restore(kind)
    assert (ran.status, ran.out.split()[:2]) == (0, ["Added", str(len(RECORDS[kind]))])

    def whole(collection):
        return [repr(record) for record in collection.scan(order_by="created_at")]

    assert whole(copy) == whole(original)
    assert info(other, own_name) == info(shared_db, own_name)
    for mode in ("keyword", "vector", "hybrid"):
        assert copy.search("a line", 50, mode=mode) == original.search("a line", 50, mode=mode) != []
    assert memdb_command("export", f"{kind}/{own_name}", "-", "--url", other_url).out == file.read_text("utf-8")


def test_costs_that_were_never_recorded_stay_so(shared_db, other_url, own_name, export, restore):
    shared_db.experiences(own_name).add(RECORDS["experiences"])
    export("experiences")
    restore("experiences")
    query = "select req, time_cost, money_cost from memdb_report.experiences where collection = %s order by 1"
    assert run_sql(other_url, query, [own_name]) == [
        ("a line", None, None),
        ("free line", None, 0),
        ("line up", None, None),
        ("timed", 0.1, None),
    ]


def test_edges_come_back_and_a_claimed_node_is_open(shared_db, other, own_name, export, restore):
    space, copy = shared_db.search_space(own_name), other.search_space(own_name)
    space.add(Node(key=f"n{n}", status="done" if n else "open") for n in range(30))
    for parent, child in [(29, 0), (0, 1), (0, 28), (1, 15), (28, 15)]:
        space.link(f"n{parent}", f"n{child}")
    assert len(space.claim()) == 1
    export("search_space")
    assert restore("search_space").status == 0
    assert [node.key for node in copy.parents("n15")] == ["n1", "n28"]
    assert copy.to_mermaid().count("-->") == 5
    assert [claim.node.key for claim in copy.claim(5)] == ["n0"]


@pytest.mark.parametrize(("child", "message"), [("a", "ancestor"), ("nobody", "nobody")])
def test_a_bad_edge_restores_nothing(shared_db, other, own_name, export, restore, file, child, message):
    shared_db.search_space(own_name).add([Node(key="a"), Node(key="b")])
    shared_db.search_space(own_name).link("a", "b")
    export("search_space")
    first, last = lines_of(file)
    last["_memdb"]["children"] = [child]
    file.write_text(json_lines(first, last))
    ran = restore("search_space")
    assert (ran.status, message in ran.err, info(other, own_name)) == (1, True, [])


def test_a_later_ingest_finds_restored_documents_unchanged(
    shared_db, shared_url, other, other_url, own_name, export, restore, file, tmp_path, embedder
):
    folder = tmp_path / "docs"
    folder.mkdir()
    (folder / "long.md").write_text("".join(f"# Part {n}\n\nSentence number {n}.\n\n" for n in range(30)))
    (folder / "short.txt").write_text("Parental leave is long.")
    original, copy = shared_db.knowledge(own_name), other.knowledge(own_name)
    original.ingest(folder, root=folder, metadata={"team": "hr"})
    original.add_text("nothing", "")
    export("knowledge")
    assert len(lines_of(file)) == original.count() > 20
    assert restore("knowledge").status == 0
    query = "select * from memdb_report.documents where collection = %s order by source"
    assert run_sql(other_url, query, [own_name]) == run_sql(shared_url, query, [own_name])
    assert copy.sources() == ["long.md", "nothing", "short.txt"]
    embedder.embedded.clear()
    assert copy.ingest(folder, root=folder, metadata={"team": "hr"}).unchanged == ["long.md", "short.txt"]
    assert embedder.embedded == []


@pytest.mark.parametrize(("on_conflict", "kept"), [("replace", "Old."), ("skip", "New.")])
def test_two_versions_of_a_document_are_never_mixed(shared_db, other, own_name, export, restore, on_conflict, kept):
    shared_db.knowledge(own_name).add_text("a.md", "Old. " * (2 if kept == "Old." else 900))
    other.knowledge(own_name).add_text("a.md", "New. " * (2 if kept == "New." else 900))
    export("knowledge")
    assert restore("knowledge", "--on-conflict", on_conflict).status == 0
    assert [passage.text for passage in other.knowledge(own_name).scan()] == [f"{kept} {kept}"]


@pytest.mark.parametrize("vectors", [None, [[1, 2, 3], [3, 2, 1]]], ids=["keyword-only", "supplied"])
@pytest.mark.parametrize("emptied", [False, True], ids=["full", "empty"])
def test_a_collection_without_an_embedder_stays_so(shared_db, other, own_name, export, restore, vectors, emptied):
    original = shared_db.texts(own_name, embedder=None, language="german")
    original.add(numbered(2), vectors=vectors)
    if emptied:
        original.clear()
    export()
    assert restore().status == 0
    assert info(other, own_name) == info(shared_db, own_name) != []
    vector = vectors and vectors[1]
    assert other.texts(own_name, embedder=None).search("text", vector=vector) == original.search("text", vector=vector)


def test_vectors_come_from_an_indexed_table_and_get_one_again(
    texts, other, other_url, own_name, export, restore, thresholds
):
    thresholds(index_from_rows=20)
    texts.add(numbered(40))
    export()
    restore()
    assert run_sql(
        other_url, "select table_name is not null from memdb.scoped_catalog where name = %s", [own_name]
    ) == [(True,)]
    assert other.texts(own_name).search("number 7", mode="vector") == texts.search("number 7", mode="vector") != []


def test_options_choose_another_language_and_embedder(texts, other, own_name, export, restore):
    texts.add([Text(key="dog", text="a puppy barks"), Text(key="sql", text="a slow join")])
    export()
    assert restore("texts", "--language", "simple", "--embedder", DEFAULT_MODEL).status == 0
    assert [(found.language, found.embedder) for found in info(other, own_name)] == [("simple", DEFAULT_MODEL)]
    assert other.texts(own_name, embedder=DEFAULT_MODEL).search("canine", 1, mode="vector")[0].item.key == "dog"


def test_an_existing_collection_keeps_its_settings_and_its_other_records(texts, other, own_name, export, restore):
    texts.add(numbered(2))
    export()
    existing = other.texts(own_name, embedder=None, language="simple")
    existing.add([Text(key="k0", text="mine"), Text(key="own", text="mine too")])
    ran = restore("texts", "--on-conflict", "skip")
    assert "is keyword-only, so the export's vectors were left out" in ran.err
    assert [record.text for record in existing.scan()] == ["mine", "text number 1", "mine too"]
    restore()
    assert [record.text for record in existing.scan()] == ["text number 0", "text number 1", "mine too"]
    assert [(found.language, found.dimensions) for found in info(other, own_name)] == [("simple", None)]


def test_vectors_of_another_embedder_are_never_mixed_in(texts, other, own_name, export, restore):
    texts.add(numbered(2))
    export()
    existing = other.texts(own_name, embedder=WordEmbedder("another"))
    existing.add([Text(key="own", text="mine")])
    ran = restore()
    assert (ran.status, 'embedder object "another"' in ran.err, existing.count()) == (1, True, 1)


def test_a_text_edited_in_the_file_does_not_keep_its_old_vector(texts, other, own_name, export, restore, file):
    texts.add(numbered(2))
    export()
    file.write_text(file.read_text().replace("text number 0", "edited"))
    assert "1 of the records have no vector" in restore().err
    copy = other.texts(own_name)
    assert [hit.item.key for hit in copy.search("text number 0", mode="vector")] == ["k1"]
    assert [hit.item.key for hit in copy.search("edited", mode="keyword")] == ["k0"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:-1], "cut short: its last line is missing, after 2 records"),
        (lambda lines: [*lines[:-1], lines[-1][:50]], "line 3: Not valid JSON"),
        (lambda lines: lines[1:], "line 1: The file is part of an export, without its first line"),
        (lambda lines: lines[::2], "written with 3 records, and has 2 now"),
        (lambda lines: lines * 2, "line 4: There is more after the export's last line"),
        (lambda lines: lines[:2] + lines, "line 3: A second export begins here"),
        (lambda lines: [lines[0], '{"key": "a", "text": "b"}', *lines[1:]], "line 2: The file is an export, but"),
        (lambda lines: ['{"key": "a", "text": "b"}', *lines], "line 2: This line is from an export, and those before"),
        (lambda lines: [lines[0].replace('"format": 3', '"format": 4, "new": 0'), *lines[1:]], "format 4, and this"),
        (lambda lines: [line.replace('"float16": "', '"float16": "?') for line in lines], "vector is damaged"),
        (lambda lines: [line.replace('"dimensions": 32', '"dimensions": 8') for line in lines], "32 dimensions, not 8"),
        (lambda lines: [line.replace('"texts"', '"skills"') for line in lines], "Add it to skills/NAME"),
        (lambda lines: [line.replace('"english"', '"klingon"') for line in lines], "configuration 'klingon'"),
    ],
)
def test_a_damaged_export_is_refused_whole(texts, other, own_name, export, restore, file, damage, message):
    texts.add(numbered(3))
    export()
    file.write_text("\n".join(damage(file.read_text().splitlines())))
    ran = restore()
    assert message in ran.err
    assert (ran.status, info(other, own_name)) == (1, [])


def test_the_documented_file_restores_and_exports_as_it_is(run, file):
    page = (Path(__file__).parents[2] / "docs" / "backup.md").read_text("utf-8")
    sample = re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]
    assert run("add", "texts/notes", stdin=sample).status == 0
    assert run("export", "texts/notes", "-").out == sample


def test_an_export_is_one_snapshot_and_blocks_no_writer(texts, export, file, monkeypatch):
    texts.add(numbered(50))
    export()
    before, read_vectors = file.read_text(), sets.read_vectors

    def with_a_writer(*arguments):
        texts.clear()
        texts.add([Text(key="k49", text="changed")])
        return read_vectors(*arguments)

    monkeypatch.setattr(sets, "read_vectors", with_a_writer)
    assert export().status == 0
    assert (file.read_text(), texts.count()) == (before, 1)


def test_a_failed_export_leaves_the_earlier_file_alone(texts, export, file, monkeypatch):
    file.write_text("earlier")
    file.chmod(0o600)
    assert "There is no collection" in export().err
    texts.add(numbered(50))
    pages = exporting._pages

    def interrupted(*arguments):
        yield next(pages(*arguments))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(exporting, "_pages", interrupted)
        assert export().status == 130
    assert {path.name: path.read_text() for path in file.parent.iterdir()} == {file.name: "earlier"}
    export()
    assert (len(lines_of(file)), file.stat().st_mode & 0o777) == (50, 0o600)


def test_a_pipe_is_written_to_and_not_replaced(texts, export):
    texts.add(numbered(2))
    reading, writing = os.pipe()
    assert export(to=f"/dev/fd/{writing}").status == 0
    os.close(writing)
    with os.fdopen(reading) as pipe:
        assert [json.loads(line)["key"] for line in pipe] == ["k0", "k1"]


@pytest.mark.parametrize("medium", [io.StringIO, io.BytesIO, Path, str])
async def test_the_methods_take_a_path_or_an_open_file(shared_db, texts, own_name, tmp_path, medium):
    texts.add([*numbered(3), Text(key="é", text="naïve")])
    file = medium(tmp_path / "notes.jsonl") if medium in {Path, str} else medium()
    assert await texts.aexport(file) == 4
    if medium not in {Path, str}:
        file.seek(0)
    copy = shared_db.collection(f"texts/{own_name}/copy")
    assert await copy.arestore(file) == 4
    assert list(copy.scan()) == list(texts.scan())
    assert not getattr(file, "closed", False)


def test_an_export_in_a_transaction_has_its_writes(shared_db, own_name):
    with shared_db.transaction() as tx:
        tx.texts(own_name).add(numbered(3))
        assert tx.texts(own_name).export(file := io.StringIO()) == 3
    assert len(file.getvalue().splitlines()) == 3


@pytest.mark.parametrize("content", ["", '{"key": "a", "text": "plain"}'])
def test_restore_refuses_what_is_no_export(texts, content):
    with pytest.raises(memdb.InvalidInputError, match="not an export"):
        texts.restore(io.StringIO(content))
