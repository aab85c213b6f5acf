"""Rows that someone changes without memdb, and what is left of those that are deleted."""

import psycopg
import pytest

from memdb import Experience, Metric, Score, Skill, Trajectory
from tests.support.audit import contents, faults, hnsw_indexes
from tests.support.samples import keyed, keys, numbered


def fill(db):
    db.texts().add(numbered(6))
    db.experiences().add(Experience(req=f"note w{n}", resp="", tag=str(n)) for n in range(3))
    db.skills().add(Skill(name=f"s{n}", desc=f"note w{n}") for n in range(2))
    return db.texts(), db.experiences(), db.skills()


def test_deletes_leave_the_indexes_right(db, url, sql, thresholds):
    thresholds(index_from_rows=5)
    for statement, left in {
        "delete from memdb.entries where text like '%w1'": [5, 2, 1],
        "delete from memdb.entries": [0, 0, 0],
        "delete from memdb.experiences where tag = '1'": [6, 2, 2],
        "delete from memdb.skills": [6, 3, 0],
        "delete from memdb.collections where kind_name <> 'skills'": [0, 0, 2],
        "truncate memdb.experiences": [6, 0, 2],
        "truncate memdb.skills": [6, 3, 0],
        "truncate memdb.entries cascade": [0, 0, 0],
        "truncate memdb.collections cascade": [0, 0, 0],
    }.items():
        stores = fill(db)
        assert [len(store.search("note", 10)) for store in stores] == [6, 3, 2]
        sql(statement)
        assert [store.count() for store in stores] == [len(list(store.scan())) for store in stores] == left, statement
        for mode in ("hybrid", "keyword", "vector"):
            assert [len(store.search("note", 10, mode=mode)) for store in stores] == left, statement
        assert faults(url) == {}, statement
        db.experiences().drop()
    db.texts().optimize()
    assert hnsw_indexes(url) == []


def test_an_edited_text_is_indexed_again_and_loses_its_vector_until_it_is_added(db, url, sql):
    texts = db.texts()
    texts.add(keyed(a="apple", b="pear"))
    sql("update memdb.entries set text = 'ripe plums' where key = 'a'")
    sql("""update memdb.entries set key = 'c', metadata = '{"seen": true}' where key = 'b'""")
    assert texts.search("apple", mode="keyword") == texts.search("apple", mode="exact") == []
    assert keys(texts.search("plum", 1)) == keys(texts.search("ripe plums", mode="exact")) == ["a"]
    assert keys(texts.search("apple", mode="vector")) == keys(texts.scan({"metadata.seen": True})) == ["c"]
    assert faults(url) == {"missing vectors": 1}
    texts.add(list(texts.scan()))
    assert faults(url) == {}


def test_a_skill_edited_in_its_own_table_is_found_by_its_new_words(db, url, sql):
    skills = db.skills()
    skills.add([Skill(name="peel", desc="apples"), Skill(name="wash", desc="pears")])
    sql("""update memdb.skills set "desc" = 'plums' where "desc" = 'apples'""")
    assert skills.search("apples", mode="keyword") == []
    assert [hit.item for hit in skills.search("peel\nplums", mode="exact")] == [Skill(name="peel", desc="plums")]
    assert faults(url) == {"missing vectors": 1}


def test_an_edit_that_the_indexes_could_not_follow_is_refused(db, sql):
    db.texts("a").add(keyed(a="apple"))
    db.texts("b").add(keyed(b="pear"))
    for statement in (
        "update memdb.entries set collection_id = (select max(id) from memdb.collections)",
        "update memdb.collections set name = 'c' where name = 'a'",
        "update memdb.collections set language = 'german'",
    ):
        with pytest.raises(psycopg.Error, match=r"cannot (move|change)|partition value of rows is not allowed"):
            sql(statement)


@pytest.mark.parametrize("removal", ["delete", "replace", "clear", "drop"])
def test_no_word_of_a_removed_record_is_left_after_optimize(db, url, sql, removal):
    word = "zyxwv"
    pool, skills = db.experiences(), db.skills()
    shared = {"metadata": {word: word}}
    said = {"resp": word, "tag": word, "metric": Metric(score=Score(reason=word)), "traj": Trajectory(plan=word)}
    secrets = [Experience(req=f"{word} note", **said, **shared) for _ in range(60)]
    pool.add(secrets)
    skills.add([Skill(name=f"{word}{n}", desc=word, entrypoint=word, parameters={word: 1}, **shared) for n in range(9)])
    sql("analyze")

    def holders():
        tables = contents(url) | {"pg_statistic": [row for (row,) in sql("select s::text from pg_statistic s")]}
        return {table for table, rows in tables.items() if any(word in row for row in rows)}

    assert holders() >= {"entries", "postings", "counts", "experiences", "skills"}
    skills.delete(where={"desc": word})
    if removal == "delete":
        pool.delete(where={"tag": word})
    elif removal == "replace":
        pool.add(Experience(uuid=secret.uuid, req="note", resp="") for secret in secrets)
    else:
        getattr(pool, removal)()
    pool.optimize()
    skills.optimize()
    assert (holders(), faults(url)) == (set(), {})
