import logging
import socket
import traceback
from urllib.parse import quote

import pytest
import sqlalchemy

import memdb
from memdb.connections.engines import create_engine, parse_url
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
    query = create_engine("postgresql:///app?connect_timeout=3").url.query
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
    assert create_engine("postgresql:///app").url.query["connect_timeout"] == "10"
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "2")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        with pytest.raises(memdb.ServerError, match=r"Cannot reach PostgreSQL at .*timeout expired"):
            memdb.connect(f"postgresql://app@127.0.0.1:{silent.getsockname()[1]}/app").texts().count()
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_an_engine_for_another_database_is_refused():
    with pytest.raises(memdb.InvalidInputError, match="sync one for PostgreSQL"):
        memdb.connect(sqlalchemy.create_engine("sqlite://"))
