"""Choosing what to work on: priorities, attempts, final statuses, and the walk to a leaf."""

import asyncio
import io
import time

import pytest

import memdb
from memdb import Node
from tests.support.graphs import build, keys, nodes

SKIP = ["claimed", "dead end"]


def test_rewards_do_not_move_a_node_that_has_a_priority(space):
    space.add([Node(key="a", priority=1), Node(key="b", priority=3), Node(key="c", value=2), Node(key="d")])
    space.backpropagate("a", 50)
    space.update(["d"], set={"priority": 9})
    assert keys(space.claim(where={"priority": {"$lt": 5}})) == ["b"]
    assert [(claim.node.key, claim.node.priority) for claim in space.claim(9)] == [("d", 9), ("c", None), ("a", 1)]


def test_without_its_priority_a_node_is_queued_by_value_again(space):
    space.add([Node(key="a", value=5, priority=0), Node(key="b", value=1)])
    space.update(["a"], set={"priority": None})
    assert keys(space.claim(2)) == ["a", "b"]


def test_a_priority_survives_an_export(space):
    space.add([Node(key="a", value=5), Node(key="b", priority=6)])
    space.export(file := io.StringIO())
    space.clear()
    space.restore(io.StringIO(file.getvalue()))
    assert [(claim.node.key, claim.node.priority) for claim in space.claim(2)] == [("b", 6), ("a", None)]


@pytest.mark.parametrize("choice", [{}, {"keys": ["poison", "fine"]}, {"where": {"visits": 0}}])
def test_a_node_that_keeps_failing_is_given_up_and_the_next_is_claimed(space, choice):
    space.add([Node(key="poison", value=1), Node(key="fine")])
    [first] = space.claim(max_attempts=2, **choice)
    space.release(first)
    [second] = space.claim(max_attempts=2, lease=0.001, **choice)
    time.sleep(0.002)
    [third] = space.claim(max_attempts=2, **choice)
    assert [(c.node.key, c.attempt) for c in (first, second, third)] == [("poison", 1), ("poison", 2), ("fine", 1)]
    assert space.get("poison").status == "given up"
    with pytest.raises(memdb.ClaimLostError):
        space.complete(second)
    space.complete(third)
    assert space.finished()

    space.update(["poison"], set={"status": "open"})
    assert [claim.attempt for claim in space.claim(max_attempts=2)] == [1]


def test_a_last_attempt_that_still_runs_is_left_alone(space):
    space.add(nodes("a"))
    [claim] = space.claim(max_attempts=1)
    assert space.claim(max_attempts=1) == []
    space.complete(claim)
    assert space.get("a").status == "done"


def test_giving_up_does_not_wait_for_a_writer(db):
    space = db.search_space("busy", embedder=None)
    space.add([Node(key="poison", value=1), Node(key="fine")])
    space.release(space.claim()[0])
    with db.transaction() as writer:
        writer.search_space("busy").update(["poison"], set={"visits": 1})
        assert keys(space.claim(2, max_attempts=1)) == ["fine"]
    assert (space.claim(max_attempts=1), space.get("poison").status) == ([], "given up")


def test_complete_sets_a_status_of_the_callers_own(space):
    build(space, [("r", "a")])
    [claim] = space.claim(keys=["a"])
    for status in ("open", "claimed", None):
        with pytest.raises(memdb.InvalidInputError, match="status"):
            space.complete(claim, status=status)
    space.complete(claim, status="dead end", reward=-1)
    assert [(node.status, node.value) for node in space.scan()] == [("dead end", -1), ("open", -1)]


def test_skipped_children_are_passed_over_until_their_lease_ends(space):
    build(space, [("r", "a"), ("r", "b"), ("r", "c")])
    space.update(["a"], set={"status": "dead end"})
    [claim] = space.claim(keys=["b"])
    assert keys([space.best_child("r"), space.best_child("r", skip=SKIP)]) == ["a", "c"]
    assert space.best_child("r", skip=[*SKIP, "open"]) is None
    space.release(claim)
    space.claim(keys=["b"], lease=0.001)
    time.sleep(0.002)
    assert space.best_child("r", skip=SKIP).key == "b"


def test_select_follows_the_best_children_and_backs_out_of_closed_branches(space):
    build(space, [("r", "a"), ("r", "b"), ("a", "a1"), ("a", "a2"), ("b", "b1")])
    for key, reward in (("a1", 1), ("a2", 2), ("b1", 0)):
        space.backpropagate(key, reward)
    chosen = []
    while leaf := asyncio.run(space.aselect("r", 0, skip=SKIP)):
        chosen += keys(space.claim(keys=[leaf.key]))
    assert chosen == ["a2", "a1", "b1"]
    assert keys([space.select("r", 0), space.select("b1")]) == ["a2", "b1"]
    assert space.select("b1", skip=SKIP) is None
    with pytest.raises(memdb.NotFoundError):
        space.select("nowhere")


def test_select_tries_each_node_once_however_many_ways_lead_to_it(space):
    build(space, [(f"{i}{a}", f"{i + 1}{b}") for i in range(40) for a in "xy" for b in "xy"])
    space.update(["40x", "40y"], set={"status": "dead end"})
    assert space.select("0x", skip=SKIP) is None


def test_bad_choices_are_refused(space):
    with pytest.raises(memdb.InvalidInputError, match="skip must be a list of statuses"):
        space.select("r", skip="claimed")
    with pytest.raises(memdb.InvalidInputError, match="max_attempts"):
        space.claim(max_attempts=0)
