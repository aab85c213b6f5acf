import os
import uuid

import pytest
import sqlalchemy

import memdb
from tests.support.databases import run_sql
from tests.support.servers import reachable_folder, scratch_server


@pytest.fixture(scope="session")
def _own_server():
    major = int(os.environ.get("MEMDB_TEST_POSTGRES", "18"))
    with reachable_folder() as folder:
        server = scratch_server(folder, major, fsync="off")
        yield server
        server.stop()


@pytest.fixture
def server(_own_server):
    """A server that a test may stop, kill or reconfigure."""
    _own_server.start()
    return _own_server


@pytest.fixture
def empty_url(server):
    name = f"test_{uuid.uuid4().hex[:16]}"
    run_sql(server.url, f"create database {name}")
    return sqlalchemy.make_url(server.url).set(database=name).render_as_string()


@pytest.fixture
def own_db(empty_url, embedder):
    with memdb.connect(empty_url, embedder=embedder) as db:
        db.migrate()
        yield db
