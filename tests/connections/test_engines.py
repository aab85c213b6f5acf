import logging
import socket
import traceback
from urllib.parse import quote

import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

import memdb
from memdb.connections.bounds import Bounds
from memdb.connections.engines import create_engine
from memdb.connections.urls import parse_url
from tests.migrations.tools import alembic
from tests.support.commands import memdb_command
from tests.support.databases import run_sql

PASSWORD = "hunter%2@w/?#:"


@pytest.fixture
def guarded(server, empty_url):
    """All of a URL after the password, for the role `guarded`, which needs one."""
    if not run_sql(server.url, "select 1 from pg_roles where rolname = 'guarded'"):
        run_sql(server.url, f"create role guarded login superuser password '{PASSWORD}'")
        rules = server.data / "pg_hba.conf"
        rules.write_text("local all guarded scram-sha-256\n" + rules.read_text())
        server.stop()
        server.start()
    return "@" + empty_url.partition("@")[2]


def test_every_spelling_connects_and_migrates_and_shows_no_password(guarded, caplog):
    caplog.set_level(logging.DEBUG)
    assert alembic(f"postgres://guarded:{quote(PASSWORD, safe='')}{guarded}", "upgrade", "head") == (0, "")
    for scheme in ("postgres", "postgresql", "postgresql+psycopg2", "postgresql+asyncpg", " PostgreSQL"):
        for password in (PASSWORD, quote(PASSWORD, safe="")):
            with memdb.connect(f"{scheme}://guarded:{password}{guarded}\n") as db:
                db.migrate()
                assert db.collections() == []
                assert "guarded@" in repr(db) and "hunter" not in repr(db)
    assert "hunter" not in caplog.text


def test_no_error_shows_the_password(guarded):
    for url, error, message in [
        (f"postgresql://guarded:hunter3{guarded}", memdb.ServerError, "password authentication failed"),
        (f"postgresql://guarded{guarded}&password=hunter3", memdb.ServerError, "password authentication failed"),
        (f"postgresql://guarded:hunter3{guarded}&sslmod=x", memdb.MemdbError, "sslmod"),
        (f"mysql://guarded:hunter3{guarded}", memdb.InvalidInputError, "not of the form"),
        ("postgresql://guarded:hunter3", memdb.InvalidInputError, "not of the form"),
        ("user=guarded password=hunter3", memdb.InvalidInputError, "not of the form"),
    ]:
        with pytest.raises(error, match=message) as caught:
            memdb.connect(url).collections()
        assert "hunter" not in "".join(traceback.format_exception(caught.value))
        for command in ("migrate", "doctor"):
            ran = memdb_command(command, "--url", url)
            assert ran.status == 1 and message in ran.out + ran.err and "hunter" not in ran.out + ran.err


@pytest.mark.parametrize(
    ("option", "message"),
    [("pgbouncer=true", 'option "pgbouncer"'), ("connect_timeout=soon", "connect_timeout"), ("port=$PORT", "a number")],
)
def test_a_bad_option_is_blamed_on_the_url(tmp_path, option, message):
    for verb in ("collections", "migrate"):
        with pytest.raises(memdb.InvalidInputError, match=f"The database URL.*{message}"):
            getattr(memdb.connect(f"postgresql://app@/app?host={tmp_path}&{option}"), verb)()


def test_an_at_sign_among_the_options_is_not_the_passwords():
    url = parse_url("postgresql://me:a@b@db.example/app?application_name=me@work")
    assert (url.password, url.host, url.query) == ("a@b", "db.example", {"application_name": "me@work"})


def test_the_urls_own_timeouts_win():
    query = create_engine("postgresql:///app?connect_timeout=3", Bounds()).url.query
    assert (query["connect_timeout"], query["tcp_user_timeout"]) == ("3", "30000")


def test_a_server_that_refuses_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://app@127.0.0.1:{closed.getsockname()[1]}/app"
        db = memdb.connect(url)
        for use in (db.collections, db.migrate, db.texts().clear, db.transaction().__enter__):
            with pytest.raises(memdb.ServerError, match=f"Cannot reach PostgreSQL at {url}: Connection refused"):
                use()


def test_a_server_that_never_answers_is_given_up_on_after_one_try(monkeypatch):
    monkeypatch.delenv("PGCONNECT_TIMEOUT", raising=False)
    assert create_engine("postgresql:///app", Bounds()).url.query["connect_timeout"] == "10"
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "2")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        with pytest.raises(memdb.ServerError, match=r"Cannot reach PostgreSQL at .*timeout expired"):
            memdb.connect(f"postgresql://app@127.0.0.1:{silent.getsockname()[1]}/app").texts().count()
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_an_engine_for_another_database_is_refused():
    with pytest.raises(memdb.InvalidInputError, match="one for PostgreSQL, not for sqlite"):
        memdb.connect(sqlalchemy.create_engine("sqlite://"))


@pytest.mark.parametrize(
    ("written", "query"),
    [
        ("me:a,b%2F@h1:5432,h2:5433/app", {"host": "h1,h2", "port": "5432,5433"}),
        ("me@h1,[::1]:6432/app?sslmode=require", {"host": "h1,::1", "port": "5432,6432", "sslmode": "require"}),
        ("me@h1,h2/app", {"host": "h1,h2"}),
        ("me@%2Fvar%2Frun%2Fpostgresql/app", {"host": "/var/run/postgresql"}),
        ("me@/app?ssl=require&prepared_statement_cache_size=0", {"sslmode": "require"}),
    ],
)
def test_hosts_are_read_as_libpq_reads_them(written, query):
    url = parse_url(f"postgresql://{written}")
    assert (url.username, url.host, url.database, url.query) == ("me", None, "app", query)


def test_a_list_of_hosts_a_socket_folder_and_an_async_engine_connect(own_db, empty_url, tmp_path):
    url = sqlalchemy.make_url(empty_url)
    folder, nobody = quote(url.query["host"], safe=""), quote(str(tmp_path), safe="")
    own_db.texts().add([memdb.Text(key="a", text="a")])
    for source in (
        f"postgresql://postgres@{folder}/{url.database}",
        f"postgresql://postgres@{nobody}:5432,{folder}:5432/{url.database}",
        create_async_engine(url.set(drivername="postgresql+asyncpg")),
        create_async_engine(url.set(drivername="postgresql+psycopg")),
    ):
        with memdb.connect(source) as db:
            assert db.texts().count() == 1
