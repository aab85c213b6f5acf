import pytest
import sqlalchemy

import memdb
from memdb.embedded import Server
from memdb.embedded.programs import install
from tests.migrations.tools import alembic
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
