"""Awkward values and the limits."""

import math
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import NullPool, create_engine

import memdb
from memdb import Experience, InvalidInputError, Metric, Score, Skill, Text, Trajectory
from tests.support.samples import MODES, keyed, keys

MIB = 2**20
STORABLE = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | STORABLE,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(STORABLE, inner, max_size=3),
    max_leaves=8,
)


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


def test_any_record_comes_back_equal_and_is_found_by_its_values(shared_db, own_name):
    skills = shared_db.skills(own_name)

    @settings(max_examples=80)
    @given(STORABLE, STORABLE, JSON)
    def check(name, desc, value):
        skill = Skill(name=name, desc=desc, parameters={"v": value}, metadata={"v": value})
        skills.add([skill])
        assert skills.get(name) == skill
        assert skills.count({"name": name, "desc": desc, "metadata.v": {"$eq": value}}) == 1

    check()


def test_numbers_keep_their_type(texts):
    numbers = [1, 1.0, True, 1e23, -1.5e300, 5e-324, 10**40, "1e+23"]
    texts.add([Text(key="a", text="", metadata={"v": numbers})])
    assert [(type(v), v) for v in texts.get("a").metadata["v"]] == [(type(v), v) for v in numbers]


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_times_come_back_whatever_the_sessions_zone_and_date_style(shared_url, own_name, monkeypatch, zone):
    monkeypatch.setenv("PGTZ", zone)
    monkeypatch.setenv("PGDATESTYLE", "SQL, DMY")
    first, last = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
    moments = [first] * 20 + [datetime(2026, 2, 1, tzinfo=UTC), last]
    engine = create_engine(shared_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)
    for source in (shared_url, engine):
        with memdb.connect(source, embedder=None) as db:
            texts = db.texts(own_name)
            texts.add(Text(key=str(n), text="", created_at=moment) for n, moment in enumerate(moments))
            assert [item.created_at for item in texts.scan(order_by="created_at")] == moments


def test_numpy_numbers_are_numbers(shared_db, own_name):
    pool = shared_db.experiences(own_name)
    pool.add([Experience(req="apple", resp="")] * 2)
    assert pool.update(where={"tag": ""}, set={"score": np.int64(9), "time_cost": np.float32(0.5)}) == 1
    where = {"score": np.int64(9), "time_cost": np.float32(0.5)}
    assert len(pool.search("apple", np.int64(3), where=where, min_similarity=np.float32(0.9))) == 1


@pytest.mark.parametrize("bad", ["\0", "\ud83d"])
def test_what_postgresql_cannot_store_becomes_the_replacement_character(shared_db, own_name, bad):
    def experience(mark):
        text = f"deploy{mark}now"
        metric, traj = Metric(score=Score(reason=text)), Trajectory(plan=text)
        shared = {"uuid": "0" * 32, "timestamp": 0, "metadata": {text: [{"in": text}]}}
        return Experience(req=text, resp=text, tag=text, metric=metric, traj=traj, **shared)

    pool, text = shared_db.experiences(own_name), f"deploy{bad}now"
    pool.add([experience(bad)])
    where = {"tag": text, f"metadata.{text}": {"$contains": {"in": text}}}
    for mode in MODES:
        assert [hit.item for hit in pool.search(text, mode=mode, where=where)] == [experience("\ufffd")]
    assert len(pool.search("deploy", mode="keyword")) == 1


@pytest.mark.parametrize(("bad", "cause"), [("a\0", "NUL"), ("a\ud83d", "surrogate"), ("k" * 513, "limit is 512")])
def test_a_key_or_name_that_cannot_be_stored_is_refused(shared_db, texts, bad, cause):
    for verb in (
        lambda: texts.add([Text(key=bad, text="")]),
        lambda: texts.get(bad),
        lambda: texts.delete([bad]),
        lambda: shared_db.texts(bad),
        lambda: shared_db.skills().add([Skill(name=bad, desc="")]),
    ):
        with pytest.raises(InvalidInputError, match=cause):
            verb()


def test_values_at_each_limit_are_stored(shared_db):
    widest = "".join(chr(0x20000 + n * 7919 % 40_000) for n in range(512))
    texts = shared_db.texts(widest, embedder=None)
    items = [
        Text(key="deep", text="", metadata=nested(64)),
        Text(key="large", text="needle " + "x" * (16 * MIB - 7)),
        Text(key=widest, text="", metadata={"v": "x" * (MIB - 8)}),
    ]
    texts.add(items)
    assert list(texts.scan()) == items
    assert texts.count({"metadata" + ".a" * 64: 1}) == 1
    assert keys(texts.search(items[1].text, 10_000)) == keys(texts.search(items[1].text, mode="exact")) == ["large"]


def test_a_value_past_a_limit_is_refused_by_name(texts):
    circular = {}
    circular["self"] = circular
    for fields, message in [
        ({"text": "é" * (8 * MIB + 1)}, "text .*16 MiB"),
        ({"text": "\0" * 6 * MIB}, "text .*16 MiB"),
        ({"metadata": {"v": "x" * (MIB - 7)}}, "metadata .*1 MiB"),
        ({"metadata": nested(65)}, "metadata .*64 levels"),
        ({"metadata": circular}, "metadata .*64 levels"),
        ({"metadata": {"v": 10**5000}}, "metadata .*digits"),
    ]:
        with pytest.raises(InvalidInputError, match=rf"items\[1\]: {message}"):
            texts.add([*keyed(good="x"), Text(**{"key": "a", "text": ""} | fields)])
    with pytest.raises(InvalidInputError, match=r"query .*16 MiB"):
        texts.search("x" * (16 * MIB + 1))
    for k in (0, 10_001):
        with pytest.raises(InvalidInputError, match=r"k .*10,000"):
            texts.search("x", k)
    assert texts.count() == 0


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"metadata": {"a": {"b": [math.nan]}}}, "metadata.a.b"),
        ({"metadata": {"a": {1, 2}}}, "metadata.a"),
        ({"metadata": {"a": {1: 2}}}, "metadata.a"),
        ({"metric": Metric(time_cost=math.inf)}, "time_cost"),
        ({"metric": Metric(money_cost=math.nan)}, "money_cost"),
        ({"metric": Metric(score=Score(val=2**63))}, "score"),
        ({"timestamp": 1e18}, "timestamp"),
        ({"timestamp": math.nan}, "timestamp"),
        # As after an assignment, which pydantic does not check.
        ({"resp": None}, "resp"),
        ({"metric": Metric().model_copy(update={"score": 9})}, "score"),
        ({"traj": Trajectory().model_copy(update={"reward": "high"})}, "reward"),
    ],
)
def test_a_bad_field_is_named_and_nothing_is_written(shared_db, own_name, fields, named):
    pool, good = shared_db.experiences(own_name), Experience(req="r", resp="")
    with pytest.raises(InvalidInputError, match=rf"items\[1\].*{named}"):
        pool.add([good, good.model_copy(update=fields)])
    assert pool.count() == 0


@pytest.mark.parametrize(
    "bad", [[math.nan] * 32, [math.inf] * 32, [0] * 32, [], ["1"] * 32, [[1] * 32], [1, [2]], [1] * 16_001]
)
def test_a_bad_vector_is_named_and_nothing_is_written(texts, bad):
    with pytest.raises(InvalidInputError, match=r"vectors\[1\]"):
        texts.add(keyed(a="x", b="y"), vectors=[[1] * 32, bad])
    with pytest.raises(InvalidInputError, match="vector"):
        texts.search("x", vector=bad)
    assert texts.count() == 0


def test_a_wrong_argument_is_named(shared_db, texts):
    one = keyed(a="x")
    for verb, message in [
        (lambda: texts.add(5), "memdb.Text, not int"),
        (lambda: texts.add([{"key": "a", "text": "x"}]), "memdb.Text"),
        (lambda: texts.add(one, on_conflict="merge"), "on_conflict"),
        (lambda: texts.add(one, vectors=[]), "more items than vectors"),
        (lambda: texts.add(one, vectors=[[1] * 32] * 2), "more vectors than items"),
        (lambda: texts.add(one, vectors=[None]), r"vectors\[0\]"),
        (lambda: texts.search(None), "query"),
        (lambda: texts.search("x", mode="fuzzy"), "hybrid, keyword, vector, exact"),
        (lambda: texts.search("x", min_similarity=math.nan), "min_similarity"),
        (lambda: texts.search("x", mode="keyword", min_similarity=0.5), "min_similarity"),
        (lambda: texts.search("x", rerank=3), "rerank"),
        (lambda: texts.scan(order_by="text"), "created_at"),
        (lambda: texts.scan(limit=-1), "limit"),
        (lambda: shared_db.texts(""), "name"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            verb()


def test_subclass_with_fields_of_its_own_is_refused_not_trimmed(texts):
    class Note(memdb.Text):
        author: str

    with pytest.raises(memdb.InvalidInputError, match=r"author.*metadata"):
        texts.add([Note(key="a", text="b", author="c")])
    assert texts.count() == 0
