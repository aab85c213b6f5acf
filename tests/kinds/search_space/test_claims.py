import time

import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

import memdb
from memdb import Node
from tests.support.graphs import build, keys, nodes

BRIEF = 0.001


def expired_claim(space):
    [claim] = space.claim(lease=BRIEF)
    time.sleep(2 * BRIEF)
    return claim


def assert_lost(space, claim):
    before = list(space.scan())
    for attempt in (space.renew, space.release, space.complete):
        with pytest.raises(memdb.ClaimLostError, match=repr(claim.node.key)):
            attempt(claim)
    with pytest.raises(memdb.ClaimLostError):
        space.complete(claim, children=nodes("orphan"), reward=1)
    assert list(space.scan()) == before


def test_claims_go_to_the_highest_value_and_then_to_the_oldest(space):
    space.add([*nodes("z", "y", value=1), Node(key="low", value=-1), Node(key="closed", value=9, status="done")])
    space.add([*nodes("a", value=1), *nodes("top", value=2)])
    assert keys(space.claim(2)) == ["top", "y"]
    assert keys(space.claim(9)) == ["z", "a", "low"]
    assert space.claim() == []


def test_claims_follow_changes_of_value_and_status(space):
    space.add([*nodes("a", "b", "c"), *nodes("d", status="later", value=1)])
    space.backpropagate("c", 5)
    space.update(["b"], set={"value": 3})
    space.update(["d"], set={"status": "open"})
    space.update(["a"], set={"status": "hopeless"})
    assert keys(space.claim(9)) == ["c", "b", "d"]


def test_keys_are_claimed_in_the_order_given_and_intersect_with_where(space):
    space.add(Node(key=key, value=i, metadata={"odd": i % 2 == 1}) for i, key in enumerate("abcdef"))
    assert space.claim(keys=[]) == space.claim(0) == []
    assert keys(space.claim(2, keys=["gone", "a", "a", "c", "e"])) == ["a", "c"]
    assert keys(space.claim(9, keys=["a", "b", "e"], where={"metadata.odd": True})) == ["b"]
    assert keys(space.claim(where={"value": {"$lt": 5}, "status": "open", "key": {"$ne": "%s $1 :name"}})) == ["e"]
    assert keys(space.claim(9)) == ["f", "d"]


def test_the_status_shows_a_claim_while_it_lasts(space):
    space.add(nodes("a"))
    [claim] = space.claim()
    assert claim.node == space.get("a") == Node(key="a", status="claimed")
    assert (space.count({"status": "claimed"}), space.count({"status": "open"}), space.finished()) == (1, 0, False)
    space.release(claim)
    assert_lost(space, claim)
    assert space.get("a").status == "open"
    expired_claim(space)
    assert (space.get("a").status, space.finished()) == ("open", False)


def test_complete_adds_new_children_and_only_links_known_ones(space, embedder):
    build(space, [("root", "a")])
    known = Node(key="known", content="old", value=7, visits=2, status="done")
    space.add([known])
    [claim] = space.claim(keys=["a"])
    space.complete(claim, children=nodes("known", "new", content="fresh"), reward=0.5)
    assert space.children("a") == [known, Node(key="new", content="fresh")]
    assert space.path("root", "a") == [
        *nodes("root", value=0.5, visits=1),
        *nodes("a", value=0.5, visits=1, status="done"),
    ]
    assert_lost(space, claim)
    for claim in space.claim(9):
        assert not space.finished()
        space.complete(claim)
    assert space.finished()
    assert space.get("root").visits == 1


def test_a_failed_complete_changes_nothing_and_keeps_the_claim(space):
    build(space, ["ab"])
    [claim] = space.claim(keys=["b"])
    before = list(space.scan())
    with pytest.raises(memdb.CycleError):
        space.complete(claim, children=nodes("new", "a"), reward=1)
    with pytest.raises(memdb.InvalidInputError):
        space.complete(claim, children=[*nodes("new"), "junk"], reward=1)
    assert list(space.scan()) == before
    space.complete(claim, reward=0)
    assert space.get("a").visits == 1


def test_an_ended_lease_is_lost_only_when_another_worker_takes_the_node(space):
    space.add(nodes("a"))
    first, second = expired_claim(space), expired_claim(space)
    assert_lost(space, first)
    space.add(nodes("better", value=1))
    assert keys(space.claim()) == ["better"]
    space.complete(second)
    assert space.get("a").status == "done"


def test_renew_starts_the_lease_again(db, sql):
    space = db.search_space()
    space.add(nodes("a"))
    [claim] = space.claim(lease=500)
    sql("update memdb.frontier set leased_until = now()")
    space.renew(claim)
    assert sql("select leased_until - now() between '400s' and '500s' from memdb.frontier") == [(True,)]
    assert space.claim() == []


def test_a_lease_runs_from_the_claim_not_from_the_start_of_its_transaction(db, sql):
    db.search_space().add(nodes("a"))
    with db.transaction() as tx:
        tx.search_space().count()
        [(later,)] = sql("select now()")
        tx.search_space().claim(lease=60)
    assert sql("select leased_until - '60s'::interval > %s from memdb.frontier", [later]) == [(True,)]


def test_a_claim_survives_its_node_being_updated_or_added_again(space):
    space.add(nodes("a"))
    [claim] = space.claim()
    space.update(["a"], set={"value": 2, "metadata.seen": True})
    space.add([claim.node])
    space.add(nodes("a", content="edited"))
    assert space.claim() == []
    space.complete(claim)
    assert space.get("a") == Node(key="a", content="edited", status="done")


@pytest.mark.parametrize(
    "interfere",
    [
        lambda space: space.delete(["a"]),
        lambda space: space.prune("a"),
        lambda space: space.clear(),
        lambda space: space.drop(),
        lambda space: space.add(nodes("a", status="done")),
        lambda space: space.update(where={"status": "claimed"}, set={"status": "open"}),
    ],
)
def test_a_claim_is_lost_with_its_node_and_does_not_come_back_with_the_key(space, interfere):
    space.add(nodes("a"))
    [claim] = space.claim()
    interfere(space)
    assert_lost(space, claim)
    space.add(nodes("a"))
    assert_lost(space, claim)
    assert keys(space.claim(9)) == ["a"]


def test_a_node_copied_while_claimed_is_open(space):
    space.add(nodes("a", status="claimed"))
    assert space.get("a").status == "open"
    with pytest.raises(memdb.InvalidInputError, match="Use claim"):
        space.update(["a"], set={"status": "claimed"})


@pytest.mark.parametrize(
    "bad", [{"n": -1}, {"n": 10_001}, {"lease": 0}, {"lease": 1e300}, {"keys": "a"}, {"where": {"colour": 1}}]
)
def test_bad_arguments_are_refused(space, bad):
    with pytest.raises(memdb.InvalidInputError, match=f"^{next(iter(bad))} |colour"):
        space.claim(**bad)


def test_the_list_of_claims_is_not_a_claim(space):
    with pytest.raises(memdb.InvalidInputError, match="one of the claims"):
        space.complete([])


def test_removed_nodes_leave_no_rows(db, sql):
    for statement in ("delete from memdb.nodes", "delete from memdb.entries", "truncate memdb.nodes"):
        build(db.search_space(), ["ab"])
        sql(statement)
        for table in ("entries", "nodes", "edges", "frontier"):
            assert sql(f"select count(*) from memdb.{table}") == [(0,)], (statement, table)
    build(db.search_space(), ["ab"])
    db.search_space().drop()
    for table in ("nodes", "edges", "frontier", "graphs"):
        assert sql(f"select count(*) from memdb.{table}") == [(0,)]


async def test_a_search_runs_in_an_asyncpg_transaction(shared_db, shared_url, space):
    space.add(nodes("a"))
    engine = create_async_engine(sqlalchemy.make_url(shared_url).set(drivername="postgresql+asyncpg"))
    async with engine.connect() as connection:
        joined = shared_db.using(connection).search_space(space.name)
        [claim] = await joined.aclaim(keys=["a"], where={"visits": 0})
        await joined.arenew(claim)
        await joined.acomplete(claim, children=nodes("b"), reward=1)
        assert keys(await joined.apath("a", "b")) == ["a", "b"]
        assert keys(await joined.aleaves()) == keys([await joined.abest_child("a")]) == ["b"]
        await connection.rollback()
    await engine.dispose()
    assert list(space.scan()) == nodes("a")
