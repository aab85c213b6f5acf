"""`distribute`, and what only a Citus cluster can show. `make test-citus` runs the other database tests there too."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import psycopg
import pytest
import sqlalchemy

import memdb
from memdb.admin import distribution
from memdb.connections.drivers import PsycopgConnection
from memdb.connections.revisions import HEAD
from tests.migrations.tools import ROOT, alembic, psql
from tests.support import citus
from tests.support.audit import contents, faults, hnsw_indexes
from tests.support.citus import worker_down
from tests.support.commands import memdb_command
from tests.support.databases import run_sql
from tests.support.embedders import WordEmbedder
from tests.support.every_verb import RECORDS, records, use_every_verb
from tests.support.samples import keyed, keys, numbered
from tests.support.waiting import lock_waiters, until

PLACE = """select shardid, nodename, nodeport from memdb.collections c join citus_shards
           on shardid = get_shard_id_for_distribution_column('memdb.anchors', c.id) where name = %s"""
LATER_REVISION = '''
from alembic import op

revision, down_revision = "9000", "{head}"


def upgrade():
    op.execute("""create table memdb.stars (collection_id bigint, entry_id bigint,
                  primary key (collection_id, entry_id),
                  foreign key (collection_id, entry_id) references memdb.entries on delete cascade)""")
    op.execute("insert into memdb.stars select collection_id, id from memdb.entries")
    op.execute("""create function memdb.star() returns trigger language plpgsql as $$ begin
                  insert into memdb.stars select collection_id, id from new_rows; return null; end $$""")
    op.execute("""create trigger starred after insert on memdb.entries referencing new table as new_rows
                  for each statement execute function memdb.star()""")
    op.execute("""create or replace function memdb.count_expired(collection bigint) returns bigint language sql stable
                  as $$ select count(*) from memdb.stars where collection_id = collection $$""")
    op.execute("alter table memdb.entries add column colour text")
    op.execute("""create view memdb_report.stars with (security_barrier) as select c.name as collection, s.entry_id
                  from memdb.readable_collections c join memdb.stars s on s.collection_id = c.id""")


def downgrade():
    op.execute("drop view memdb_report.stars")
    op.execute("drop trigger starred on memdb.entries")
    op.execute("drop function memdb.star")
    op.execute("drop table memdb.stars")
'''


def complaints(db):
    return [finding.message for finding in db.doctor() if finding.status != "ok"]


@pytest.fixture
def apart(db, sql):
    """Two collections on different workers."""
    by_worker = {}
    names = map(str, itertools.count())
    while len(by_worker) < 2:
        name = next(names)
        db.texts(name).add(keyed(first="note"))
        by_worker[sql(PLACE, [name])[0][1:]] = db.texts(name)
    return list(by_worker.values())


def test_a_database_without_citus_is_refused_and_left_as_it_was(create_database):
    url = create_database()
    with memdb.connect(url, embedder=None) as db:
        db.migrate()
        with pytest.raises(memdb.ServerError, match=r"no Citus|Citus is not set up"):
            db.distribute()
        ran = memdb_command("distribute", "--url", url)
        assert ran.status == 1 and "Citus" in ran.err
        assert "This database has no Citus" in psql(url, memdb_command("distribute", "--sql").out).stderr
        assert (db.texts().add("still works"), complaints(db)) == (1, [])


def test_the_command_never_starts_the_embedded_server():
    ran = memdb_command("distribute")
    assert ran.status == 1 and "Pass --url" in ran.err


@pytest.mark.citus
def test_a_full_database_is_distributed_whole_after_an_interruption_while_its_clients_stay(cluster_url, thresholds):
    thresholds(index_from_rows=20)
    engine = sqlalchemy.create_engine(cluster_url.replace("postgresql:", "postgresql+psycopg:"))
    with memdb.connect(cluster_url) as owner, memdb.connect(cluster_url, embedder=WordEmbedder()) as db:
        with pytest.raises(memdb.SchemaError, match="memdb migrate"):
            owner.distribute()
        owner.migrate()
        stores = [getattr(db.scope("acme"), kind)() for kind in RECORDS]
        stores.append(memdb.connect(engine, embedder=WordEmbedder()).texts())
        for store in stores:
            store.add(records(store.kind.name, range(30 if store.kind.name == "texts" else 5)))

        def state():
            hits = [store.search("note w3", 4) for store in stores]
            return contents(cluster_url), hnsw_indexes(cluster_url), hits

        before = state()
        with psycopg.connect(cluster_url) as reader, ThreadPoolExecutor(1) as thread:
            # The functions are replaced after the tables have been copied.
            reader.execute("update pg_proc set procost = procost where proname = 'weigh_query'")
            interrupted = thread.submit(owner.distribute)
            run_sql(cluster_url, "select pg_terminate_backend(%s::int)", until(lambda: lock_waiters(cluster_url)))
            with pytest.raises(memdb.ServerError):
                interrupted.result()
        assert (state(), run_sql(cluster_url, "select count(*) from pg_dist_partition")) == (before, [(0,)])

        assert list(owner.distribute().values()) == [citus.SHARDS // 2] * 2
        for store in stores:
            assert store.add(records(store.kind.name, [3]), on_conflict="skip") == 0
        assert psql(cluster_url, memdb.distribution_sql()).stderr == ""
        assert state() == before and len(before[1]) == 2
        assert (faults(cluster_url), complaints(db)) == ({}, [])
        assert run_sql(cluster_url, "select pg_relation_size('memdb.entries')") == [(0,)]
    engine.dispose()


@pytest.mark.citus
def test_clients_that_read_and_write_all_the_while_wait_and_lose_nothing(cluster_url):
    stop, acknowledged = Event(), []
    with memdb.connect(cluster_url, embedder=None) as db, ThreadPoolExecutor(3) as threads:
        db.migrate()
        db.texts().add(numbered(600))

        def repeat(call):
            while not stop.wait(0.01):
                call()

        def write():
            acknowledged.append(db.texts().add(memdb.Text(key=f"new {len(acknowledged)}", text="note")))

        calls = [write, db.collections, lambda: db.texts().search("w7")]
        clients = [threads.submit(repeat, call) for call in calls]
        try:
            until(lambda: acknowledged)
            with memdb.connect(cluster_url) as owner:
                owner.distribute()
            earlier = len(acknowledged)
            until(lambda: len(acknowledged) > earlier + 3 or clients[0].done())
        finally:
            stop.set()
        assert [client.result() for client in clients] == [None] * 3
        assert (db.texts().count(), faults(cluster_url)) == (600 + len(acknowledged), {})


@pytest.mark.citus
def test_what_an_administrator_distributes_stays_the_owners(cluster_url, create_role):
    owner, owner_url = create_role(cluster_url)
    run_sql(cluster_url, "create extension vector")
    run_sql(cluster_url, f"grant create on database {sqlalchemy.make_url(cluster_url).database} to {owner}")
    with memdb.connect(owner_url, embedder=None) as db:
        db.migrate()
        assert psql(cluster_url, memdb.distribution_sql()).stderr == ""
        owners = "select distinct proowner::regrole::text from pg_proc where pronamespace = 'memdb'::regnamespace"
        assert [run_sql(node, owners) for node in citus.node_urls(cluster_url)] == [[(owner,)]] * 3
        assert (len(db.distribute()), db.texts().add("note")) == (2, 1)


@pytest.mark.citus
def test_an_applications_own_trigger_is_refused_by_name(cluster_url):
    with memdb.connect(cluster_url, embedder=None) as db:
        db.migrate()
        run_sql(cluster_url, "create function audit() returns trigger language plpgsql as 'begin return null; end'")
        run_sql(cluster_url, "create trigger audited after insert on memdb.entries execute function audit()")
        with pytest.raises(memdb.SchemaError, match=r"trigger audited on memdb\.entries"):
            db.distribute()
        assert db.texts().add("note") == 1


@pytest.mark.citus
@pytest.mark.parametrize("citus_first", [True, False])
def test_roles_without_superuser_rights_distribute_write_and_report(
    admin_url, create_database, create_role, citus_first
):
    cluster_url = create_database()
    name = sqlalchemy.make_url(cluster_url).database
    if citus_first:
        citus.form_cluster(admin_url, name)
    (owner, owner_url), (writer, writer_url), (reader, reader_url) = (create_role(cluster_url) for _ in range(3))
    run_sql(cluster_url, "create extension vector")
    run_sql(cluster_url, f"grant create on database {name} to {owner}")
    assert memdb_command("migrate", "--url", owner_url).status == 0
    assert psql(owner_url, memdb.grants_sql(writer=writer)).returncode == 0
    if not citus_first:
        citus.form_cluster(admin_url, name)
    assert memdb_command("distribute", "--url", writer_url).status == 1
    ran = memdb_command("distribute", "--url", owner_url)
    assert (ran.err, ran.out.count("Shards on")) == ("", 2)
    assert psql(owner_url, memdb.grants_sql(reporter=reader, scope=["acme"])).stderr == ""
    with memdb.connect(writer_url, embedder=WordEmbedder()) as db:
        use_every_verb(db, list(RECORDS) if citus_first else ["texts"])
        for scope in ("acme", "other"):
            db.scope(scope).texts().add(keyed(**{scope: "note"}))
        assert complaints(db) == []
    for node in citus.node_urls(cluster_url):
        assert run_sql(node, "select has_function_privilege('public', 'memdb.analyze_grown_tables()', 'execute')") == [
            (False,)
        ]
    assert run_sql(reader_url, "select key from memdb_report.texts") == [("acme",)]
    assert run_sql(reader_url, "select key from memdb_report.search_scope('{acme}', 'texts', 'default', 'note')")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        run_sql(reader_url, "select * from memdb.rows_of_report_texts(1)")


@pytest.mark.citus
def test_each_statement_of_a_search_and_of_a_write_is_one_task(db, monkeypatch):
    texts, run, tasks = db.texts(), PsycopgConnection._rows, {}
    texts.add(numbered(5))

    def explained(connection, sql, parameters):
        if "run_statement(" in sql:
            plan = [line.strip() for (line,) in run(connection, f"explain {sql}", parameters)]
            tasks[parameters["statement"]] = [
                line.split(" dbname")[0] for line in plan if line.startswith(("Task C", "Node"))
            ]
        return run(connection, sql, parameters)

    monkeypatch.setattr(PsycopgConnection, "_rows", explained)
    assert texts.add(keyed(new="zebra")) == 1
    assert keys(texts.search("zebra", 1)) == ["new"]
    assert all(any(part in sql for sql in tasks) for part in ("insert into memdb.entries", "memdb.weigh_query"))
    [(count, node)] = {tuple(lines) for lines in tasks.values()}
    assert count == "Task Count: 1" and node.startswith("Node: host=")


@pytest.mark.citus
def test_a_transaction_across_workers_is_whole_even_if_one_is_lost_before_the_commit(db, url, sql, apart):
    with pytest.raises(memdb.ServerError), db.transaction() as tx:
        for texts in apart:
            tx.texts(texts.name).add(keyed(lost="note"))
        with worker_down(url, *sql(PLACE, [apart[1].name])[0][1:]):
            pass
    with db.transaction() as tx:
        for texts in apart:
            tx.texts(texts.name).add(keyed(kept="note"))
    assert [keys(texts.scan()) for texts in apart] == [["first", "kept"]] * 2


@pytest.mark.citus
def test_a_write_whose_only_worker_is_lost_before_the_commit_is_not_acknowledged(db, url, sql, apart):
    with pytest.raises(memdb.ServerError), db.transaction() as tx:
        tx.texts(apart[0].name).add(keyed(lost="note"))
        with worker_down(url, *sql(PLACE, [apart[0].name])[0][1:]):
            pass
    assert keys(apart[0].scan()) == ["first"]


@pytest.mark.citus
def test_with_one_worker_down_the_others_collections_work_and_its_own_name_it(db, url, sql, apart):
    up, down = apart
    [(_, host, port)] = sql(PLACE, [down.name])
    with worker_down(url, host, port):
        assert up.add(keyed(more="zebra")) == up.update(["more"], set={"metadata.n": 1}) == 1
        assert (keys(up.search("zebra", 1)), up.count(), up.delete(["first"])) == (["more"], 2, 1)
        for call in (lambda: down.search("note"), lambda: down.add("more"), lambda: down.get("first")):
            with pytest.raises(memdb.ServerError, match=f"a worker of the Citus cluster.*{port}"):
                call()
        for name in map("new {}".format, range(8)):
            assert db.texts(name).add("note") == db.texts(name).clear() == 1
        assert any(str(port) in complaint for complaint in complaints(db))
        up.drop()
    assert (keys(down.search("note")), complaints(db)) == (["first"], [])


@pytest.mark.citus
def test_with_any_worker_down_a_collection_that_does_not_exist_is_empty(db, url, sql):
    for worker in sql("select nodename, nodeport from pg_dist_node where groupid <> 0"):
        with worker_down(url, *worker):
            assert (db.texts("absent").count(), db.texts("absent").get("a")) == (0, None)


@pytest.mark.citus
def test_a_write_is_undone_if_the_callers_own_tables_fail_to_commit(db, url, sql):
    db.texts().add(keyed(a="first"))
    sql("create table orders (n int)")
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.connect().execution_options(isolation_level="SERIALIZABLE") as a, engine.connect() as b:
        for n, connection in enumerate([a, b.execution_options(isolation_level="SERIALIZABLE")]):
            connection.exec_driver_sql("select count(*) from orders")
            connection.exec_driver_sql(f"insert into orders values ({n})")
        db.using(b).texts().add(keyed(b="second"))
        a.commit()
        with pytest.raises(sqlalchemy.exc.OperationalError, match="could not serialize"):
            b.commit()
    assert db.texts().get("b") is None


@pytest.mark.citus
def test_a_transaction_of_a_client_from_before_fails_at_most_once(cluster_url):
    with memdb.connect(cluster_url, embedder=None) as owner, memdb.connect(cluster_url, embedder=None) as earlier:
        owner.migrate()
        earlier.texts().add(keyed(a="first"))
        owner.distribute()
        with suppress(memdb.MemdbError), earlier.transaction() as tx:
            tx.texts().page(limit=2)
        with earlier.transaction() as tx:
            assert [text.key for text in tx.texts().page(limit=2).items] == ["a"]
    for node in citus.node_urls(cluster_url):
        is_open = "select has_function_privilege('public', 'memdb.index_vectors'::regproc, 'execute')"
        assert run_sql(node, is_open) == [(False,)]


@pytest.mark.citus
def test_a_shard_moves_with_its_hnsw_index_and_loses_no_acknowledged_write(db, url, sql, apart, thresholds):
    thresholds(index_from_rows=20)
    texts, stop, acknowledged = apart[0], Event(), []
    texts.add(numbered(30))
    [(shard, *source)], [(_, *target)] = (sql(PLACE, [each.name]) for each in apart)

    def write(name):
        for key in itertools.takewhile(lambda _: not stop.is_set(), map(f"{name} {{}}".format, itertools.count())):
            texts.add(memdb.Text(key=key, text=f"note {key}", metadata={"n": 1}))
            acknowledged.append(key)
            assert texts.get(key) is not None

    def wait_for_writes():
        earlier = len(acknowledged)
        until(lambda: len(acknowledged) > earlier + 5 or any(writer.done() for writer in writers))

    with ThreadPoolExecutor(2) as threads:
        writers = [threads.submit(write, name) for name in "ab"]
        try:
            wait_for_writes()
            sql("select citus_move_shard_placement(%s, %s, %s, %s, %s, 'force_logical')", [shard, *source, *target])
            wait_for_writes()
        finally:
            stop.set()
    assert [writer.result() for writer in writers] == [None, None]
    assert sql(PLACE, [texts.name]) == [(shard, *target)]
    assert sorted(keys(texts.scan({"metadata.n": 1}))) == sorted([*acknowledged, "k00001"])
    assert keys(texts.search("note w7", 1, mode="vector")) == ["k00007"]
    assert (faults(url), complaints(db), len(hnsw_indexes(url))) == ({}, [], 1)


@pytest.mark.citus
@pytest.mark.parametrize("case", ["to a new worker", "to one that was read", "away and back"])
def test_an_export_whose_shard_moves_fails_and_leaves_no_file(db, sql, apart, tmp_path, case):
    [(first_shard, *target)], [(shard, *source)] = (sql(PLACE, [each.name]) for each in apart)
    moves = [[*source, *target]]
    if case == "away and back":
        for name in map("z{}".format, itertools.count()):
            db.texts(name).add("note")
            [(shard, *place)] = sql(PLACE, [name])
            if place == target and shard != first_shard:
                break
        moves = [[*target, *source], [*source, *target]]

    def move(*_):
        while moves:
            sql("select citus_move_shard_placement(%s, %s, %s, %s, %s, 'block_writes')", [shard, *moves.pop(0)])

    exported = apart[1] if case == "to a new worker" else db
    with pytest.raises(memdb.ConflictError, match="moved to another worker"):
        exported.export(tmp_path / "export", progress=move)
    assert list(tmp_path.iterdir()) == []
    assert db.export(tmp_path / "export") == sum(each.count for each in db.collections())


@pytest.mark.citus
def test_after_a_split_the_error_and_doctor_say_to_distribute_again(db, sql):
    db.texts().add(keyed(a="note"))
    [(id_,)] = sql("select id from memdb.collections")
    sql("select isolate_tenant_to_new_shard('memdb.anchors', %s::bigint, 'CASCADE', 'block_writes')", [id_])
    with pytest.raises(memdb.DatabaseError, match="Run: memdb distribute"):
        db.texts().search("note")
    assert "Not distributed over the present shards" in complaints(db)[0]
    db.distribute()
    assert (db.texts().add("note"), len(db.texts().search("note")), complaints(db)) == (1, 2, [])


@pytest.mark.citus
@pytest.mark.parametrize("as_script", [False, True])
def test_a_later_revision_is_distributed_too_and_can_be_undone(db, url, sql, tmp_path, thresholds, as_script):
    thresholds(recheck_seconds=float("inf"))  # this release would refuse the revision
    db.texts().add(keyed(a="note"))
    shutil.copytree(ROOT / "migrations", tmp_path / "migrations")
    shutil.copy(ROOT / "alembic.ini", tmp_path)
    (tmp_path / "migrations" / "versions" / "9000_stars.py").write_text(LATER_REVISION.format(head=HEAD))
    status, output = alembic(url, "upgrade", *([f"{HEAD}:head", "--sql"] if as_script else ["head"]), folder=tmp_path)
    assert status == 0, output
    if as_script:
        ran = psql(url, "\n".join(line for line in output.splitlines() if not line.startswith("INFO")))
        assert ran.returncode == 0, ran.stderr
    db.texts().add(keyed(b="note"))
    assert sql("select memdb.count_expired(id) from memdb.collections") == [(2,)]
    assert sql("select collection from memdb_report.stars") == [("default",)] * 2
    assert len(db.texts().search("note")) == 2
    assert db._pool.read(distribution.undistributed) == []
    status, output = alembic(url, "downgrade", HEAD, folder=tmp_path)
    assert (status, db.texts().add("note")) == (0, 1), output


@pytest.mark.citus
def test_a_downgrade_and_the_first_release_are_refused(db, url, released):
    with pytest.raises(memdb.SchemaError, match="cannot go below revision 0006"):
        db.migrate("0005")
    with pytest.raises(AssertionError, match="Upgrade memdb to one that knows revision 0007"):
        released("memdb.connect(url, embedder=None).texts().count()", url=url)
