"""Living with a distributed database: upgrades, new workers, failures, settings, and where collections go."""

import asyncio
from contextlib import contextmanager
from datetime import UTC, datetime
from unittest.mock import ANY

import numpy as np
import psycopg
import pytest
import sqlalchemy

import memdb
from memdb.connections.drivers import PsycopgConnection
from tests.migrations.tools import psql
from tests.release import sample
from tests.release.test_stored_data import check_merged_topics, differences
from tests.support import citus
from tests.support.audit import faults, hnsw_indexes
from tests.support.databases import run_sql
from tests.support.embedders import WordEmbedder
from tests.support.every_verb import RECORDS, records, use_every_verb
from tests.support.releases import SECOND_RELEASE, python_in, unpack
from tests.support.samples import keyed, keys, numbered
from tests.support.waiting import auntil

pytestmark = pytest.mark.citus

WORKERS = "select nodename, nodeport from pg_dist_node where groupid <> 0 order by 1, 2"
PLACES = """select distinct scope, shardid, nodename, nodeport from memdb.collections c join citus_shards
            on shardid = get_shard_id_for_distribution_column('memdb.anchors', c.id) order by 1"""
FUNCTIONS = "select oid::regprocedure::text from pg_proc where pronamespace = 'memdb'::regnamespace order by 1"
# Shards are hidden from pg_class, but not from pg_attribute.
SAMPLED = """select count(*) filter (where attstattarget is distinct from 0), count(*) > 0 from pg_attribute
             where attname = 'lineage' and attrelid::regclass::text ~ '^memdb.(past_)?facts{}$'"""
FILL = """
from memdb.engine.vectors import sets
from tests.release import sample
sets.INDEX_FROM_ROWS = sample.INDEXED_ROWS
db = memdb.connect(url, embedder=sample.HashEmbedder())
db.migrate()
db.distribute()
sample.fill(db, folder)
[sample.read_back(db), sample.report_rows(url), db.close()]
"""
# On the workers, a write of this text takes a while to stop, as one does on a busy server.
SLOW_TO_STOP = """
create function linger() returns trigger language plpgsql as $$
begin
  for n in 1 .. 2 loop
    begin
      perform pg_sleep(30);
    exception when query_canceled then
      if n = 2 then
        perform pg_sleep(1);
        raise;
      end if;
    end;
  end loop;
end $$;
create trigger lingers before insert on memdb.entries for each row when (new.text = 'slow') execute function linger()"""


def complaints(db):
    return [finding.message for finding in db.doctor() if finding.status != "ok"]


def places(url):
    found = {}
    for scope, *place in run_sql(url, PLACES):
        found.setdefault("/".join(scope), []).append(tuple(place))
    return found


@contextmanager
def borrowed(url):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        yield connection


@pytest.mark.parametrize("as_script", [False, True])
def test_what_the_second_release_distributed_migrates_whole(cluster_url, create_role, sql, tmp_path, as_script):
    owner, url = create_role(cluster_url)
    run_sql(cluster_url, "create extension vector")
    run_sql(cluster_url, f"grant create on database {sqlalchemy.make_url(url).database} to {owner}")
    with python_in(unpack(SECOND_RELEASE, tmp_path)) as released:
        contents, reports, _ = released(FILL, url=url, folder=str(tmp_path))
        # A fact's searched text now starts with its topic.
        reports["usage"] = [{**row, "text": ANY} if row["kind"] == "facts" else row for row in reports["usage"]]
        with memdb.connect(url, embedder=sample.HashEmbedder()) as db:
            if as_script:
                ran = psql(url, memdb.migration_sql("0006"))
                assert ran.returncode == 0, ran.stderr
            else:
                db.migrate()
            assert differences(contents, sample.read_back(db)) + differences(reports, sample.report_rows(url)) == []
            check_merged_topics(db.scope(*sample.CAROL).facts())
            assert (faults(url), len(hnsw_indexes(url))) == ({}, 1)
            assert [each for each in complaints(db) if "not yet searched by their pieces" not in each] == []
            assert run_sql(url, FUNCTIONS) == sql(FUNCTIONS)
            for node, ending in zip(citus.node_urls(url), ["", "_[0-9]+", "_[0-9]+"], strict=False):
                assert run_sql(node, SAMPLED.format(ending)) == [(0, True)]
            if as_script:
                assert db.migrate("0006", confirm=print) == ("0007", "0006")
                again = released("sample.read_back(memdb.connect(url, embedder=sample.HashEmbedder()))")
                assert differences(contents, again) == []
                db.migrate()
            indexed = db.texts("indexed")
            indexed.add(memdb.Text(key="long", text="The pump hums at night. " * 500 + "gasket"))
            assert keys(indexed.search("gasket", 1, mode="keyword")) == ["long"]
            assert "Lisbon" in str(db.scope(*sample.CAROL).recall("Lives in"))
            assert faults(url) == {}


def test_a_failed_statement_quotes_no_text(db, url):
    db.texts().add(keyed(a="first"))
    said = []
    with psycopg.connect(url) as holder, borrowed(url) as connection:
        holder.execute("update memdb.entries set length = length")
        # These notices hold each statement as a worker gets it, and so as it would log it.
        connection.connection.driver_connection.add_notice_handler(lambda notice: said.append(notice.message_primary))
        connection.exec_driver_sql("set citus.log_remote_commands = on; set lock_timeout = '200ms'")
        connection.exec_driver_sql("select memdb.set_local('lock_timeout', '200ms')")
        handle = db.using(connection)
        for kind in RECORDS:
            collection = getattr(handle.scope("acme"), kind)()
            collection.add(RECORDS[kind](records("texts", [1])[0].key, "a secret", metadata={"a": "secret"}))
            assert collection.search("secret", where={"metadata.a": "secret"})
        assert handle.scope("acme").recall("secret").hits
        with pytest.raises(memdb.MemdbError, match="lock") as raised:
            handle.texts().add(keyed(a="secret"))
    about = raised.value.__cause__.diag
    assert "run_statement" in about.context and any("run_statement" in line for line in said)
    assert [text for text in [*said, about.context, about.message_detail or ""] if "secret" in text] == []


@pytest.mark.parametrize("way", ["transaction", "using"])
async def test_a_cancelled_call_whose_worker_is_slow_to_stop_leaves_its_transaction_whole(db, url, sql, way):
    db.texts().add(keyed(a="first"))
    sql(SLOW_TO_STOP)
    asleep = "select 1 from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"
    with db.transaction() if way == "transaction" else borrowed(url) as opened:
        texts = (opened if way == "transaction" else db.using(opened)).texts()
        await texts.aadd(keyed(b="before"))
        slow = asyncio.create_task(texts.aadd(keyed(c="slow")))
        await auntil(lambda: any(run_sql(node, asleep) for node in citus.node_urls(url)))
        slow.cancel()
        await asyncio.wait([slow])
        await texts.aadd(keyed(d="after"))
    assert (slow.cancelled(), keys(db.texts().scan())) == (True, ["a", "b", "d"])


def test_a_new_worker_opens_no_function_with_its_owners_rights(admin_url, cluster_url, create_role):
    [*_, newcomer] = run_sql(cluster_url, WORKERS)
    run_sql(cluster_url, "select citus_remove_node(%s, %s)", newcomer)
    writer, writer_url = create_role(cluster_url)
    with memdb.connect(cluster_url) as owner:
        owner.migrate()
        owner.distribute()
    assert psql(cluster_url, memdb.grants_sql(writer=writer)).stderr == ""
    with citus.adding_nodes(admin_url):
        run_sql(cluster_url, "select citus_add_node(%s, %s)", newcomer)
    opened = """select proname from pg_proc where prosecdef and pronamespace::regnamespace::text ~ '^memdb'
                and proname !~ '^rows_of_report_' and has_function_privilege('public', oid, 'execute')"""
    assert [run_sql(node, opened) for node in citus.node_urls(cluster_url)] == [[]] * 3
    shards = "select shardid, nodename, nodeport from citus_shards where table_name = 'memdb.anchors'::regclass"
    move = "select citus_move_shard_placement(%s, %s, %s, %s, %s, 'block_writes')"
    for place in run_sql(cluster_url, shards):
        run_sql(cluster_url, move, [*place, *newcomer])
    with memdb.connect(writer_url, embedder=WordEmbedder()) as db:
        db.texts().add(numbered(1000))
        analyzed = "select count(*) from pg_stats where tablename ~ '^entries_[0-9]+$'"
        worker = citus.node_urls(cluster_url)[-1]
        with psycopg.connect(worker, options="-c citus.override_table_visibility=off") as there:
            assert there.execute(analyzed).fetchone() > (0,)
        use_every_verb(db, ["texts"])


@pytest.mark.parametrize("level", ["session", "database"])
def test_times_and_numbers_are_exact_under_any_style(url, sql, monkeypatch, level):
    settings = {"datestyle": "SQL,DMY", "timezone": "Asia/Kolkata", "extra_float_digits": "-12"}
    if level == "session":
        monkeypatch.setenv("PGOPTIONS", " ".join(f"-c {name}={value}" for name, value in settings.items()))
    else:
        for node in citus.node_urls(url):
            for name, value in settings.items():
                run_sql(node, f"alter database {sqlalchemy.make_url(url).database} set {name} = '{value}'")
    moment, number = datetime(2026, 2, 1, 3, 4, 5, 678, UTC), 1 / 3
    vector = np.array([[0.6123, 0.7906]], np.float32)
    with memdb.connect(url, embedder=WordEmbedder()) as db:
        use_every_verb(db, ["facts", "knowledge"])
        facts, space, given = db.facts(), db.search_space(), db.texts(embedder=None)
        facts.remember("Lives in Oslo", topic="home", at=moment)
        facts.remember("Lives in Oslo", topic="home", at=moment.replace(day=2))
        assert [fact.created_at for fact in facts.scan()] == [moment]
        space.add(memdb.Node(key="a"))
        space.complete(space.claim()[0], reward=number)
        given.add(memdb.Text(key="a", text="note"), vectors=vector)
    with psycopg.connect(url) as connection:
        read = connection.cursor(binary=True).execute
        assert read("select value from memdb.nodes").fetchall() == [(number,)]
        assert read("select confirmed_at from memdb.facts").fetchall() == [(moment.replace(day=2),)]
        stored = read("select embedding::real[] from memdb.embeddings where vector_dims(embedding) = 2").fetchall()
    assert stored == [((vector[0] / np.linalg.norm(vector)).astype(np.float16).tolist(),)]


def test_a_scopes_collections_share_a_shard_and_scopes_spread(db, url):
    users = [db.scope("acme", str(n)) for n in range(10)]
    for user in users:
        # Neither transaction sees the other's collection, nor waits for it.
        with user.transaction() as first, user.transaction() as second:
            first.messages().add("note")
            second.texts().add("note")
        user.facts().remember("note")
        user.messages().clear()
    found = places(url)
    assert [len(each) for each in found.values()] == [1] * len(users)
    assert {place[1:] for [place] in found.values()} == set(run_sql(url, WORKERS))


def test_a_new_scope_goes_to_a_worker_that_is_up_and_its_later_collections_follow(db, url, sql):
    down = sql(WORKERS)[0]
    users = [db.scope(str(n)) for n in range(8)]
    with citus.worker_down(url, *down):
        for user in users:
            user.texts().add("note")
    for user in users:
        user.messages().add("note")
        user.texts().clear()
    assert [place[1:] != down for [place] in places(url).values()] == [True] * len(users)


def test_a_recalls_searches_take_one_statement_for_each_shard(db, url, monkeypatch):
    user, sent, run = db.scope("acme"), [], PsycopgConnection._rows
    for kind in ("texts", "facts", "skills"):
        getattr(user, kind)().add(records(kind, range(3)))
    spread = [db.texts(str(n)) for n in range(6)]
    for n, texts in enumerate(spread):
        texts.add(keyed(**{f"k{n}": f"note w1 of n{n}"}))

    def noted(connection, sql, parameters):
        sent.extend([parameters["shard_key"]] if "run_statement(" in sql else [])
        return run(connection, sql, parameters)

    monkeypatch.setattr(PsycopgConnection, "_rows", noted)
    assert (len(user.recall("w1").hits) > 0, len(sent)) == (True, 1)
    assert sorted(keys(db.recall("w1", collections=spread).hits)) == [f"k{n}" for n in range(6)]
    assert len(sent) - 1 == len(places(url)[""]) > 1
