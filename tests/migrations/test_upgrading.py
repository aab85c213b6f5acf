import sys
import time
from datetime import timedelta
from subprocess import PIPE, STDOUT, Popen

import psycopg
import pytest
import sqlalchemy
from alembic.script import ScriptDirectory

import memdb
from memdb.connections import revisions as migrations
from memdb.connections.revisions import HEAD
from memdb.kinds import KINDS
from tests.migrations.tools import alembic, schema_of, start_alembic
from tests.support.commands import memdb_command
from tests.support.databases import run_sql
from tests.support.every_verb import use_every_verb
from tests.support.samples import numbered

REVISION = "select version_num from memdb.alembic_version"


def database_of(url):
    return sqlalchemy.make_url(url).database


@pytest.mark.plain(reason="it downgrades")
@pytest.mark.parametrize("lost", ["pins of facts", "past facts"])
def test_a_downgrade_asks_before_it_destroys_a_pin_or_a_history(db, lost):
    facts = db.facts()
    facts.remember("Lives in Berlin", topic="home", pinned=lost == "pins of facts")
    facts.remember("Stays in Rome", topic="home", ttl=timedelta(microseconds=1) if lost == "past facts" else None)
    db.sweep()
    with pytest.raises(memdb.InvalidInputError, match=f"would destroy the {lost}"):
        db.migrate("0006")
    assert facts.history("home")[0].text == "Lives in Berlin"


def test_the_revisions_written_out_are_alembics():
    scripts = ScriptDirectory.from_config(migrations.alembic_config())
    assert scripts.get_heads() == [HEAD]
    assert [script.revision for script in scripts.walk_revisions()] == sorted(migrations.REVISIONS, reverse=True)
    lost = []
    memdb.migration_sql("head", "base", confirm=lost.extend)
    assert lost == [*KINDS, "any kind in a scope"]


@pytest.mark.plain(reason="distribute changes the functions and views")
def test_alembic_the_command_and_the_method_make_one_schema(create_database, url):
    by_alembic, by_command = create_database(), create_database()
    assert alembic(by_alembic, "upgrade", "head") == (0, "")
    assert memdb_command("migrate", "--url", by_command).status == 0
    assert "CREATE TABLE memdb.postings" in schema_of(url)
    assert schema_of(by_alembic) == schema_of(by_command) == schema_of(url)


@pytest.mark.parametrize(("url", "message"), [(None, "Set MEMDB_URL"), ("", "URL is empty")])
def test_alembic_never_falls_back_to_the_embedded_server(url, message, tmp_path):
    status, output = alembic(url, "upgrade", "head")
    assert status != 0 and message in output and "Traceback" not in output
    assert not (tmp_path / "memdb-home").exists()


def test_alembic_check_is_clean_with_an_hnsw_index_and_sees_a_difference(db, url, sql, thresholds):
    thresholds(index_from_rows=5)
    db.texts().add(numbered(5))
    sql("create table public.orders (id int)")
    assert sql("select count(*) from pg_indexes where indexdef like '%USING hnsw%'") == [(1,)]
    # The search path of a role named memdb.
    sql(f"alter database {database_of(url)} set search_path = memdb, public")
    assert alembic(url, "check") == (0, "No new upgrade operations detected.\n")
    sql("alter table memdb.skills add stray int")
    status, output = alembic(url, "check")
    assert status != 0 and "stray" in output


def test_eight_processes_migrate_at_once_and_outwait_the_lock_timeout(create_database):
    url = create_database()
    run_sql(url, f"alter database {database_of(url)} set lock_timeout = '200ms'")
    run_sql(url, f"alter database {database_of(url)} set default_transaction_isolation = serializable")
    waiting = """select count(*) from pg_locks where locktype = 'advisory' and not granted
                 and database = (select oid from pg_database where datname = current_database())"""
    method = [sys.executable, "-c", "import memdb, sys; memdb.connect(sys.argv[1]).migrate()", url]
    command = [sys.executable, "-m", "memdb.cli", "migrate", "--url", url]
    with psycopg.connect(url) as gate:
        gate.execute("select pg_advisory_xact_lock(hashtextextended('memdb migrations', 0))")
        processes = [Popen(each, stdout=PIPE, stderr=STDOUT, text=True) for each in [method, command] * 3]
        processes += [start_alembic(url, "upgrade", "head") for _ in range(2)]
        while run_sql(url, waiting) != [(8,)] and all(process.poll() is None for process in processes):
            time.sleep(0.2)
        time.sleep(0.3)
    outputs = [process.communicate(timeout=300)[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * 8, outputs
    assert run_sql(url, REVISION) == [(HEAD,)]


@pytest.mark.parametrize(("setting", "seconds"), [("0", 5), ("100ms", 0.1)])
def test_a_migration_gives_up_on_a_lock_and_changes_nothing(create_database, setting, seconds):
    url = create_database()
    run_sql(url, f"alter database {database_of(url)} set lock_timeout = '{setting}'")
    memdb_command("migrate", "--url", url, "--to", "0001")
    before = schema_of(url)
    with psycopg.connect(url) as other, memdb.connect(url) as db:
        other.execute("lock memdb.entries in row exclusive mode")
        started = time.monotonic()
        with pytest.raises(memdb.SchemaError, match=r"changed nothing.*lock timeout.*Run it again"):
            db.migrate()
        assert time.monotonic() - started >= seconds
        assert schema_of(url) == before
        other.rollback()
        db.migrate()
        assert db.collections() == []


def test_a_failure_in_the_last_revision_undoes_them_all(create_database):
    url = create_database()
    run_sql(url, "create schema memdb_report")
    before = schema_of(url)
    with memdb.connect(url) as db, pytest.raises(memdb.SchemaError, match=r"changed nothing.*memdb_report"):
        db.migrate()
    assert schema_of(url) == before


def test_migrating_leaves_no_setting_or_lock_on_the_callers_engine(create_database):
    url = sqlalchemy.make_url(create_database()).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(url, pool_size=1, max_overflow=0, isolation_level="AUTOCOMMIT")
    state = """select current_setting('search_path'), current_setting('lock_timeout'), pg_backend_pid(),
               (select count(*) from pg_locks where pid = pg_backend_pid() and locktype = 'advisory')"""
    with engine.connect() as connection:
        before = connection.exec_driver_sql(state).one()
    memdb.connect(engine).migrate()
    with engine.connect() as connection:
        assert connection.exec_driver_sql(state).one() == before
        assert connection.exec_driver_sql(REVISION).scalar() == HEAD
    engine.dispose()


def test_a_plain_role_is_told_what_to_ask_for_and_works_with_pgvector_outside_its_path(
    create_database, create_role, embedder
):
    admin = create_database()
    role, url = create_role(admin)
    with memdb.connect(url, embedder=embedder) as db:
        with pytest.raises(memdb.SchemaError, match="CREATE on the database"):
            db.migrate()
        run_sql(admin, f"grant create on database {database_of(admin)} to {role}")
        with pytest.raises(memdb.SchemaError, match=r"CREATE EXTENSION vector;$"):
            db.migrate()
        run_sql(admin, 'create schema "Add ons"; create extension vector schema "Add ons"')
        with pytest.raises(memdb.SchemaError, match="GRANT USAGE") as refusal:
            db.migrate()
        run_sql(admin, str(refusal.value).rpartition("run: ")[2])
        # Later revisions must find pgvector by themselves.
        assert memdb_command("migrate", "--url", url, "--to", "0001").status == 0
        db.migrate()
        use_every_verb(db, ["texts"])


@pytest.mark.plain(reason="a distributed database refuses the downgrade")
def test_a_schema_that_is_behind_is_named(url, db):
    memdb_command("migrate", "--url", url, "--to", "0003")
    with pytest.raises(memdb.SchemaError, match=rf"revision 0003.*needs {HEAD}.*memdb migrate.*alembic upgrade head"):
        db.texts().count()


def test_an_incompatible_schema_is_named_even_to_a_handle_that_is_open(db, url, sql, thresholds):
    db.texts().add(numbered(1))
    sql("update memdb.alembic_version set version_num = '9000'")
    thresholds(recheck_seconds=0)
    for use in (lambda: db.texts().clear(), db.collections, db.migrate):
        with pytest.raises(memdb.SchemaError, match=r"9000.*incompatible.*Upgrade memdb.*9000"):
            use()
    check = memdb_command("migrate", "--check", "--url", url)
    assert check.status == 1 and "incompatible" in check.err
    status, output = alembic(url, "upgrade", "head")
    assert status != 0 and "incompatible" in output
    assert sql("select count(*) from memdb.entries") == [(1,)]
