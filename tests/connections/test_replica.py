import time

import numpy as np
import pytest
import sqlalchemy

import memdb
from memdb.engine.vectors import copies
from tests.support.databases import run_sql
from tests.support.embedders import WordEmbedder
from tests.support.samples import MODES, keyed, keys, numbered
from tests.support.servers import reachable_folder, scratch_server


@pytest.fixture
def standby(server, own_db):
    with reachable_folder() as folder:
        made = scratch_server(folder, server.major, fsync="off")
        made.run("pg_basebackup", "--dbname", server.url, "--pgdata=.", "-R", "--checkpoint=fast", "--no-sync")
        made.start()
        yield made
        made.stop()


def replay(primary, standby, *, paused):
    """Let the standby catch up, and then go on or pause."""
    run_sql(standby.url, "select pg_wal_replay_resume()")
    [(position,)] = run_sql(primary.url, "select pg_current_wal_flush_lsn()")
    steps = [f"select pg_last_wal_replay_lsn() >= '{position}'"]
    if paused:
        steps.append("select pg_get_wal_replay_pause_state() = 'paused' from pg_wal_replay_pause()")
    deadline = time.monotonic() + 60
    for step in steps:
        while run_sql(standby.url, step) != [(True,)]:
            assert time.monotonic() < deadline
            time.sleep(0.02)


def test_reads_go_to_the_replica_and_lag_while_transactions_and_writes_see_the_primary(
    server, standby, empty_url, embedder, thresholds
):
    thresholds(index_from_rows=10)
    read_url = sqlalchemy.make_url(standby.url).set(database=sqlalchemy.make_url(empty_url).database)
    with memdb.connect(empty_url, embedder=embedder, read_url=read_url) as db:
        texts, graph = db.texts(), db.search_space()
        texts.add(numbered(10))
        graph.add([memdb.Node(key="a"), memdb.Node(key="b")])
        graph.link("a", "b")
        replay(server, standby, paused=True)
        assert {keys(texts.search("note w3", k=1, mode=mode))[0] for mode in MODES} == {"k00003"}
        assert keys(texts.search("w3", where={"metadata.n": 4})) == ["k00004"]
        assert keys(graph.descendants("a")) == keys(graph.path("a", "b"))[1:] == ["b"]

        texts.add(keyed(new="fresh zebra"))
        db.skills().add([memdb.Skill(name="new", desc="fresh")])
        assert (texts.get("new"), texts.count(), len(list(texts.scan()))) == (None, 10, 10)
        assert texts.search("zebra", mode="keyword") == db.skills().search("fresh") == []
        assert len(db.collections()) == 2
        with db.transaction() as tx:
            assert keys(tx.texts().search("zebra", k=1)) == ["new"]
        assert texts.update(["new"], set={"metadata.seen": True}) == 1
        texts.optimize()

        # The handle now knows of a collection and a vector table that the replica has not heard of.
        assert texts.clear() == 11
        texts.add(numbered(10, start=20))
        assert keys(texts.search("w3", k=1)) == ["k00003"]
        replay(server, standby, paused=False)
        assert keys(texts.search("w23", k=1)) == ["k00023"]

        replay(server, standby, paused=True)
        texts.reembed(WordEmbedder("other", 16))
        with pytest.raises(memdb.EmbedderMismatchError):
            texts.search("w23")
        replay(server, standby, paused=False)
        assert keys(texts.search("w23", k=1, mode="vector")) == ["k00023"]

        with memdb.connect(read_url) as mistaken, pytest.raises(memdb.DatabaseError, match="need the primary"):
            mistaken.texts().delete(["k00023"])
        standby.stop()
        with pytest.raises(memdb.ServerError, match="Cannot reach") as caught:
            texts.count()
        assert read_url.query["host"] in str(caught.value)
        assert texts.add(keyed(late="still written")) == 1
        both = [f"{url.query['host']}:5432" for url in (read_url, sqlalchemy.make_url(empty_url))]
        with memdb.connect(empty_url, read_url=read_url.set(query={"host": both})) as falling_back:
            assert falling_back.texts().count() == 11
        standby.start()
        replay(server, standby, paused=False)
        assert texts.count() == 11


def test_a_copy_of_the_vectors_follows_the_replica_and_not_the_primary(
    server, standby, empty_url, thresholds, monkeypatch
):
    thresholds(copy_from_rows=10, scans_before_copy=1)
    monkeypatch.setattr(copies, "_cache", copies._Cache())
    read_url = sqlalchemy.make_url(standby.url).set(database=sqlalchemy.make_url(empty_url).database)
    vectors = np.eye(40)
    with memdb.connect(empty_url, embedder=None, read_url=read_url) as db:
        texts = db.texts()
        texts.add(numbered(39), vectors=vectors[:39])

        def nearest():
            return keys(texts.search("", 1, mode="vector", vector=vectors[39] + 0.1 * vectors[7]))

        replay(server, standby, paused=True)
        assert nearest() == ["k00007"]
        texts.add(numbered(1, start=20), vectors=vectors[39:])
        assert nearest() == ["k00007"]
        assert [watched.copy is not None for watched in copies._cache.watched.values()] == [True]
        replay(server, standby, paused=False)
        assert nearest() == ["k00020"]
