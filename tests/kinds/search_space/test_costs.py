"""What graph calls cost, in index entries and pages read, which do not depend on the machine."""

import itertools

import pytest
import sqlalchemy

from tests.support.citus import beside
from tests.support.graphs import build, link_all, nodes

TABLES = "('nodes', 'edges', 'frontier')"
READ = f"""select sum(pg_stat_get_xact_tuples_returned(oid)), sum(pg_stat_get_xact_blocks_fetched(oid)) from pg_class
           where relnamespace = 'memdb'::regnamespace and split_part(relname, '_', 1) in {TABLES}"""


@pytest.fixture
def cost(db, url):
    """A function from a call on the space to the rows and pages that it reads, all on one connection."""
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:

        def measure(call):
            space = db.using(connection).search_space()
            [before] = beside(space, READ)
            call(space)
            [after] = beside(space, READ)
            connection.commit()
            return after[0] - before[0], after[1] - before[1]

        yield measure


def test_small_steps_stay_small_in_a_graph_that_was_tiny_when_analyzed(db, sql, cost, monkeypatch):
    monkeypatch.setattr("memdb.engine.upkeep.tasks.analyze_grown_tables", lambda connection, address: None)
    space, fresh = db.search_space(), (f"new {i}" for i in itertools.count())

    def new_root(space, child):
        space.add(nodes(key := next(fresh)))
        space.link(key, child)

    def step(space, key):
        [claim] = space.claim(keys=[key])
        space.renew(claim)
        space.complete(claim, children=nodes(next(fresh)), reward=1)

    def calls(top, bottom, aside):
        return {
            "new leaf": lambda space: space.add(nodes(next(fresh)), parent=bottom),
            "new root": lambda space: new_root(space, top),
            "children": lambda space: space.children(top),
            "parents": lambda space: space.parents(bottom),
            "best child": lambda space: space.best_child(top),
            "claim": lambda space: space.release(space.claim()[0]),
            "filtered claim": lambda space: space.release(space.claim(where={"visits": 0})[0]),
            "step": lambda space: (space.add(nodes(aside)), step(space, aside)),
            "finished": lambda space: space.finished(),
            "prune": lambda space: space.prune(aside),
        }

    build(space, ["ab"])
    sql("analyze")
    for _ in range(7):  # enough for PostgreSQL to settle on its plans
        for call in calls("a", "b", "c").values():
            cost(call)
    build(space, itertools.pairwise(map(str, range(2000))))
    rows = {name: cost(call)[0] for name, call in calls("0", "1999", "c").items()}
    assert {name: read for name, read in rows.items() if read >= 60} == {}
    assert cost(lambda space: space.descendants("0"))[0] > 2000


def test_removing_a_node_reads_few_pages_of_edges_that_were_none_when_analyzed(db, sql, cost):
    space = db.search_space()
    sql("alter table memdb.edges set (autovacuum_enabled = off)")
    build(space, ["ab"])
    space.unlink("a", "b")
    sql("analyze")
    space.add(nodes(*map(str, range(150))))
    link_all(space, itertools.combinations(map(str, range(150)), 2))
    leaves = [f"leaf {i}" for i in range(40)]
    space.add(nodes(*leaves), parent="a")
    assert cost(lambda space: space.delete(leaves))[1] < 25 * len(leaves)
    assert sql("select count(*) from memdb.edges") == [(150 * 149 // 2,)]


def test_finished_claims_do_not_slow_the_next(db, sql, cost, thresholds):
    space = db.search_space()
    space.add(nodes(*map(str, range(6000))))
    fresh = cost(lambda space: space.claim())[1]
    sql("alter table memdb.frontier set (autovacuum_enabled = off)")
    sql("update memdb.nodes set status = 'done' where entry_id < 5900")
    thresholds(claims_per_sweep=1)
    space.complete(space.claim()[0])
    assert cost(lambda space: space.claim())[1] <= fresh + 5
