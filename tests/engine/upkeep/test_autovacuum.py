"""Retiring a vector table on a server whose autovacuum starts at once, and then crawls."""

import time

import numpy as np
import pytest

import memdb
from tests.support.audit import faults, hnsw_indexes
from tests.support.databases import run_sql
from tests.support.samples import numbered
from tests.support.servers import scratch_server

VECTORS = np.random.default_rng(0).standard_normal((2000, 64))


@pytest.fixture(scope="module")
def eager_url(tmp_path_factory):
    server = scratch_server(tmp_path_factory.mktemp("autovacuum"), fsync="off", autovacuum_naptime="1s")
    url = server.start()
    with memdb.connect(url) as db:
        db.migrate()
    yield url
    server.stop()


@pytest.mark.parametrize(("verb", "tables_left"), [("clear", 0), ("optimize", 1)])
def test_a_table_that_autovacuum_holds_is_dropped_when_it_retires(eager_url, thresholds, verb, tables_left):
    thresholds(index_from_rows=50)
    with memdb.connect(eager_url, embedder=None) as db:
        texts = db.texts()
        texts.drop()
        texts.add(numbered(2000), vectors=VECTORS)
        [(old,)] = run_sql(eager_url, "select 'memdb.' || table_name from memdb.vector_sets")
        crawl = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
        run_sql(eager_url, f"alter table {old} set ({crawl})")
        with memdb.connect(eager_url) as other:  # a session that ends reports its dead rows at once
            other.texts().delete(where={"metadata.n": {"$gte": 1000}})
        deadline = time.monotonic() + 60
        while not run_sql(eager_url, "select 1 from pg_stat_progress_vacuum where relid = %s::regclass", [old]):
            assert time.monotonic() < deadline, "autovacuum never came"
            time.sleep(0.1)

        getattr(texts, verb)()
    assert run_sql(eager_url, "select to_regclass(%s)", [old]) == [(None,)]
    assert (len(hnsw_indexes(eager_url)), faults(eager_url)) == (tables_left, {})
