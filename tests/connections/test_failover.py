"""A pooled connection that leads to a server which no longer takes writes."""

import pytest
import sqlalchemy

import memdb
from tests.support.databases import run_sql
from tests.support.samples import keyed


@pytest.mark.parametrize("own_engine", [False, True])
def test_a_write_and_a_transaction_reconnect_and_a_lasting_refusal_is_reported(admin_url, url, embedder, own_engine):
    parsed = sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(parsed)

    def read_only(value):
        run_sql(admin_url, f"alter database {parsed.database} set default_transaction_read_only = {value}")

    def in_transaction(db):
        with db.transaction() as tx:
            return tx.texts().add(keyed(b="x"))

    for write in (lambda db: db.texts().add(keyed(a="x")), in_transaction):
        read_only("on")
        with memdb.connect(engine if own_engine else url, embedder=embedder) as db:
            engine.dispose()
            with pytest.raises(memdb.DatabaseError, match="Writes need the primary"):
                write(db)
            with db.transaction(), db.transaction():
                pass  # leaves read-only connections in the pool
            read_only("off")
            assert write(db) == 1
    engine.dispose()


def test_of_several_hosts_one_that_takes_writes_is_chosen(server, embedder, url):
    writable = sqlalchemy.make_url(url)
    run_sql(server.url, f"create database {writable.database}")
    run_sql(server.url, f"alter database {writable.database} set default_transaction_read_only = on")
    demoted = sqlalchemy.make_url(server.url).query
    second = {"host": writable.host, "port": writable.port or 5432, **writable.query}

    def listing(*hosts):
        query = {name: ",".join(str(host[name]) for host in hosts) for name in ("host", "port")}
        return sqlalchemy.URL.create(
            "postgresql", writable.username, writable.password, None, None, writable.database, query
        )

    with memdb.connect(listing(demoted, second), embedder=embedder) as db:
        assert db.texts().add(keyed(a="x")) == 1
    with memdb.connect(listing(demoted, demoted)) as db, pytest.raises(memdb.SchemaError, match="no memdb schema"):
        db.collections()
