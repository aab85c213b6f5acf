import pytest
import sqlalchemy

import memdb
from memdb.connections.revisions import HEAD
from tests.migrations.tools import psql, schema_of
from tests.support.commands import memdb_command
from tests.support.databases import run_sql
from tests.support.every_verb import records


@pytest.mark.parametrize("options", [[], ["--check"], ["--to", "base"]])
def test_it_never_falls_back_to_the_embedded_server(options, tmp_path, monkeypatch):
    ran = memdb_command("migrate", *options)
    assert ran.status == 1 and "set MEMDB_URL" in ran.err
    monkeypatch.setenv("MEMDB_URL", "")
    ran = memdb_command("migrate", *options)
    assert ran.status == 1 and "URL is empty" in ran.err
    assert not (tmp_path / "memdb-home").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--url", "postgresql:///unused", "--to", "917"], "no revision '917'"),
        (["--url", "postgresql:///unused", "--to", ""], "no revision ''"),
        (["--sql", "--from", "x"], "no revision 'x'"),
        (["--check", "--sql"], "--check goes with neither"),
        (["--from", "0001"], "--from goes with --sql"),
    ],
)
def test_bad_options_are_named(options, message):
    ran = memdb_command("migrate", *options)
    assert ran.status != 0 and message in ran.err and ran.out == ""


def test_check_fails_until_the_schema_is_up_to_date(create_database, monkeypatch):
    url = create_database()
    monkeypatch.setenv("MEMDB_URL", url)
    assert memdb_command("migrate", "--check").status == 1
    assert run_sql(url, "select to_regnamespace('memdb')") == [(None,)]
    assert memdb_command("migrate", "--to", "2").out.endswith("from revision base to 0002.\n")
    behind = memdb_command("migrate", "--check")
    assert behind.status == 1 and "revision 0002" in behind.err
    assert memdb_command("migrate").out.endswith(f"from revision 0002 to {HEAD}.\n")
    assert memdb_command("migrate").out.startswith("Nothing to do")
    assert memdb_command("migrate", "--check").status == 0


@pytest.mark.plain(reason="distribute changes the functions and views")
def test_the_script_makes_the_same_schema_whole_or_in_steps(create_database, url):
    whole, in_steps = create_database(), create_database()
    assert psql(whole, memdb_command("migrate", "--sql").out).returncode == 0
    for span in (["--to", "0001"], ["--from", "0001"]):
        assert psql(in_steps, memdb_command("migrate", "--sql", *span).out).returncode == 0
    assert schema_of(whole) == schema_of(in_steps) == schema_of(url)
    assert memdb_command("migrate", "--check", "--url", in_steps).status == 0


def test_a_plain_role_can_run_the_script(create_database, create_role):
    admin = create_database()
    role, url = create_role(admin)
    run_sql(admin, f"create extension vector; grant create on database {sqlalchemy.make_url(url).database} to {role}")
    ran = psql(url, memdb_command("migrate", "--sql").out)
    assert (ran.returncode, ran.stderr) == (0, "")


def test_the_script_stops_at_an_error_or_the_wrong_start_and_changes_nothing(create_database):
    url = create_database()
    run_sql(url, "create schema memdb_report")
    before = schema_of(url)
    for start, message in (("base", "memdb_report"), ("0002", "starts at revision 0002, but the database is at base")):
        ran = psql(url, memdb_command("migrate", "--sql", "--from", start).out)
        assert ran.returncode == 3 and message in ran.stderr and ran.stderr.count("ERROR") == 1
    assert schema_of(url) == before


@pytest.mark.plain(reason="a distributed database refuses the downgrade")
def test_a_downgrade_asks_only_if_it_destroys_data_and_can_be_undone(run, db, url, sql, thresholds):
    fresh = schema_of(url)
    thresholds(index_from_rows=5)
    for kind in ("texts", "experiences", "skills", "search_space", "knowledge"):
        getattr(db, kind)().add(records(kind, range(5)))
    assert run("migrate", "--to", "0003").status == 0
    refused = run("migrate", "--to", "0001")
    assert refused.status == 1 and "destroys knowledge/default, search_space/default." in refused.err
    assert "--yes" in refused.err and sql("select count(*) from memdb.entries") == [(25,)]

    assert run("migrate", "--to", "0001", "--yes").status == 0
    assert run("migrate").status == 0
    assert [(info.kind, info.count) for info in db.collections()] == [("experiences", 5), ("skills", 5), ("texts", 5)]
    assert run("doctor").status == 0

    assert run("migrate", "--to", "base", stdin=b"y\n", terminal=True).status == 0
    left = """select relname from pg_class where relnamespace::regnamespace::text ~ '^memdb' and relkind <> 'i'
              union all select proname from pg_proc where pronamespace::regnamespace::text ~ '^memdb'"""
    assert sql(left) == [("alembic_version",)]
    assert psql(url, run("migrate", "--sql").out).returncode == 0
    assert schema_of(url) == fresh


@pytest.mark.plain(reason="a distributed database refuses the downgrade")
def test_a_script_that_destroys_data_asks_too(run, url, sql):
    down = ["migrate", "--sql", "--from", "head", "--to", "base"]
    refused = run(*down)
    assert (refused.status, refused.out) == (1, "") and "--yes" in refused.err
    assert psql(url, run(*down, "--yes").out).returncode == 0
    assert sql("select to_regclass('memdb.entries')") == [(None,)]


@pytest.mark.plain(reason="a distributed database refuses the downgrade")
def test_the_way_back_to_the_release_names_what_is_lost_and_keeps_the_rest(run, db, sql):
    db.texts().add(memdb.Text(key="kept", text="Une étude in C#"))
    db.texts().feedback("kept", helped=True, query="music")
    db.facts().remember("Lives in Lisbon", topic="home")
    db.messages().add("We moved")
    db.scope("alice").texts().add("private")
    refused = run("migrate", "--to", "0004")
    assert refused.status == 1 and all(each in refused.err for each in ("all feedback", "facts/", "messages/", "alice"))

    assert run("migrate", "--to", "0004", "--yes").status == 0
    assert sql("select key from memdb.entries") == [("kept",)]
    assert run("migrate").status == 0
    assert [hit.item.key for hit in db.texts().search("étude", mode="keyword")] == ["kept"]
    assert db.texts().usage("kept").helped == 0
    assert run("doctor").status == 0


@pytest.mark.plain(reason="a distributed database refuses the downgrade")
def test_a_downgrade_does_not_take_the_applications_objects_with_it(run, sql):
    sql("create table public.pins (collection bigint references memdb.collections)")
    refused = run("migrate", "--to", "base", "--yes")
    assert refused.status == 1 and "changed nothing" in refused.err and "depend" in refused.err
    assert run("migrate", "--check").status == 0


@pytest.mark.plain(reason="a distributed database refuses the downgrade")
def test_a_downgrade_in_python_destroys_nothing_unless_it_is_confirmed(db, url):
    db.scope("alice").texts().add("kept")
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        for downgrade in (db.migrate, lambda to: memdb.migrate(connection, to)):
            with pytest.raises(memdb.InvalidInputError, match=r"destroy texts/default --scope alice.*confirm="):
                downgrade("0004")
    assert db.scope("alice").texts().count() == 1
    told = []
    assert (db.migrate("0004", confirm=told.extend)[1], told) == ("0004", ["texts/default --scope alice"])
