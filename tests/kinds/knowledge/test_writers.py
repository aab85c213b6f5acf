"""Writers of documents that meet each other."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest

from tests.engine.writing.test_races import deadlocks, together
from tests.support.audit import faults


def sections(word, count):
    return "".join(f"# Part {n}\n\n{word} {n}\n\n" for n in range(count))


def test_writers_of_other_sources_go_on_beside_an_open_transaction(shared_db, own_name):
    base = shared_db.knowledge(own_name)
    for source in ("held", "changed", "removed"):
        base.add_text(source, "old words")
    with ThreadPoolExecutor(1) as thread, shared_db.transaction() as tx:
        tx.knowledge(own_name).add_text("held", "new words")
        tx.knowledge(own_name).add_text("uncommitted", "new words")
        assert thread.submit(base.add_text, "changed", "new words").result(20) == "updated"
        assert thread.submit(base.add_text, "fresh", "new words").result(20) == "added"
        assert thread.submit(base.remove, "removed").result(20) == 1
    assert base.sources() == ["changed", "fresh", "held", "uncommitted"]
    assert {passage.text for passage in base.scan()} == {"new words"}


def test_writers_of_one_source_leave_one_whole_version(db, url, sql):
    base = db.knowledge()
    base.add_text("other.md", "words")
    versions = {"one": 1, "three": 3, "six": 6}
    for turn in range(8):
        source = f"{turn // 2}.md"
        writers = [partial(base.add_text, source, sections(word, n)) for word, n in versions.items()]
        removers = {1: [partial(base.delete, where={"source": source})], 3: [partial(base.remove, source)]}
        together(*writers, *removers.get(turn % 4, []))
        # A delete by filter does not see the passages that are added while it waits.
        if turn % 4 != 1 and (ends := [passage.text.split()[-2:] for passage in base.scan({"source": source})]):
            word = ends[0][0]
            assert ends == [[word, str(n)] for n in range(versions[word])]
            assert base.add_text(source, sections(word, versions[word])) == "unchanged"
    assert sql("select count(*) from memdb.documents where content_hash = ''") == [(0,)]
    assert (faults(url), deadlocks(db, sql)) == ({}, 0)


def test_two_deletes_that_each_take_half_of_a_document_remove_it(db, sql):
    base = db.knowledge()
    for source in ("gone.md", "kept.md"):
        base.add_text(source, sections("word", 2))
    base.add_text("empty", "")
    first, second = (passage.key for passage in base.scan({"source": "gone.md"}))
    with db.transaction() as tx:
        assert tx.knowledge().delete([first]) == base.delete([second]) == 1
    assert sql("select source from memdb.documents order by 1") == [("empty",), ("kept.md",)]


@pytest.mark.plain(reason="Citus runs two deletes across shards one after the other")
def test_doctor_finds_a_document_that_two_deletes_in_plain_sql_left(db, url, sql):
    base = db.knowledge()
    base.add_text("gone.md", sections("word", 2))
    base.add_text("empty", "")
    with psycopg.connect(url) as connection:
        connection.execute("delete from memdb.passages where text like '%word 0'")
        sql("delete from memdb.passages where text like '%word 1'")
    [problem] = [finding.message for finding in db.doctor() if finding.is_problem]
    assert "list of documents" in problem
    base.optimize()
    assert sql("select source from memdb.documents") == [("empty",)]
