"""The documented steps take a logical subscriber through an upgrade."""

import re
from pathlib import Path

import psycopg
import pytest

import memdb
from tests.support.audit import faults
from tests.support.citus import in_database
from tests.support.databases import run_sql
from tests.support.servers import reachable_folder, scratch_server
from tests.support.waiting import until

pytestmark = pytest.mark.system
MANUAL = (Path(__file__).parents[2] / "docs/deployment.md").read_text("utf-8")


@pytest.fixture
def urls():
    with reachable_folder() as folder:
        server = scratch_server(folder, wal_level="logical", wal_retrieve_retry_interval="100ms", fsync="off")
        admin = server.start()
        for name in ("publisher", "subscriber"):
            run_sql(admin, f"create database {name}")
        yield in_database(admin, "publisher"), in_database(admin, "subscriber")
        server.stop()


def migrate(url, to=None):
    with memdb.connect(url) as db:
        db.migrate(to)


def wait_until_copied(subscriber):
    until(lambda: not run_sql(subscriber, "select 1 from pg_subscription_rel where srsubstate <> 'r'"))


def test_a_subscriber_follows_its_publisher_through_an_upgrade(urls, released):
    publisher, subscriber = urls
    for url in urls:
        migrate(url, "0004")
    released(
        "memdb.connect(url, embedder=None).texts().add([memdb.Text(key='a', text='old')], vectors=[[1, 0]])",
        url=publisher,
    )
    run_sql(subscriber, "truncate memdb.compatibility, memdb.alembic_version")
    run_sql(publisher, "create publication name for tables in schema memdb")
    # On one server, a subscription cannot make its own slot.
    run_sql(publisher, "select pg_create_logical_replication_slot('name', 'pgoutput')")
    run_sql(subscriber, f"create subscription name connection '{publisher}' publication name with (create_slot = off)")
    wait_until_copied(subscriber)

    migrate(subscriber)
    migrate(publisher)
    [steps] = re.findall(r"```sql\n(SET session_replication_role.*?)```", MANUAL, re.DOTALL)
    with psycopg.connect(subscriber, autocommit=True) as connection:
        for step in steps.splitlines():
            connection.execute(step)
    wait_until_copied(subscriber)

    with memdb.connect(publisher, embedder=None) as source, memdb.connect(subscriber, embedder=None) as copy:
        source.texts("new").add(memdb.Text(key=str(n), text=f"note w{n}") for n in range(600))
        until(lambda: copy.texts("new").count() == 600)
        assert [hit.item.key for hit in copy.texts("new").search("w7")] == ["7"]
        assert [hit.item.text for hit in copy.texts().search("", mode="vector", vector=[1, 0])] == ["old"]
    assert faults(subscriber) == {}
