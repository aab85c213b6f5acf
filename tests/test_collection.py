"""The verbs, on each kind."""

import tracemalloc
from datetime import UTC, datetime, timedelta, timezone
from uuid import UUID

import pytest

from memdb import (
    EntryType,
    Experience,
    ExperienceType,
    InvalidInputError,
    Metric,
    Score,
    Skill,
    Text,
    Trajectory,
)
from tests.support.samples import MODES, keyed, keys, numbered

NOON = datetime(2026, 1, 31, 12, tzinfo=UTC)
MAKERS = {
    "texts": lambda n, text, **more: Text(key=key(n), text=text, **more),
    "experiences": lambda n, text, **more: Experience(uuid=key(n), req=text, resp="ok", timestamp=None, **more),
    "skills": lambda n, text, **more: Skill(name=key(n), desc=text, **more),
}


def key(n):
    return str(UUID(int=n))


@pytest.mark.parametrize("kind", MAKERS)
def test_every_verb(shared_db, own_name, kind):
    store, make = getattr(shared_db, kind)(own_name), MAKERS[kind]
    join, sort, cache = make(1, "slow join"), make(2, "sort names", metadata={"n": 2}), make(3, "cache pages")
    assert store.add(iter([sort, join, cache])) == 3
    assert (store.get(key(1)), store.get(key(9)), store.count(), store.count({"metadata.n": 2})) == (join, None, 3, 1)
    assert list(store.scan()) == [join, sort, cache]
    assert list(store.scan(order_by="created_at")) == [sort, join, cache]
    assert list(store.scan(order_by="-created_at", limit=2)) == [cache, join]
    for mode in MODES:
        query = f"{key(1)}\nslow join" if (kind, mode) == ("skills", "exact") else "slow join"
        assert [hit.item for hit in store.search(query, 1, mode=mode)] == [join]

    assert store.add([make(1, "other"), make(4, "retry calls")], on_conflict="skip") == 1
    assert store.get(key(1)) == join
    assert store.add([make(1, "fast merge")]) == 1
    assert store.search("slow join", mode="keyword") == []
    assert store.update([key(1), key(9)], set={"metadata.seen": True}) == 1
    assert store.get(key(1)) == make(1, "fast merge", metadata={"seen": True})
    assert store.delete([key(3), key(3), key(9)]) == 1
    assert store.delete(where={"metadata.seen": True}) == 1
    store.optimize()
    assert list(store.scan()) == [sort, make(4, "retry calls")]

    def listed():
        return [(c.kind, c.count, c.embedder) for c in shared_db.collections() if c.name == own_name]

    assert (store.clear(), store.count(), listed()) == (2, 0, [(kind, 0, "words")])
    store.drop()
    assert listed() == []


@pytest.mark.parametrize("kind", MAKERS)
async def test_every_async_twin(shared_db, own_name, kind):
    store, make = getattr(shared_db, kind)(own_name), MAKERS[kind]
    items = [make(n, f"note w{n}") for n in range(40)]
    assert await store.aadd(items, vectors=await store.aembed(items)) == 40
    assert await store.aget(key(7)) == items[7]
    assert [hit.item for hit in await store.asearch("w7", k=1)] == [items[7]]
    assert [item async for item in store.ascan(limit=30)] == items[:30]
    assert await store.aupdate([key(1), key(2)], set={"metadata.seen": True}) == 2
    assert await store.adelete(where={"metadata.seen": True}) == 2
    await store.aoptimize()
    assert (await store.acount(), await store.aclear()) == (38, 38)
    await store.adrop()
    assert own_name not in [info.name for info in shared_db.collections()]


def test_an_experience_comes_back_whole(shared_db, own_name):
    pool = shared_db.experiences(own_name)
    full = Experience(
        req="r",
        resp="a",
        tag="t" * 5000,
        exp_type=ExperienceType.INSIGHT,
        entry_type=EntryType.MANUAL,
        metric=Metric(time_cost=0.1 + 0.2, money_cost=1e-9, score=Score(val=0, reason="why")),
        traj=Trajectory(plan="p", reward=-2),
        timestamp=NOON.timestamp(),
    )
    items = [full, Experience(req="", resp=""), Experience(req="r", resp="", metric=Metric(), traj=Trajectory())]
    pool.add(items)
    assert [pool.get(str(item.uuid)) for item in items] == items
    assert pool.get(str(full.uuid)).created_at == NOON
    assert (pool.count({"tag": "t" * 5000}), pool.count({"tag": "t" * 4999})) == (1, 0)


def test_experiences_without_a_uuid_do_not_replace_each_other(shared_db, own_name):
    assert shared_db.experiences(own_name).add([Experience(req="r", resp="", uuid=None)] * 2) == 2


def test_a_skill_keeps_the_order_of_its_parameters_and_is_found_by_name(shared_db, own_name):
    skills = shared_db.skills(own_name)
    skill = Skill(name="explainPlan", desc="", parameters={"zebra": 1e30, "a": None}, entrypoint="os:abort")
    skills.add([skill])
    [hit] = skills.search("plan", mode="keyword")
    assert (hit.item, list(hit.item.parameters)) == (skill, ["zebra", "a"])


def test_created_at_is_as_given_or_else_the_time_of_the_first_add(texts):
    texts.add([Text(key="given", text="x", created_at=NOON.astimezone(timezone(timedelta(hours=9)))), *keyed(new="x")])
    first = texts.get("new").created_at
    assert abs(first - datetime.now(UTC)) < timedelta(minutes=5)
    texts.add(keyed(given="y", new="y"))
    assert (texts.get("given").created_at, texts.get("new").created_at) == (NOON, first)


def test_a_collection_is_one_kind_and_one_exact_name(shared_db, own_name):
    names = [own_name + end for end in ("a", "A", "a ", "é", "e\u0301", "'; drop table x; --", "%", "/:a")]
    for name in names:
        shared_db.texts(name).add(keyed(k=name))
    assert [[item.text for item in shared_db.texts(name).scan()] for name in names] == [[name] for name in names]
    assert shared_db.skills(names[0]).count() == 0


def test_nothing_but_an_add_creates_a_collection(db):
    texts = db.texts()
    assert [texts.search("x", mode=mode) for mode in MODES] == [[]] * 4
    assert (texts.get("x"), list(texts.scan()), texts.count(), texts.count({"key": "x"})) == (None, [], 0, 0)
    assert (texts.add([]), texts.delete(["x"]), texts.update(["x"], set={"metadata": {}}), texts.clear()) == (0,) * 4
    assert len(texts.embed(keyed(a="x"))[0]) == 32
    texts.optimize()
    texts.drop()
    assert db.collections() == []


@pytest.mark.parametrize(("on_conflict", "winner"), [("replace", "last"), ("skip", "first")])
def test_a_key_given_twice_is_written_once(texts, on_conflict, winner):
    assert texts.add([*keyed(a="first"), *numbered(200), *keyed(a="last")], on_conflict=on_conflict) == 201
    assert texts.search(winner, 1, mode="vector")[0].item == Text(key="a", text=winner)


def test_an_iterable_that_fails_late_writes_nothing(texts):
    def items():
        yield from numbered(1500)
        raise OSError("the caller's own")

    with pytest.raises(OSError, match="the caller's own"):
        texts.add(items())
    assert texts.count() == 0


def test_add_and_scan_hold_a_small_part_of_the_data(shared_db, own_name):
    pool = shared_db.experiences(own_name, embedder=None)
    tracemalloc.start()
    try:
        pool.add(Experience(req="r", resp="x" * 200_000) for _ in range(600))
        total = sum(len(item.resp) for item in pool.scan())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert total == 120_000_000
    assert peak < total / 2


def test_scan_pages_through_equal_times_and_survives_deletes(texts):
    items = [Text(key=f"{n:03}", text="", created_at=NOON) for n in range(100)]
    texts.add(items)
    assert list(texts.scan(order_by="-created_at")) == list(texts.scan(order_by="created_at"))[::-1]
    assert sorted(keys(texts.scan(order_by="created_at"))) == keys(items)
    assert [len(list(texts.scan(limit=limit))) for limit in (0, 16, 17, 101)] == [0, 16, 17, 100]
    assert sum(texts.delete([item.key]) for item in texts.scan()) == 100


def test_keys_and_where_intersect(texts):
    texts.add(numbered(4))
    both = {"keys": ["k00000", "k00002"], "where": {"metadata.n": {"$gt": 1}}}
    assert texts.update(**both, set={"metadata.a.b": 1}) == 1
    assert texts.get("k00002").metadata == {"n": 2, "a": {"b": 1}}
    assert texts.delete(**both) == 1
    assert texts.delete([]) == texts.delete([], where={"metadata.n": 1}) == texts.update([], set={"metadata": {}}) == 0
    assert texts.delete(["absent"], where={"metadata.n": 1}) == 0
    assert keys(texts.scan()) == ["k00000", "k00001", "k00003"]


@pytest.mark.parametrize("chosen", [{}, {"where": {}}, {"keys": ["a"], "where": {}}, {"keys": "a"}, {"keys": [1]}])
def test_a_vague_choice_of_records_is_refused(texts, chosen):
    texts.add(keyed(a="x"))
    with pytest.raises(InvalidInputError):
        texts.delete(**chosen)
    with pytest.raises(InvalidInputError):
        texts.update(**chosen, set={"metadata.seen": True})
    assert list(texts.scan()) == keyed(a="x")


def test_update_sets_an_experiences_fields_and_embeds_nothing(shared_db, own_name, embedder):
    pool = shared_db.experiences(own_name)
    judged = Experience(req="a", resp="", metric=Metric(time_cost=5, score=Score(val=2, reason="weak")))
    bare = Experience(req="b", resp="", timestamp=None)
    pool.add([judged, bare])
    changes = {"score": 9, "money_cost": 0.5, "tag": "t", "exp_type": "failure", "created_at": NOON}
    assert pool.update(where={"tag": ""}, set=changes) == 2
    assert [(item.metric, item.exp_type, item.created_at) for item in pool.scan({"tag": "t", "req": "a"})] == [
        (Metric(time_cost=5, money_cost=0.5, score=Score(val=9, reason="weak")), ExperienceType.FAILURE, NOON)
    ]
    assert pool.get(str(bare.uuid)).metric == Metric(money_cost=0.5, score=Score(val=9))
    assert pool.update([str(bare.uuid)], set={"metric": None}) == 1
    assert (pool.get(str(bare.uuid)).metric, pool.count({"score": 9})) == (None, 1)
    assert pool.search("a", 1, mode="vector")[0].item.uuid == judged.uuid
    assert embedder.embedded == ["a", "b"]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"req": "x"}, "searched text"),
        ({"uuid": key(5)}, "key"),
        ({"colour": 1}, "may set: .*tag"),
        ({}, "at least one"),
        ({"score": "high"}, "score"),
        ({"score": {1: 2}}, "score"),
        ({"time_cost": float("nan")}, "time_cost"),
        ({"exp_type": "luck"}, "exp_type"),
        ({"metadata.n.deeper": 1}, "metadata.n.deeper"),
        ({"metadata.big": "x" * 2**20}, "1 MiB"),
    ],
)
def test_a_bad_update_is_named_and_changes_nothing(shared_db, own_name, changes, named):
    pool = shared_db.experiences(own_name)
    items = [MAKERS["experiences"](1, "a"), MAKERS["experiences"](2, "b", metadata={"n": 1})]
    pool.add(items)
    with pytest.raises(InvalidInputError, match=named):
        pool.update(where={"tag": ""}, set=changes)
    assert list(pool.scan()) == items


def test_deleting_70_000_keys_gives_the_true_count(shared_db, own_name):
    texts = shared_db.texts(own_name, embedder=None)
    texts.add(numbered(5000, start=66_000))
    assert (texts.delete(f"k{n:05}" for n in range(70_000)), texts.count()) == (4000, 1000)
