"""`reindex`, and collections of the first analyzer."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import memdb
from memdb import ConflictError, InvalidInputError, NotFoundError, Text
from tests.support import audit
from tests.support.commands import memdb_command
from tests.support.every_verb import RECORDS, records
from tests.support.samples import keyed, keys


class Killed(Exception):
    pass


def kill(*_):
    raise Killed


def found(texts, query, k=5):
    return keys(texts.search(query, k, mode="keyword"))


def houses(count=1200):
    return [Text(key=f"k{n}", text=f"Häuser running étude n{n}") for n in range(count)]


def warnings(db):
    return [f"{finding.message} {finding.remedy}" for finding in db.doctor() if finding.status != "ok"]


def stale_entries(sql):
    return sql("""select count(*) from memdb.entries e join memdb.anchors c using (collection_id)
                  where lexemes <> memdb.entry_lexemes(row(c.*)::memdb.anchors, text)
                  or length <> memdb.token_count(lexemes)""")[0][0]


@pytest.fixture
def old(url, sql):
    """A keyword-only collection of the first analyzer."""
    sql("insert into memdb.collections (kind, name, language) values ('texts', 'default', 'english')")
    with memdb.connect(url, embedder=None) as db:
        yield db.texts()


def test_an_old_collection_keeps_its_analyzer_until_it_is_reindexed(old, db, url, sql):
    old.add(keyed(a="Une étude", b="C#", c="C"))
    assert (found(old, "etude"), found(old, "C#")) == ([], ["b", "c"])
    [warning] = warnings(db)
    assert warning.endswith("Run: memdb reindex texts/default")
    assert memdb_command("reindex", "texts", "--url", url).status == 0
    assert (found(old, "etude"), found(old, "C#")) == (["a"], ["b"])
    assert sql("select key from memdb_report.search('texts', 'default', 'etude')") == [("a",)]
    assert (warnings(db), audit.faults(url)) == ([], {})


def test_many_old_collections_give_one_warning_and_one_command_reindexes_them(old, db, url, tmp_path):
    old.add(keyed(b="Une étude"))
    old.export(tmp_path / "old.jsonl")
    scoped = [db.scope("acme", f"user {number}").texts(embedder=None) for number in range(5)]
    for collection in scoped:
        collection.restore(tmp_path / "old.jsonl")
    assert found(scoped[-1], "etude") == []
    [warning] = warnings(db)
    assert warning.endswith("and 2 more. Run: memdb reindex --all-scopes")
    assert "reindex --all-scopes --scope acme" in memdb_command("doctor", "--scope", "acme", "--url", url).out
    assert memdb_command("reindex", "--all-scopes", "--language", "german", "--url", url).status == 2
    assert memdb_command("reindex", "--all-scopes", "--url", url).status == 0
    assert (warnings(db), found(scoped[-1], "etude")) == ([], ["b"])


def test_clear_gives_the_newest_analyzer(old):
    old.clear()
    old.add(keyed(a="Une étude"))
    assert found(old, "etude") == ["a"]


def test_an_export_restores_with_its_analyzer(old, db, tmp_path):
    old.add(keyed(a="Une étude"))
    old.export(tmp_path / "1.jsonl")
    old.reindex()
    old.export(tmp_path / "2.jsonl")
    for name, expected in {"1": [], "2": ["a"]}.items():
        copy = db.texts(name, embedder=None)
        copy.restore(tmp_path / f"{name}.jsonl")
        assert found(copy, "etude") == expected


def test_a_new_language_scores_as_a_new_collection_and_nothing_else_changes(db, url, sql, embedder):
    records = keyed(a="die alten Häuser", b="ein Haus", c="")
    texts, fresh = db.texts(language="english"), db.texts("fresh", language="german")
    texts.add(records)
    fresh.add(records)
    rows = "select id, created_at, updated_at, text_hash from memdb.entries order by id"
    before = sql(rows), audit.contents(url)["embeddings"]
    asyncio.run(texts.areindex("German"))
    assert (sql(rows), audit.contents(url)["embeddings"]) == before
    assert found(texts, "Haus") == ["b", "a"]
    assert texts.search("die Häuser") == fresh.search("die Häuser")
    assert [info.language for info in db.collections()] == ["german", "german"]


def test_the_queries_that_records_have_learned_are_reindexed_too(old):
    old.add(keyed(a="bricks", b="timber"))
    old.feedback("a", helped=True, query="Häuser")
    assert old.search("Haus") == []
    old.reindex("german")
    assert keys(old.search("Haus")) == ["a"]


def test_every_kind_is_reindexed_and_keeps_its_records(db, url, sql):
    for kind in RECORDS:
        collection = db.collection(f"{kind}/default")
        collection.add(records(kind, range(3)))
        before = list(collection.scan())
        collection.reindex("simple")
        assert list(collection.scan()) == before
    assert {info.language for info in db.collections()} == {"simple"}
    assert (stale_entries(sql), audit.faults(url)) == (0, {})


def test_a_client_that_remembers_the_old_language_can_ask_for_the_new(db, url):
    db.texts(embedder=None).add(keyed(a="Häuser"))
    assert found(db.texts(), "Haus") == []
    assert memdb_command("reindex", "texts", "--language", "german", "--url", url).status == 0
    assert found(db.texts(language="german"), "Haus") == ["a"]


def test_an_interrupted_run_finds_everything_and_resumes(old, db, url, sql):
    old.add(houses())
    with pytest.raises(Killed):
        old.reindex("german", progress=kill)
    assert 0 < stale_entries(sql) < 1200
    assert len(found(old, "running", 2000)) == len(found(old, "Häuser", 2000)) == 1200
    [warning] = warnings(db)
    assert "Records left: 700." in warning

    old.add([*houses()[::100], Text(key="new", text="Häuser")])
    old.delete(["k1", "k1199"])
    steps = []
    old.reindex(progress=lambda *step: steps.append(step))
    assert steps == [("reindexing", 500, 699), ("reindexing", 699, 699)]
    assert len(found(old, "Haus", 2000)) == 1199
    assert (stale_entries(sql), warnings(db), audit.faults(url)) == (0, [], {})


def test_a_run_to_another_language_takes_over(old, url, sql):
    old.add(houses())

    def start_another(*_):
        with pytest.raises(Killed):
            old.reindex("simple", progress=kill)

    with pytest.raises(ConflictError, match=r"simple.*taken over"):
        old.reindex("german", progress=start_another)
    assert len(found(old, "running", 2000)) == 1200
    old.reindex()
    assert (stale_entries(sql), found(old, "run"), audit.faults(url)) == (0, [], {})


def test_searches_and_writes_go_on_meanwhile(old, url, sql):
    old.add(houses())
    stop = threading.Event()

    def use(start):
        n = start
        while not stop.is_set() or n == start:
            n = (n + 37) % 1200
            old.add([Text(key=f"k{n}", text=f"Häuser running étude n{n}"), Text(key=f"x{n}", text="Bäume")])
            assert len(found(old, "running", 2000)) == 1200

    with ThreadPoolExecutor() as pool:
        users = [pool.submit(use, start) for start in (0, 600)]
        try:
            old.reindex("german")
        finally:
            stop.set()
        for user in users:
            user.result()
    assert (stale_entries(sql), audit.faults(url)) == (0, {})


def test_a_row_that_a_writer_holds_is_not_passed_over(old, url, sql):
    old.add(houses())
    with pytest.raises(Killed):
        old.reindex(progress=kill)
    [(key,)] = sql("select key from memdb.entries order by id desc offset 510 limit 1")
    batch = "select memdb.reindex_batch(id) from memdb.collections"
    with memdb.connect(url, embedder=None) as db, db.transaction() as open_one:
        open_one.texts().update([key], set={"metadata.seen": True})
        assert sql(batch) == [(10,)]
    old.reindex()
    assert stale_entries(sql) == 0


def test_bad_calls_change_nothing(old, db, sql):
    with pytest.raises(InvalidInputError, match="klingon"):
        old.reindex("klingon")
    with pytest.raises(NotFoundError, match="texts/absent"):
        db.texts("absent").reindex()
    with pytest.raises(InvalidInputError, match="--language german"):
        db.texts(language="german").reindex()
    with db.transaction() as inside, pytest.raises(InvalidInputError, match="outside transaction"):
        inside.texts().reindex()
    assert sql("select language, analyzer_version from memdb.collections") == [("english", 1)]


@pytest.mark.plain(reason="a distributed database refuses the downgrade")
def test_a_downgrade_leaves_lexemes_that_the_first_analyzer_finds(db, url, sql):
    db.texts(embedder=None).add(keyed(a="C#", b="ฐานข้อมูล"))
    db.migrate("0004")
    search = "select key from memdb_report.search('texts', 'default', %s)"
    assert (sql(search, ["C#"]), sql(search, ["ฐานข้อมูล"])) == ([("a",)], [("b",)])
    assert sql("select analyzer_version from memdb.collections") == [(1,)]
    assert audit.faults(url) == {}
