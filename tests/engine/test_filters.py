"""`where`, against a reading of its rules in Python."""

import operator
import random
import re
import tracemalloc
from datetime import UTC, date, datetime, timedelta, timezone
from uuid import UUID

import pytest
import sqlalchemy

from memdb import Experience, ExperienceType, InvalidInputError, Metric, Score, Text
from tests.support.samples import MODES, keys

ABSENT = object()
SCALARS = [None, True, False, 0, 1, 1.0, 2.5, 25, "", "1", "a", "B", "é", "true"]
VALUES = [*SCALARS, [], [1], ["a", 1, None], [True], [[1]], [{"x": 1}], {}, {"x": 1}, {"x": "a", "y": [1]}]
TIMES = [datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2, 3)]
DEEP = [{"x": {"0": 1}}, {"x": {"0": "a"}}, {"x": {"0": None}}, {"x": [1]}, {"x": [{"0": 1}]}, [{"x": ["a", 1]}]]
OPERANDS = {
    "key": [str(UUID(int=n)) for n in (0, 3, 7, 60, 999)],
    "created_at": TIMES,
    "tag": ["", "a", "B", "é"],
    "exp_type": ["success", "failure"],
    "score": [1, 5, 9],
    "time_cost": [0, 0.1, 7],
    **dict.fromkeys(["metadata.a", "metadata.b", "metadata.a.x", "metadata.a.0", "metadata.a.x.0"], VALUES),
}
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def json_type(value):
    return float if type(value) is int else type(value)


def same(a, b):
    if json_type(a) is not json_type(b):
        return False
    if isinstance(a, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[name], b[name]) for name in a)
    return a == b


def stored(item, field):
    if field.startswith("metadata."):
        value = item.metadata
        for step in field.split(".")[1:]:
            value = value.get(step, ABSENT) if isinstance(value, dict) else ABSENT
        return value
    metric = item.metric
    return {
        "key": str(item.uuid),
        "created_at": item.created_at,
        "tag": item.tag,
        "exp_type": item.exp_type.value,
        "score": metric.score.val if metric and metric.score else ABSENT,
        "time_cost": metric.time_cost if metric else ABSENT,
    }[field]


def reached(value, path):
    """Each value at a path, as MongoDB finds them."""
    if not path:
        return [value]
    step, *rest = path
    members = value if isinstance(value, list) else [value]
    following = [member[step] for member in members if isinstance(member, dict) and step in member]
    if isinstance(value, list) and step.isdigit():
        following += value[int(step) : int(step) + 1]
    return [found for member in following for found in reached(member, rest)]


def holds(item, field, name, operand, in_not=False):
    if name == "$not":
        return not all(holds(item, field, *condition, True) for condition in operand.items())
    if name in {"$ne", "$nin"}:
        return not holds(item, field, {"$ne": "$eq", "$nin": "$in"}[name], operand, True)
    value = stored(item, field)
    found = reached(item.metadata, field.split(".")[1:]) if "." in field else [value] * (value is not ABSENT)
    if name == "$exists":
        return bool(found) == operand
    tested = [*found, *(m for one in found if isinstance(one, list) for m in one)] if in_not else [value]
    if name in ORDERINGS:
        return any(json_type(one) is json_type(operand) and ORDERINGS[name](one, operand) for one in tested)
    options = operand if name in {"$in", "$overlaps"} else [operand]
    if name in {"$contains", "$overlaps"}:
        tested = tested if in_not and value is ABSENT else value if isinstance(value, list) else []
    return any(same(one, option) for one in tested for option in options)


def passes(item, where, in_not=False):
    def part(name, operand):
        if name in {"$and", "$or"}:
            return (all if name == "$and" else any)(passes(item, inner, in_not) for inner in operand)
        if name == "$not":
            return not passes(item, operand, True)
        return all(holds(item, name, *condition, in_not) for condition in operand.items())

    return all(part(*pair) for pair in where.items())


def random_condition(rng, field):
    options, in_metadata = OPERANDS[field], field.startswith("metadata.")
    names = ["$eq", "$eq", "$ne", "$in", "$in", "$nin", "$exists", "$not", *ORDERINGS]
    name = rng.choice(names + ["$contains", "$contains", "$overlaps"] * in_metadata)
    if name in ORDERINGS:
        return {name: rng.choice([o for o in options if json_type(o) in {float, str, datetime}])}
    if name in {"$in", "$nin", "$overlaps"}:
        return {name: rng.choices(options, k=rng.randrange(4))}
    if name == "$not":
        return {name: random_condition(rng, field)}
    return {name: rng.choice([True, False] if name == "$exists" else options)}


def random_filter(rng, depth=0):
    where = {}
    for name in rng.choices([*OPERANDS, *["$and", "$or", "$or", "$not"] * (depth < 2)], k=rng.choice([1, 1, 2])):
        if name == "$not":
            where[name] = random_filter(rng, depth + 1)
        elif name in {"$and", "$or"}:
            where[name] = [random_filter(rng, depth + 1) for _ in range(rng.randint(1, 3))]
        else:
            where[name] = random_condition(rng, name) | (random_condition(rng, name) if rng.random() < 0.2 else {})
    return where


def random_experience(rng, n):
    score = rng.choice([None, *(Score(val=val) for val in OPERANDS["score"])])
    return Experience(
        uuid=UUID(int=n),
        req="same words",
        resp="",
        tag=rng.choice(OPERANDS["tag"]),
        exp_type=rng.choice(OPERANDS["exp_type"]),
        metric=rng.choice([None, Metric(score=score), Metric(score=score, time_cost=rng.choice([0.1, 7]))]),
        metadata={name: rng.choice(VALUES + DEEP) for name in "ab" if rng.random() < 0.8},
        created_at=rng.choice(TIMES),
    )


# A search applies a filter in one way to a small collection, and in others to a larger one.
@pytest.mark.parametrize(("size", "filters"), [(40, 120), (150, 80)])
def test_every_verb_agrees_with_the_rules(shared_db, own_name, size, filters):
    rng = random.Random(size)
    items = [random_experience(rng, n) for n in range(size)]
    pool = shared_db.experiences(own_name)
    pool.add(items)
    shared_db.experiences(f"{own_name} neighbour").add(items)
    sizes = set()
    for turn in range(filters):
        where = random_filter(rng)
        expected = [item for item in items if passes(item, where)]
        sizes.add(len(expected))
        assert pool.count(where) == len(expected), where
        assert list(pool.scan(where)) == expected, where
        hits = pool.search("same words", size, mode=MODES[turn % 4], where=where)
        assert sorted((hit.item for hit in hits), key=lambda item: item.uuid) == expected, where
        if turn % 5 == 0:
            assert pool.delete(where=where) == len(expected), where
            assert list(pool.scan()) == [item for item in items if item not in expected], where
            pool.add(expected)
    assert len(sizes) > 20


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"$gt": 20}, ["100", "25"]),
        ({"$gte": "a"}, ["'n/a'"]),
        (3, ["3"]),
        ("3", []),
        (1, []),
        (None, ["None"]),
        ([3], ["[3]"]),
        ({"$contains": 3}, ["[3]"]),
        ({"$contains": "n"}, []),
        ({"$exists": False}, ["absent"]),
        ({"$nin": [3, 25, 100, "n/a", True, [3]]}, ["None", "absent"]),
        ({"$in": list(range(20, 5000))}, ["100", "25"]),
    ],
)
def test_json_types_are_never_coerced(texts, condition, expected):
    items = [Text(key=repr(value), text="", metadata={"v": value}) for value in (3, 25, 100, "n/a", None, True, [3])]
    texts.add([*items, Text(key="absent", text="")])
    assert keys(texts.scan({"metadata.v": condition})) == expected
    assert texts.count({"metadata.v": condition}) == len(expected)


@pytest.mark.parametrize(
    "where",
    [
        {"metadata.tags": {"$ne": "secret"}},
        {"metadata.tags": {"$nin": ["secret"]}},
        {"metadata.tags.0": {"$ne": "secret"}},
        {"$not": {"metadata.tags": "secret"}},
        {"metadata.labels.name": {"$ne": "pinned"}},
        {"metadata.labels.name": {"$not": {"$in": ["pinned"]}}},
        {"metadata.labels.name": {"$not": {"$contains": "pinned"}}},
        {"metadata.labels.level": {"$not": {"$gt": 1}}},
        {"metadata.labels.level": {"$exists": False}},
    ],
)
def test_a_list_does_not_hide_what_a_filter_excludes(texts, where):
    hidden = {"tags": ["secret", "hr"], "labels": [{"name": "old"}, {"name": "pinned", "level": 2}]}
    texts.add([Text(key="hidden", text="pay", metadata=hidden)])
    texts.add([Text(key="open", text="pay", metadata={"tags": ["hr"], "labels": [{"name": "old"}]})])
    assert keys(texts.search("pay", where=where)) == keys(texts.scan(where)) == ["open"]
    assert texts.update(where=where, set={"metadata.seen": True}) == texts.delete(where=where) == 1
    assert keys(texts.scan()) == ["hidden"]


def test_a_records_own_values_may_be_enums_uuids_and_iso_times(shared_db, own_name):
    pool, item = shared_db.experiences(own_name), Experience(req="r", resp="", created_at=TIMES[0])
    pool.add([item, Experience(req="r", resp="", exp_type="failure", metric=Metric(score=Score()))])
    for where in (
        {"exp_type": ExperienceType.SUCCESS, "entry_type": item.entry_type},
        {"uuid": item.uuid},
        {"created_at": "2026-01-01T09:00+09:00"},
        {"score": None},
    ):
        assert list(pool.scan(where)) == [item]


def test_paths_and_values_stay_text(texts):
    awkward = "x'); -- $1 :name %s {a,b} \\\""
    metadata = {awkward: awkward, "a": {"*": {f"{awkward}\n\x01😀": 1}}}
    texts.add([Text(key=awkward, text="word", metadata=metadata), Text(key="other", text="word")])
    for where in ({f"metadata.{awkward}": awkward}, {f"metadata.a.*.{awkward}\n\x01😀": 1}, {"key": awkward}):
        assert keys(texts.scan(where)) == keys(texts.search("word", where=where)) == [awkward]


def test_the_largest_filter_is_answered(texts):
    texts.add([Text(key="a", text="")])
    assert texts.count({f"metadata.{n}" + ".a" * 63: {"$exists": False} for n in range(1000)}) == 1


def negated(times):
    return {"$not": negated(times - 1)} if times else {"key": "a"}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"colour": 1}, "colour.*key, created_at, .*text, metadata.PATH"),
        ({"key": {"$like": "a"}}, r"\$like.*\$eq \$ne"),
        ({"key": {"$eq": "a", "other": 1}}, "other"),
        ({"key": 3}, "key must be a string"),
        ({"key": {"$in": "abc"}}, "a list"),
        ({"key": {"$contains": "a"}}, "membership"),
        ({"metadata[a]": 1}, "Quote each key"),
        ({"metadata.a": {"$overlaps": "a"}}, "a list"),
        ({"metadata.a": TIMES[0].replace(tzinfo=None)}, "time zone"),
        ({"metadata.": 1}, "none empty"),
        ({"metadata.a": {"$gt": None}}, "a number or a string"),
        ({"metadata.a": {"$exists": 1}}, "true or false"),
        ({"metadata.a": float("nan")}, "metadata.a"),
        ({"created_at": {"$gt": "2026-01-01"}}, "time zone"),
        ({"$or": []}, "at least one"),
        ({"$and": [{}]}, "at least one"),
        ({"$or": [{"key": "a"}] * 1001}, "1,000 conditions"),
        (negated(64), "64 levels"),
        ("key = 'a'", "must be a dict"),
    ],
)
def test_a_bad_filter_is_explained(texts, where, message):
    for verb in (texts.count, texts.scan, lambda w: texts.search("x", where=w), lambda w: texts.delete(where=w)):
        with pytest.raises(InvalidInputError, match=message):
            verb(where)


def test_the_servers_memory_grows_in_step_with_the_filter(shared_db, shared_url, own_name, texts):
    awkward = "x'); -- $1 -> 0 :name %s \\ 😀"
    texts.add([Text(key=str(n), text="word", metadata={"v": f"{awkward}{n}-1"}) for n in (0, 199, 200)])
    where = {"$or": [{"metadata.v": {"$in": [f"{awkward}{n}-{m}" for m in range(50)]}} for n in range(200)]}
    engine = sqlalchemy.create_engine(sqlalchemy.make_url(shared_url).set(drivername="postgresql+psycopg"))
    with engine.connect() as connection:
        joined = shared_db.using(connection).texts(own_name)
        assert keys(joined.scan(where)) == sorted(keys(joined.search("word", where=where))) == ["0", "199"]
        assert joined.delete(where=where) == 2
        status = connection.exec_driver_sql("select pg_read_file('/proc/self/status')").scalar()
    engine.dispose()
    # One copy of the values for each condition would take more than 500 MB.
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 200_000


def test_many_lists_that_must_all_hold_are_not_searched_in_every_combination(texts):
    texts.add([Text(key="a", text="", metadata=dict.fromkeys("abcdefgh", 7))])
    assert texts.count({f"metadata.{name}": {"$in": list(range(100))} for name in "abcdefgh"}) == 1


def test_a_filter_that_repeats_one_value_is_refused_before_it_is_spelt_out(texts):
    shared, text = [1], "x" * 2**22
    for _ in range(40):
        shared = [shared, shared]
    tracemalloc.start()
    try:
        for where in (
            {"metadata.a": shared},
            {"metadata.a": {"$in": [10**4000] * 100_000}},
            {"text": {"$in": [text] * 100_000}},
            {"$or": [{"text": text}] * 1000},
        ):
            with pytest.raises(InvalidInputError, match="larger than the limit"):
                texts.count(where)
        assert tracemalloc.get_traced_memory()[1] < 64 * 2**20
    finally:
        tracemalloc.stop()


def test_brackets_reach_any_key(texts):
    metadata = {"origin.app": "flat", "origin": {"app": "nested"}, "a": {"b.c": {"": 1}, 'q"]': 2}, 'f["x"]': 3}
    texts.add([Text(key="a", text="", metadata=metadata), Text(key="other", text="")])
    for path, value in {
        'metadata["origin.app"]': "flat",
        "metadata['origin.app']": "flat",
        "metadata.origin.app": "nested",
        'metadata["origin"].app': "nested",
        'metadata["a"]["b.c"][""]': 1,
        r'metadata["a"]["q\"]"]': 2,
        'metadata.f["x"]': 3,
    }.items():
        assert keys(texts.scan({path: value})) == ["a"], path
        assert texts.update(where={path: value}, set={path: value}) == 1
    assert texts.get("a").metadata == metadata


def test_a_datetime_compares_instants(texts):
    noon = datetime(2024, 2, 29, 12, tzinfo=UTC)
    times = {
        "tokyo": noon.astimezone(timezone(timedelta(hours=9))),
        "odd offset": noon.astimezone(timezone(timedelta(hours=-23, seconds=1))),
        "string": "2024-02-29 07:00-0500",
        "earlier": "2024-02-29T20:59:59.5+09:00",
        "later": "2024-02-29T12:00:01Z",
        "list": [noon],
    }
    others = ["2023-02-29T12:00Z", "1900-02-29T12:00Z", "2024-04-31T12:00Z", "2024-02-29T12:00", "now", 5, None]
    texts.add(Text(key=key, text="", metadata={"t": t}) for key, t in (times | {repr(o): o for o in others}).items())
    same = ["odd offset", "string", "tokyo"]
    for condition, expected in [
        (noon, same),
        ({"$in": [noon, 5]}, ["5", *same]),
        ({"$lt": noon}, ["earlier"]),
        ({"$gt": times["tokyo"]}, ["later"]),
        ({"$contains": times["tokyo"]}, ["list"]),
    ]:
        assert keys(texts.scan({"metadata.t": condition})) == expected
        assert texts.count({"metadata.t": condition}) == len(expected)
    assert texts.get("tokyo").metadata == {"t": "2024-02-29T21:00:00+09:00"}


def test_a_uuid_or_date_in_metadata_is_its_string(texts):
    texts.add([Text(key="a", text="", metadata={"id": UUID(int=1), "day": date(2026, 1, 31)})])
    [found] = texts.scan({"metadata.id": UUID(int=1), "metadata.day": {"$gt": date(2026, 1, 9)}})
    assert found.metadata == {"id": "00000000-0000-0000-0000-000000000001", "day": "2026-01-31"}
