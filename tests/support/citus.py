"""When MEMDB_TEST_URL names a Citus coordinator, a test's database is made on every node, and distributed."""

import os
from functools import cache

import psycopg
import sqlalchemy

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


def in_database(url, name):
    return sqlalchemy.make_url(url).set(database=name).render_as_string(hide_password=False)


def form_cluster(admin_url, name):
    """Each database has a cluster of its own. This gives the database `name` that of `admin_url`."""
    for node in [admin_url, *worker_urls(admin_url)]:
        with psycopg.connect(in_database(node, name), autocommit=True) as connection:
            connection.execute("create extension citus")
    with psycopg.connect(admin_url) as connection:
        nodes = connection.execute("select nodename, nodeport, groupid from pg_dist_node order by 3").fetchall()
    with psycopg.connect(in_database(admin_url, name), autocommit=True) as connection:
        for host, port, group in nodes:
            connection.execute(
                f"select {'citus_add_node' if group else 'citus_set_coordinator_host'}(%s, %s)", (host, port)
            )
        connection.execute(f"alter database {name} set citus.shard_count = {SHARDS}")


def close_template(admin_url, name):
    """A database can be copied only while nobody is connected, and Citus keeps a process connected to each."""
    for node in [admin_url, *worker_urls(admin_url)]:
        with psycopg.connect(node, autocommit=True) as connection:
            connection.execute(f"alter database {name} allow_connections false")
            connection.execute(
                "select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = %s", (name,)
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
