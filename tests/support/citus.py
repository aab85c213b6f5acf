"""When MEMDB_TEST_URL names a Citus coordinator, a test's database is made on every node, and distributed."""

import os
from contextlib import contextmanager
from functools import cache

import psycopg
import pytest
import sqlalchemy

from memdb.engine.schema_files import statements

# Few, since each test copies them all; and more than one for each worker, so that one can move.
SHARDS = 4


@cache
def worker_urls(admin_url):
    """The same URL for each worker. There are none on plain PostgreSQL."""
    with psycopg.connect(admin_url) as connection:
        if connection.execute("select to_regclass('pg_dist_node')").fetchone() == (None,):
            return []
        nodes = connection.execute("select nodename, nodeport from pg_dist_node where groupid <> 0 order by 1, 2")
        url = sqlalchemy.make_url(admin_url)
        return [url.set(host=host, port=port).render_as_string(hide_password=False) for host, port in nodes]


def on_citus():
    return bool((url := os.environ.get("MEMDB_TEST_URL")) and worker_urls(url))


def node_urls(url):
    """The URL, and that of the same database on each worker, if the URL leads to the coordinator."""
    given, admin = sqlalchemy.make_url(url), os.environ.get("MEMDB_TEST_URL")
    if not on_citus() or (given.host, given.port) != (sqlalchemy.make_url(admin).host, sqlalchemy.make_url(admin).port):
        return [url]
    return [url, *(in_database(worker, given.database) for worker in worker_urls(admin))]


def in_database(url, name):
    return sqlalchemy.make_url(url).set(database=name).render_as_string(hide_password=False)


@contextmanager
def adding_nodes(admin_url):
    """Adding a node alters its roles, which all its databases share, so the processes of a run take turns."""
    with psycopg.connect(admin_url, autocommit=True) as connection:
        connection.execute("select pg_advisory_lock(0)")
        yield


def form_cluster(admin_url, name):
    """Each database has a cluster of its own. This gives the database `name` that of `admin_url`."""
    for node in [admin_url, *worker_urls(admin_url)]:
        with psycopg.connect(in_database(node, name), autocommit=True) as connection:
            connection.execute("create extension citus")
    with psycopg.connect(admin_url) as connection:
        nodes = connection.execute("select nodename, nodeport, groupid from pg_dist_node order by 3").fetchall()
    with adding_nodes(admin_url), psycopg.connect(in_database(admin_url, name), autocommit=True) as connection:
        for host, port, group in nodes:
            connection.execute(
                f"select {'citus_add_node' if group else 'citus_set_coordinator_host'}(%s, %s)", (host, port)
            )
        connection.execute(f"alter database {name} set citus.shard_count = {SHARDS}")


def allow_connections(node, name, allowed):
    with psycopg.connect(node, autocommit=True) as connection:
        connection.execute(f"alter database {name} allow_connections {allowed}")
        ended = "select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = %s and not %s"
        connection.execute(ended, (name, allowed))


@contextmanager
def worker_down(url, host, port):
    """For this database only: the worker ends its connections, and takes no more."""
    address = sqlalchemy.make_url(url)
    worker = address.set(host=host, port=port, database="postgres").render_as_string(hide_password=False)
    allow_connections(worker, address.database, False)
    try:
        yield
    finally:
        allow_connections(worker, address.database, True)


@pytest.fixture
def cluster_url(admin_url, create_database):
    """An empty database on every node."""
    url = create_database()
    form_cluster(admin_url, sqlalchemy.make_url(url).database)
    return url


def close_database(admin_url, name):
    """A database can be copied or dropped only while nobody is connected, and Citus keeps a process in each."""
    for node in [admin_url, *worker_urls(admin_url)]:
        allow_connections(node, name, False)


def run_script(connection, sql):
    """Citus passes on a change only if it comes alone, and refuses triggers unless they are asked for."""
    connection.execute("set citus.enable_unsafe_triggers = on")
    if len(each := list(statements(sql))) == 1:
        return connection.execute(sql)
    with connection.transaction():
        cursors = [connection.execute(statement) for statement in each]
    return cursors[0]


def beside(collection, sql):
    """The rows of a query on the server that holds the collection, in the handle's own transaction."""
    known = collection._ref.remembered() or collection._ref.refresh()
    return collection._provider.read(lambda connection: connection.rows(sql, collection=known.id))


def total(connection, count):
    """The number that a query gives. In a distributed database, the sum of what it gives on each shard."""
    if connection.execute("select to_regproc('memdb.run_statement')").fetchone() == (None,):
        return connection.execute(count).fetchone()[0]
    keys = """select min(n) from generate_series(1::bigint, 2000) n
              group by get_shard_id_for_distribution_column('memdb.anchors', n)"""
    on_shard = """select * from memdb.run_statement(%(key)s, %(count)s, '{}', true, '0') result(n bigint)
                  where (select count(*) from memdb.anchors where collection_id = %(key)s::bigint) >= 0"""
    return sum(
        connection.execute(on_shard, {"key": key, "count": count}).fetchone()[0]
        for (key,) in connection.execute(keys).fetchall()
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "plain(reason): needs plain PostgreSQL; `make test-citus` leaves it out")
    config.addinivalue_line("markers", "citus: needs a Citus cluster; only `make test-citus` runs it")


def pytest_collection_modifyitems(config, items):
    unsuited = "plain" if on_citus() else "citus"
    left_out = [item for item in items if item.get_closest_marker(unsuited)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


if __name__ == "__main__" and not on_citus():
    raise SystemExit("Set MEMDB_TEST_URL to a superuser's URL of a Citus coordinator that has two workers or more.")
