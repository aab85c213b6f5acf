"""One real PostgreSQL for the run, and a database of its own for each test.

MEMDB_TEST_POSTGRES picks the major version. MEMDB_TEST_URL, a superuser's URL, names a running server to use instead.
"""

import os
import uuid

import psycopg
import pytest
import sqlalchemy

import memdb
from tests.support import citus
from tests.support.embedders import WordEmbedder
from tests.support.servers import reachable_folder, scratch_server

# Before a statement, this keeps triggers from firing, on Citus's workers too.
UNTRIGGERED = "set local citus.propagate_set_commands = local; set local session_replication_role = replica; "


def run_sql(url, sql, parameters=None):
    with psycopg.connect(url, autocommit=True) as connection:
        if citus.on_citus() and parameters is None:
            cursor = citus.run_script(connection, sql)
        else:
            cursor = connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def admin_url():
    if url := os.environ.get("MEMDB_TEST_URL"):
        yield url
        return
    major = int(os.environ.get("MEMDB_TEST_POSTGRES", "18"))
    with reachable_folder() as folder:
        # Tests of durability start servers of their own.
        server = scratch_server(folder, major, fsync="off", shared_buffers="256MB")
        yield server.start()
        server.stop()


def _databases(admin_url):
    made, nodes = [], [admin_url, *citus.worker_urls(admin_url)]

    def create(options=""):
        name = f"test_{uuid.uuid4().hex[:16]}"
        made.append(name)
        for node in nodes:
            run_sql(node, f"create database {name} {options}")
        return citus.in_database(admin_url, name)

    yield create
    for name in made:
        if len(nodes) > 1:
            citus.close_database(admin_url, name)
        for node in nodes:
            run_sql(node, f"drop database if exists {name} with (force)")


@pytest.fixture(scope="session")
def create_lasting_database(admin_url):
    """A function from CREATE DATABASE options to the URL of a new database, kept for the whole run."""
    yield from _databases(admin_url)


@pytest.fixture
def create_database(admin_url):
    """A function from CREATE DATABASE options to the URL of a new, empty database."""
    yield from _databases(admin_url)


@pytest.fixture(scope="session")
def migrated(admin_url, create_lasting_database):
    """The CREATE DATABASE option that gives a migrated database."""
    url = create_lasting_database()
    name = sqlalchemy.make_url(url).database
    if citus.on_citus():
        citus.form_cluster(admin_url, name)
    with memdb.connect(url) as db:
        db.migrate()
        if citus.on_citus():
            db.distribute()
    if citus.on_citus():
        citus.close_database(admin_url, name)
    return f"template {name}"


@pytest.fixture
def url(create_database, migrated):
    return create_database(migrated)


@pytest.fixture
def sql(url):
    """Runs plain SQL in the test's database, and returns its rows."""
    return lambda statement, parameters=None: run_sql(url, statement, parameters)


@pytest.fixture
def embedder():
    return WordEmbedder()


@pytest.fixture
def db(url, embedder):
    with memdb.connect(url, embedder=embedder) as database:
        yield database


@pytest.fixture(scope="session")
def shared_url(create_lasting_database, migrated):
    """One database for the tests that need only a collection of their own, which is quicker to make."""
    return create_lasting_database(migrated)


@pytest.fixture
def shared_db(shared_url, embedder):
    with memdb.connect(shared_url, embedder=embedder) as database:
        yield database


@pytest.fixture
def own_name():
    return uuid.uuid4().hex


@pytest.fixture
def texts(shared_db, own_name):
    return shared_db.texts(own_name)


@pytest.fixture
def space(shared_db, own_name):
    return shared_db.search_space(own_name)


@pytest.fixture(scope="session")
def create_role(admin_url):
    """A function from a database's URL to the name of a new role with no rights, and its URL for that database."""
    made = []

    def create(url, prefix="role"):
        name = f"{prefix}_{uuid.uuid4().hex[:12]}"
        made.append(psycopg.sql.Identifier(name).as_string())
        run_sql(url, f"create role {made[-1]} login password 'test'")
        return name, sqlalchemy.make_url(url).set(username=name, password="test").render_as_string(hide_password=False)

    yield create
    for quoted in made:
        for node in [admin_url, *citus.worker_urls(admin_url)]:
            run_sql(node, f"drop role if exists {quoted}")
