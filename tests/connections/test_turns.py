"""Upkeep that needs a collection to itself, beside a transaction that stays open."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import memdb
from tests.support.embedders import WordEmbedder
from tests.support.samples import keyed
from tests.support.waiting import PATIENCE, lock_waiters, until

UPKEEP = {
    "reindex": lambda texts: texts.reindex(),
    "reembed": lambda texts: texts.reembed(WordEmbedder("other", 16)),
    "optimize": lambda texts: texts.optimize(),
}


@pytest.mark.parametrize("verb", UPKEEP)
def test_writers_go_on_while_upkeep_waits(url, sql, embedder, verb):
    with memdb.connect(url, embedder=embedder, lock_timeout=15) as db, ThreadPoolExecutor(2) as threads:
        db.texts().add(keyed(a="first"))
        if verb == "optimize":
            sql("delete from memdb.postings")
        with db.transaction() as tx:
            tx.texts().add(keyed(b="held"))
            upkeep = threads.submit(UPKEEP[verb], db.texts())
            until(lambda: lock_waiters(url))
            assert threads.submit(db.texts().add, keyed(c="beside")).result(PATIENCE) == 1
        upkeep.result(PATIENCE)
        assert [finding for finding in db.doctor() if finding.status != "ok"] == []


def test_upkeep_gives_up_at_the_bound_and_names_the_holder(url, embedder):
    with memdb.connect(url, embedder=embedder, lock_timeout=0.3) as db, db.transaction() as tx:
        tx.texts().add(keyed(a="held"))
        with pytest.raises(memdb.ConflictError, match=r"waiting 0.3 s.*process \d+.*MEMDB_LOCK_TIMEOUT"):
            db.texts().reindex()


def test_kept_queries_are_embedded_beside_an_open_transaction(db, sql):
    db.texts().add(keyed(a="taught"))
    db.texts().feedback("a", helped=True, query="a question")
    sql("update memdb.kept_queries set set_id = null, embedding = null")
    with db.transaction() as tx:
        tx.texts().add(keyed(b="held"))
        db.texts().optimize()
    assert sql("select count(embedding) from memdb.kept_queries") == [(1,)]
