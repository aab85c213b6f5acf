from types import SimpleNamespace

import psycopg
import pytest
import sqlalchemy

import memdb
from tests.migrations.tools import psql
from tests.support.commands import memdb_command
from tests.support.databases import run_sql
from tests.support.every_verb import RECORDS, key, records, use_every_verb

OURS = "('memdb'::regnamespace, 'memdb_report'::regnamespace)"


@pytest.fixture
def site(create_database, create_role):
    """A locked-down database: a plain role migrates it, and pgvector is in a schema that only that role may use."""
    admin = create_database()
    database = sqlalchemy.make_url(admin).database
    (owner, owner_url), (writer, writer_url) = create_role(admin), create_role(admin, "App's-\"$$-writer")
    reporter, reporter_url = create_role(admin)
    run_sql(
        admin,
        f"""revoke all on database {database} from public; revoke all on schema public from public;
            grant connect, create on database {database} to {owner} with grant option;
            create schema extensions; create extension vector schema extensions;
            grant usage on schema extensions to {owner}""",
    )
    assert memdb_command("migrate", "--url", owner_url).status == 0
    script = memdb_command("grants", "--writer", writer, "--reporter", reporter).out
    for url in (owner_url, admin):
        ran = psql(url, script)
        assert (ran.returncode, ran.stderr) == (0, "")
    return SimpleNamespace(admin=admin, owner=owner_url, writer=writer_url, reporter=reporter_url)


def refused(url, statements):
    """Those of the statements that the role has no right to run."""
    found = []
    with psycopg.connect(url) as connection:
        for statement in statements:
            try:
                connection.execute(statement)
            except psycopg.errors.InsufficientPrivilege:
                found.append(statement)
            connection.rollback()
    return found


def test_the_writer_does_all_that_the_library_does_and_owns_nothing(site, embedder, caplog, thresholds, tmp_path):
    with memdb.connect(site.writer, embedder=embedder) as db:
        db.migrate()
        use_every_verb(db)
        alice = db.scope("alice")
        alice.facts().remember("Lives in Berlin", topic="home")
        alice.facts().extract("I moved", llm=lambda _: '{"replace": [{"fact": 1, "text": "Lives in Lisbon"}]}')
        alice.recall("Lives in Lisbon").feedback(helped=True)
        assert [alice.facts().usage(alice.facts().history("home")[1].key).helped, alice.erase()] == [1, 1]
        thresholds(index_from_rows=5)
        db.texts().add(records("texts", range(5)))
        db.experiences(embedder=None).add(records("experiences", range(5)))
    assert [message for message in caplog.messages if "The LLM's reply" not in message] == []
    file = tmp_path / "export.jsonl"
    for command in (["doctor"], ["report"], ["export", "experiences", file], ["add", "experiences/copy", file]):
        ran = memdb_command(*command, "--url", site.writer)
        assert ran.status == 0, ran
    owned = "select count(*) from pg_shdepend where deptype = 'o' and refobjid = quote_ident(current_user)::regrole"
    assert run_sql(site.writer, owned) == [(0,)]
    [(vacuumed, has_maintain)] = run_sql(
        site.admin,
        """select vacuum_count > 0, current_setting('server_version_num')::int >= 170000
           from pg_stat_user_tables where relname = 'postings'""",
    )
    assert vacuumed == has_maintain
    beyond = [
        "drop table memdb.postings",
        "truncate memdb.postings",
        "create table memdb.mine (id int)",
        "update memdb.alembic_version set version_num = '9'",
        "delete from memdb.compatibility",
        "delete from memdb.reader_scopes",
    ]
    assert refused(site.writer, beyond) == beyond


def test_the_reporter_reads_views_and_searches_and_nothing_else(site, embedder, thresholds):
    thresholds(index_from_rows=5)
    with memdb.connect(site.writer, embedder=embedder) as db:
        for kind in RECORDS:
            getattr(db, kind)().add(records(kind, range(5)))
        db.search_space().link(key(0), key(1))
    views = run_sql(site.admin, "select 'memdb_report.' || viewname from pg_views where schemaname = 'memdb_report'")
    assert len(views) >= 7
    for (view,) in views:
        assert run_sql(site.reporter, f"table {view}") == run_sql(site.admin, f"table {view}")
    assert run_sql(site.reporter, "select key from memdb_report.search('texts', 'default', 'w3', 5)") == [(key(3),)]
    assert memdb_command("report", "--url", site.reporter).status == 0

    held = f"""select relnamespace::regnamespace::text, privilege, count(*) from pg_class,
                 unnest('{{select,insert,update,delete,truncate,references,trigger}}'::text[]) privilege
               where relnamespace in {OURS} and relkind in ('r', 'v') and has_table_privilege(oid, privilege)
               group by 1, 2"""
    assert run_sql(site.reporter, held) == [("memdb_report", "select", len(views))]
    beyond = ["table memdb.entries", "select memdb.drop_retired_tables()", "create table memdb_report.mine (id int)"]
    assert refused(site.reporter, beyond) == beyond
    with memdb.connect(site.reporter) as db, pytest.raises(memdb.DatabaseError, match="memdb grants"):
        db.texts().clear()


def test_the_rights_cover_what_later_migrations_create(site):
    run_sql(
        site.owner,
        """create table memdb.later (id bigserial); create view memdb_report.later as table memdb.later;
           create function memdb.later() returns int security definer return 1;
           revoke execute on function memdb.later from public""",
    )
    assert run_sql(site.writer, "insert into memdb.later default values returning id + memdb.later()") == [(2,)]
    assert run_sql(site.reporter, "table memdb_report.later") == [(1,)]


def test_definer_functions_fix_their_search_path_and_are_closed(sql):
    definers = sql(f"""select proname, 'search_path=pg_catalog, pg_temp' = any (proconfig),
                         has_function_privilege('public', oid, 'execute')
                       from pg_proc where prosecdef and pronamespace in {OURS} and proname !~ '^rows_of_report_' """)
    assert {"index_vectors", "search"} <= {row[0] for row in definers}
    assert {row[1:] for row in definers} == {(True, False)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give --writer"),
        (["--writer", ""], "1 to 63 bytes"),
        (["--writer", "a" * 64], "1 to 63 bytes"),
        (["--reporter", "two\nlines"], "printable"),
        (["--reporter", "PUBLIC"], "every role"),
        (["--writer", "app", "--reporter", "app"], "two roles"),
    ],
)
def test_bad_roles_are_named(options, message):
    ran = memdb_command("grants", *options)
    assert ran.status != 0 and message in ran.err and ran.out == ""
