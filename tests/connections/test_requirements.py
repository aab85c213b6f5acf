import pytest
import sqlalchemy

import memdb
from memdb.embedded import Server
from memdb.embedded.programs import install
from tests.migrations.tools import alembic, psql
from tests.support.commands import memdb_command
from tests.support.databases import run_sql
from tests.support.servers import SMALL, programs_cache, reachable_folder


class WithOldPgvector(Server):
    @property
    def bin(self):
        return super().bin.parent.with_name(f"postgresql-{self.major}-old-pgvector") / "bin"

    def _install(self):
        self.home.mkdir(parents=True, exist_ok=True)
        install(self.bin.parent, [f"postgresql {self.major}.*", "pgvector <0.8"])


def assert_named_everywhere(url, message):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:") + "&client_encoding=utf8")
    with memdb.connect(url) as db, engine.connect() as connection:
        for use in (db.collections, db.migrate, db.using(connection).texts().count):
            with pytest.raises(memdb.ServerError, match=message):
                use()
    engine.dispose()
    ran = memdb_command("doctor", "--url", url)
    assert ran.status == 1 and message in ran.out
    status, output = alembic(url, "upgrade", "head")
    assert status != 0 and message in output


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_is_named(empty_url, encoding):
    name = sqlalchemy.make_url(empty_url).database
    run_sql(empty_url, f"create database {name}_old template template0 encoding '{encoding}' locale 'C'")
    assert_named_everywhere(empty_url.replace(name, f"{name}_old"), f"encoding is {encoding}, and memdb needs UTF-8")


@pytest.mark.plain(reason="it edits one node's catalog")
@pytest.mark.parametrize(("version", "scripted"), [("0.8.0.google-3", False), ("0.10-dev", True)])
def test_only_the_leading_numbers_of_pgvectors_version_count(empty_url, version, scripted):
    called = "update pg_extension set extversion = '{}' where extname = 'vector'".format
    run_sql(empty_url, f"create extension vector; {called('0.7.4.google-1')}")
    assert "too old: memdb needs 0.8" in psql(empty_url, memdb.migration_sql(to="0001")).stderr
    with memdb.connect(empty_url, embedder=None) as db:
        with pytest.raises(memdb.ServerError, match="too old"):
            db.migrate()
        run_sql(empty_url, called(version))
        if scripted:
            assert psql(empty_url, memdb.migration_sql()).returncode == 0
        db.migrate()
        assert db.texts().add("hello") == 1


@pytest.fixture
def folder():
    with reachable_folder() as made:
        yield made


@pytest.mark.system
@pytest.mark.parametrize(("major", "message"), [(14, "too old: memdb needs 15"), (17, "too old: memdb needs 0.8")])
def test_an_old_server_or_pgvector_is_named(folder, major, message):
    old = WithOldPgvector(folder / "old", major=major, programs=programs_cache(), settings=SMALL)
    try:
        url = old.start()
        with memdb.connect(url) as db, pytest.raises(memdb.MemdbError, match=message):
            db.migrate()
        run_sql(url, "create extension vector")
        assert_named_everywhere(url, message)
    finally:
        old.stop()
