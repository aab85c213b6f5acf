import json
import sqlite3
from contextlib import closing
from uuid import uuid4

import pytest

import memdb


def row(req, **fields):
    saved = {"metric": None, "exp_type": "success", "entry_type": "Automatic", "tag": "", "traj": None}
    return {"req": req, "resp": "done", **saved, "timestamp": 1700000000.25, "uuid": str(uuid4())} | fields


def write_bm25(folder, rows):
    rows = [row("req", resp="resp"), *rows]
    nodes = {f"n{n}": {"__data__": {"metadata": {"obj_json": json.dumps(r)}}} for n, r in enumerate(rows)}
    (folder / "docstore.json").write_text(json.dumps({"docstore/data": nodes}))


def fill_chroma(connection, **collections):
    connection.executescript("""
        create table collections (id, name); create table segments (id, collection);
        create table embeddings (id integer primary key, segment_id, embedding_id);
        create table embedding_metadata (id, key, string_value);""")
    for name, rows in collections.items():
        connection.execute("insert into collections values (?, ?)", [f"c-{name}", name])
        connection.execute("insert into segments values (?, ?)", [f"s-{name}", f"c-{name}"])
        for saved in rows:
            id_ = connection.execute("insert into embeddings values (null, ?, 'n')", [f"s-{name}"]).lastrowid
            pairs = [(id_, "obj_json", json.dumps(saved)), (id_, "obj_cls_name", "Experience")]
            connection.executemany("insert into embedding_metadata values (?, ?, ?)", pairs)
    connection.commit()


def write_chroma(folder, rows, **others):
    with closing(sqlite3.connect(folder / "chroma.sqlite3")) as connection:
        fill_chroma(connection, experience_pool=rows, **others)


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "old pool?#").mkdir()
    return path


@pytest.fixture
def run_import(folder, run):
    def importing(*arguments):
        ran = run("import-metagpt", folder, *arguments, "--embedder", "none")
        return ran.status, " ".join((ran.out + ran.err).split())

    return importing


@pytest.fixture
def pool(db):
    return db.experiences("experience_pool", embedder=None)


@pytest.mark.parametrize("write", [write_bm25, write_chroma])
def test_every_field_survives_and_a_second_run_adds_nothing(write, folder, run_import, pool, sql):
    traj = {"plan": "先查", "action": "a", "observation": "o", "reward": -2}
    rows = [
        row("茶\n'%", metric={"time_cost": 1.5, "money_cost": 0.25, "score": {"val": 9, "reason": "ok"}}, traj=traj),
        row("b", metric={"time_cost": 0.0, "money_cost": 0.0, "score": None}, exp_type="insight", entry_type="Manual"),
        row("c", tag="qa", timestamp=None),
    ]
    write(folder, rows)
    before = contents(folder)
    assert run_import() == (0, "Added 3 of 3 experiences to experiences/experience_pool; 0 were there already.")
    assert [pool.get(r["uuid"]).model_dump(mode="json", exclude={"metadata", "created_at"}) for r in rows] == rows
    assert sql("select count(money_cost) from memdb.experiences") == [(1,)]
    pool.update([rows[0]["uuid"]], set={"score": 1})
    assert run_import()[1].startswith("Added 0 of 3")
    assert (pool.get(rows[0]["uuid"]).metric.score.val, contents(folder)) == (1, before)


@pytest.mark.parametrize("write", [write_bm25, write_chroma])
def test_null_repeated_and_taken_uuids_are_each_imported_once(write, folder, run_import, pool):
    first, nameless, taken = row("a\x00"), row("b", uuid=None), row("c")
    pool.add([memdb.Experience(req="already here", resp="", uuid=taken["uuid"])])
    write(folder, [first, first, first | {"resp": "other"}, nameless, nameless, taken, {"req": "old", "resp": ""}])
    assert run_import()[1].startswith("Added 7 of 7")
    assert run_import()[1].startswith("Added 0 of 7")
    assert pool.get(taken["uuid"]).req == "already here"
    assert pool.count({"metadata.original_uuid": first["uuid"]}) == 2


def test_a_folder_with_both_pools_gives_both_and_keeps_a_subclasses_fields(folder, run_import, db):
    shared = row("shared")
    write_bm25(folder, [shared, row("a", author="bot")])
    write_chroma(folder, [shared, row("b")])
    run_import("experiences/coder")
    found = sorted((exp.req, exp.metadata) for exp in db.experiences("coder").scan())
    assert found == [("a", {"author": "bot"}), ("b", {}), ("shared", {})]


def test_rows_in_the_write_ahead_log_are_read_and_the_folder_is_unchanged(folder, run_import):
    with closing(sqlite3.connect(folder / "chroma.sqlite3")) as connection:
        connection.execute("pragma journal_mode = wal")
        fill_chroma(connection, renamed=[row("a")])
        before = contents(folder)
        folder.chmod(0o555)
        assert run_import()[1].startswith("Added 1 of 1")
        assert "chroma.sqlite3-wal" in before
        assert contents(folder) == before
        folder.chmod(0o755)


def test_chroma_collections_are_not_merged(folder, run_import, db):
    write_chroma(folder, [row("a")], coder=[row("b")])
    run_import()
    run_import("experiences/coder")
    run_import("experiences/chosen", "--chroma-collection", "coder")
    found = [[exp.req for exp in db.experiences(name).scan()] for name in ("experience_pool", "coder", "chosen")]
    assert found == [["a"], ["b"], ["b"]]
    assert "['coder', 'experience_pool']" in run_import("--chroma-collection", "absent")[1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("notes.txt", "", "not a folder with docstore.json"),
        ("docstore.json", '{"docstore/data": {', "line 1 column 20"),
        ("docstore.json", "[1]", "not the document store"),
        ("chroma.sqlite3", "plain text, no database", "not a database"),
    ],
)
def test_what_is_no_pool_is_refused_by_cause(folder, run_import, name, content, cause):
    (folder / name).write_text(content)
    code, message = run_import()
    assert code != 0
    assert cause in message


def test_a_bad_row_is_named_and_nothing_is_added(folder, run_import, pool):
    write_bm25(folder, [row("a"), row("b", exp_type="triumph")])
    assert "row 'n2' is not an experience: exp_type" in run_import()[1]
    assert "such as experiences/x" in run_import("skills/x")[1]
    assert pool.count() == 0
