"""`update`: increments, paths, and its use of memory."""

import tracemalloc

import pytest

from memdb import Experience, InvalidInputError, Metric, Node, Score, Text
from tests.engine.writing.test_races import together

MIB = 2**20


def test_increments_from_many_threads_all_count(texts):
    texts.add([Text(key="a", text="", metadata={"user": 1})])

    def count(**which):
        return sum(texts.update(**which, increment={"metadata.n": 1}) for _ in range(15))

    assert together(*[lambda: count(keys=["a"]), lambda: count(where={"metadata.user": 1})] * 2) == [15] * 4
    assert texts.get("a").metadata == {"user": 1, "n": 60}


def test_increments_keep_whole_numbers_exact_and_follow_set(texts):
    texts.add([Text(key="a", text="", metadata={"big": 2**70, "half": 1, "null": None})])
    amounts = {"metadata.big": 1, "metadata.half": -0.5, "metadata.null": 2, 'metadata["a.b"].n': 3, "metadata.c.n": 1}
    assert texts.update(["a"], set={"metadata.c": {"n": 9}}, increment=amounts) == 1
    assert texts.get("a").metadata == {"big": 2**70 + 1, "half": 0.5, "null": 2, "a.b": {"n": 3}, "c": {"n": 10}}


def test_a_records_own_numbers_can_be_incremented(shared_db, own_name, space):
    pool = shared_db.experiences(own_name)
    pool.add([Experience(req="a", resp=""), Experience(req="b", resp="", metric=Metric(score=Score(reason="ok")))])
    pool.update(where={"resp": ""}, increment={"score": 2, "money_cost": 0.25})
    assert {item.req: item.metric for item in pool.scan()} == {
        "a": Metric(money_cost=0.25, score=Score(val=2)),
        "b": Metric(money_cost=0.25, score=Score(val=3, reason="ok")),
    }
    space.add([Node(key="n", visits=1, value=0.5)])
    space.update(["n"], increment={"visits": 2, "value": 1})
    assert space.get("n") == Node(key="n", visits=3, value=1.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "set must be .* or increment"),
        ({"increment": {"metadata.n": 1}}, "metadata.n of 'b' must be a number, not str"),
        ({"increment": {"metadata.n.m": 1}}, "not a dict"),
        ({"increment": {"metadata.m": True}}, "increment of metadata.m must be a number"),
        ({"increment": {"metadata.m": float("inf")}}, "finite"),
        ({"increment": {"status": 1}}, "not a number.*may increment: value, visits, "),
        ({"increment": {"visits": 0.5}}, "visits"),
        ({"increment": {"visits": 2**63}}, "visits is out of range"),
        ({"increment": {"metadata.m": 1}, "set": {'metadata["m"]': 1}}, "both set and increment"),
        ({"set": {"$inc": {"visits": 1}}}, "increment="),
    ],
)
def test_a_bad_increment_changes_nothing(space, changes, message):
    nodes = [Node(key="a", metadata={"n": 1}), Node(key="b", metadata={"n": "1"})]
    space.add(nodes)
    with pytest.raises(InvalidInputError, match=message):
        space.update(["a", "b"], **changes)
    assert list(space.scan()) == nodes


@pytest.mark.parametrize(
    "assigned",
    [
        {"metadata.n": {"$inc": 1}},
        {"metadata.n": {"$setOnInsert": 1}},
        {"metadata": {"n": {"$mul": 2}}},
        {"metadata.a": ({"b": {"$push": "x"}},)},
    ],
)
def test_an_update_operator_in_set_is_refused(texts, assigned):
    texts.add([Text(key="a", text="", metadata={"n": 5})])
    with pytest.raises(InvalidInputError, match="increment="):
        texts.update(["a"], set=assigned)
    texts.update(["a"], set={"metadata.schema": {"$ref": "#"}})
    assert texts.get("a").metadata == {"n": 5, "schema": {"$ref": "#"}}


@pytest.mark.parametrize(("stored", "given"), [(MIB // 2, 1), (1, MIB // 2)])
def test_an_update_holds_few_large_records_at_once(shared_db, own_name, stored, given):
    pool = shared_db.experiences(own_name, embedder=None)
    pool.add(Experience(req="r", resp="x" * (1 if n < 20 else stored)) for n in range(120))
    tracemalloc.start()
    try:
        assert pool.update(where={"req": "r"}, set={"metadata.note": "y" * given}) == 120
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 35 * MIB
    assert pool.count({"metadata.note": "y" * given}) == 120
