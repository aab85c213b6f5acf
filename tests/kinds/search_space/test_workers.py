import multiprocessing
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import networkx as nx
import pytest
import sqlalchemy

import memdb
from tests.support.graphs import as_networkx, build, keys, nodes
from tests.support.grid_search import SIDE, explore


@pytest.fixture
def no_retries(thresholds):
    """A deadlock must fail the test, and not be hidden by a second try."""
    thresholds(conflict_attempts=1)


def test_eight_processes_complete_every_node_once_though_one_is_killed(shared_url, space, tmp_path):
    space.add(nodes("0 0"))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.grid_search"])
    stuck = context.Event()
    workers = [
        context.Process(target=explore, args=(shared_url, space.name, tmp_path / f"{i}.log", stuck if i == 0 else None))
        for i in range(8)
    ]
    try:
        for worker in workers:
            worker.start()
        assert stuck.wait(120)
        workers[0].kill()
        for worker in workers:
            worker.join(120)
        assert [worker.exitcode for worker in workers] == [-9] + [0] * 7
    finally:
        for worker in workers:
            if worker.is_alive():
                worker.kill()

    completed = Counter(key for log in tmp_path.glob("*.log") for key in log.read_text().splitlines())
    assert completed == {f"{x} {y}": 1 for x in range(SIDE) for y in range(SIDE)}
    assert space.finished()
    assert space.count({"status": "done"}) == space.count() == SIDE**2
    assert (space.get("0 0").visits, space.get("0 0").value) == (SIDE**2, SIDE**2)


def test_of_two_links_that_close_a_cycle_at_once_one_is_refused(space, no_retries):
    barrier = threading.Barrier(2)

    def link(pair):
        barrier.wait(30)
        with suppress(memdb.CycleError):
            space.link(*pair)
            return "linked"
        return "refused"

    with ThreadPoolExecutor(2) as threads:
        for i in range(15):
            a, b, c, d = (f"{name}{i}" for name in "abcd")
            build(space, [(a, b), (c, d)])
            assert sorted(threads.map(link, [(b, c), (d, a)])) == ["linked", "refused"]


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_stale_snapshot_cannot_close_a_cycle(shared_db, shared_url, space, level):
    build(space, ["ab", "cd"])
    url = sqlalchemy.make_url(shared_url).set(drivername="postgresql+psycopg")
    with sqlalchemy.create_engine(url, isolation_level=level, poolclass=sqlalchemy.NullPool).connect() as connection:
        joined = shared_db.using(connection).search_space(space.name)
        assert joined.count() == 4
        space.link("b", "c")
        with pytest.raises(memdb.ConflictError):
            joined.link("d", "a")
        connection.rollback()
        with pytest.raises(memdb.CycleError):
            joined.link("d", "a")
        joined.link("a", "d")
        connection.commit()
    assert keys(space.parents("d")) == ["a", "c"]


def test_a_stale_snapshot_leaves_no_edge_without_its_node(shared_db, shared_url, space):
    build(space, ["ab", "cd"])
    url = sqlalchemy.make_url(shared_url).set(drivername="postgresql+psycopg")
    link, delete = (lambda space: space.link("b", "c")), (lambda space: space.delete(["c"]))
    engine = sqlalchemy.create_engine(url, isolation_level="REPEATABLE READ", poolclass=sqlalchemy.NullPool)
    for meanwhile, stale in ((link, delete), (delete, link)):
        with engine.connect() as connection:
            joined = shared_db.using(connection).search_space(space.name)
            assert joined.count() == 4
            meanwhile(space)
            with pytest.raises(memdb.ConflictError):
                stale(joined)
    assert keys(space.leaves()) == ["b", "d"]


def test_claim_waits_neither_for_a_writer_nor_for_another_claim(shared_db, space):
    space.add(nodes("a", "b", "c"))
    with ThreadPoolExecutor(1) as other, shared_db.transaction() as tx:
        mine = tx.search_space(space.name)
        mine.complete(mine.claim()[0], children=nodes("uncommitted"), reward=1)
        assert keys(mine.claim()) == ["b"]
        assert other.submit(space.claim, keys=["a", "b"]).result(30) == []
        [claim] = other.submit(space.claim, 9).result(30)
        assert claim.node.key == "c"
        other.submit(space.renew, claim).result(30)
        other.submit(space.release, claim).result(30)


def test_mixed_writers_neither_deadlock_nor_lose_a_reward(space, no_retries):
    others = list("abcdefgh")
    space.add(nodes("root", "leaf", status="kept"))
    space.link("root", "leaf")

    def claim_and_end(chance):
        for claim in space.claim(2, lease=chance.choice([0.001, 60])):
            time.sleep(0.002)
            chance.choice([space.release, lambda c: space.complete(c, children=nodes(*chance.sample(others, 2)))])(
                claim
            )

    steps = [
        lambda chance: space.add(nodes(*chance.sample(others, 4))),
        lambda chance: space.add(nodes("leaf"), parent=chance.choice(others), on_conflict="skip"),
        lambda chance: space.link(*chance.sample(others, 2)),
        lambda chance: space.delete(chance.sample(others, 2)),
        lambda chance: space.prune(chance.choice(others)),
        lambda chance: space.update(["root", "leaf", *others], set={"metadata.n": 1, "example": chance.random()}),
        claim_and_end,
    ]

    def work(seed):
        chance = random.Random(seed)
        for _ in range(40):
            with suppress(memdb.NotFoundError, memdb.CycleError, memdb.ClaimLostError):
                chance.choice(steps)(chance)
            space.backpropagate("leaf", 1)

    with ThreadPoolExecutor(5) as threads:
        list(threads.map(work, range(5)))
    assert [(node.value, node.visits) for node in space.path("root", "leaf")] == [(200, 200)] * 2
    assert nx.is_directed_acyclic_graph(as_networkx(space))
    space.update(where={"status": "claimed"}, set={"status": "open"})
    still_open = keys(space.scan({"status": "open"}))
    assert sorted(keys(space.claim(99))) == still_open
