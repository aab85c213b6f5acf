"""The pytest plugin's fixtures. Each imports what it needs, so that a run which uses none stays quick."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack

import pytest

import memdb
from memdb.testing import HashEmbedder, ScriptedLLM


def _execute(url: str, statements: str) -> None:
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statements)


@pytest.fixture(scope="session")
def _memdb_url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A migrated database for the run, on the server at MEMDB_TEST_URL or else on a temporary one."""
    import sqlalchemy

    from memdb.embedded import Server, default_server

    with ExitStack() as stack:
        if not (given := os.environ.get("MEMDB_TEST_URL")):
            folder, programs = tmp_path_factory.mktemp("memdb"), default_server().home / "programs"
            server = Server(folder, programs=programs, settings={"fsync": "off", "shared_buffers": "64MB"})
            stack.callback(server.stop)
            given = server.start()
        admin, name = sqlalchemy.make_url(given).set(drivername="postgresql"), f"memdb_test_{uuid.uuid4().hex}"
        _execute(admin.render_as_string(hide_password=False), f"create database {name}")
        stack.callback(_execute, admin.render_as_string(hide_password=False), f"drop database {name} with (force)")
        url = admin.set(database=name).render_as_string(hide_password=False)
        with memdb.connect(url) as db:
            db.migrate()
        yield url


@pytest.fixture
def memdb_embedder() -> HashEmbedder:
    """The embedder of `memdb_db`."""
    return HashEmbedder()


@pytest.fixture
def memdb_llm() -> ScriptedLLM:
    """An LLM to pass as `llm=`. Add to its `replies`, and read its `prompts`."""
    return ScriptedLLM()


@pytest.fixture
def memdb_db(
    _memdb_url: str, memdb_embedder: HashEmbedder, monkeypatch: pytest.MonkeyPatch
) -> Iterator[memdb.Database]:
    """An empty `Database`. MEMDB_URL names it during the test, so code that connects by itself finds it too."""
    # A transaction that an earlier test left open would hold its locks.
    _execute(
        _memdb_url,
        """select pg_terminate_backend(pid) from pg_stat_activity where state <> 'idle'
             and (datname, usename) = (current_database(), current_user) and pid <> pg_backend_pid();
           delete from memdb.collections;
           delete from memdb.tokens;
           select memdb.drop_retired_tables()""",
    )
    monkeypatch.setenv("MEMDB_URL", _memdb_url)
    with memdb.connect(_memdb_url, embedder=memdb_embedder) as db:
        yield db
