"""Collections of the caller's own models."""

import io
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from pathlib import Path

import pytest
from pydantic import BaseModel, Field, SecretStr

from memdb import InvalidInputError, Text
from tests.support.databases import run_sql


class State(Enum):
    OPEN = "open"
    FIXED = "fixed"


class Owner(BaseModel):
    name: str


class Bug(BaseModel):
    id: int
    title: str
    body: str | None = None
    state: State = State.OPEN
    votes: int = Field(0, alias="upVotes")
    labels: list[str] = []
    owner: Owner | None = None
    due: date | None = None
    created_at: datetime = datetime(2026, 1, 1, tzinfo=UTC)


BUGS = [
    Bug(id=1, title="Slow join", body="The planner scans orders", upVotes=3, labels=["db"], owner=Owner(name="ann")),
    Bug(
        id=2,
        title="Login fails",
        state=State.FIXED,
        due=date(2026, 5, 1),
        created_at=datetime(2026, 1, 1, tzinfo=timezone(timedelta(hours=9))),
    ),
]


@pytest.fixture
def bugs(shared_db, own_name):
    collection = shared_db.records(Bug, own_name, key="id", search=["title", "body"])
    collection.add(BUGS)
    return collection


async def test_records_come_back_equal_from_every_read(bugs):
    assert (bugs.get(1), await bugs.aget_many(["2", 3])) == (BUGS[0], [BUGS[1], None])
    assert list(bugs.scan()) == bugs.page().items == BUGS
    assert [bugs.search("planner", 1, mode=mode)[0].item for mode in ("hybrid", "keyword", "vector")] == BUGS[:1] * 3
    assert (await bugs.adelete([1]), bugs.delete(where={"state": State.FIXED}), bugs.count()) == (1, 1, 0)


@pytest.mark.parametrize(
    ("where", "found"),
    [
        ({"state": State.FIXED}, 2),
        ({"id": {"$in": [1, 5]}}, 1),
        ({"votes": {"$gt": 1}}, 1),
        ({"labels": {"$contains": "db"}}, 1),
        ({"$or": [{"owner.name": "ann"}, {"title": "none"}]}, 1),
        ({"$not": {"due": {"$gte": date(2026, 2, 1)}}}, 1),
        ({"body": None, "updated_at": {"$gt": "2020-01-01T00:00:00Z"}}, 2),
        ({"created_at": {"$lt": datetime(2025, 12, 31, 20, tzinfo=UTC)}}, 2),
    ],
)
def test_fields_filter_by_name(bugs, where, found):
    assert [bug.id for bug in bugs.scan(where)] == [hit.item.id for hit in bugs.search("bug", where=where)] == [found]


def test_an_update_must_leave_a_record_that_fits(bugs):
    assert (
        bugs.update(where={"owner.name": "ann"}, set={"state": State.FIXED, "owner.name": "bo"}, increment={"votes": 2})
        == 1
    )
    assert bugs.get(1) == BUGS[0].model_copy(update={"state": State.FIXED, "owner": Owner(name="bo"), "votes": 5})
    for changes, cause in [
        ({"votes": "many"}, "'2' does not fit Bug: upVotes"),
        ({"title": "x"}, "searched"),
        ({"colour": 1}, "no field 'colour'"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            bugs.update([2], set=changes)
    assert bugs.update([2], set={"expires_at": datetime(2020, 1, 1, tzinfo=UTC)}) == 1
    assert bugs.get(2) is None


def test_a_row_that_no_longer_fits_is_named_and_can_be_mended(shared_db, bugs, own_name):
    class Newer(BaseModel):
        id: int
        title: str
        severity: int

    newer = shared_db.records(Newer, own_name, key="id", search="title")
    with pytest.raises(InvalidInputError, match="Record '1' does not fit Newer: severity: Field required"):
        newer.get(1)
    assert newer.export(io.StringIO()) == newer.update(where={"severity": {"$exists": False}}, set={"severity": 3}) == 2
    assert (newer.get(1).severity, bugs.get(1)) == (3, BUGS[0])


def test_exports_views_and_commands_need_no_model(shared_db, shared_url, bugs, own_name):
    plain = shared_db.collection(f"records/{own_name}")
    assert plain.get("2") == Text(key="2", text="Login fails", metadata=BUGS[1].model_dump(mode="json", by_alias=True))
    plain.export(file := io.StringIO())
    copy = shared_db.scope(own_name).records(Bug, key="id", search=["title", "body"])
    assert (copy.restore(io.StringIO(file.getvalue())), list(copy.scan())) == (2, BUGS)
    view = "select key, fields ->> 'state' from memdb_report.records where collection = %s order by 1"
    assert run_sql(shared_url, view, [own_name]) == [("1", "open"), ("2", "fixed")]


async def test_every_verb_takes_the_key_as_the_model_has_it(shared_db, bugs, own_name):
    class Day(BaseModel):
        day: date
        note: str

    bugs.feedback(1, helped=True, query="joins")
    await bugs.afeedback([1, 2], helped=False)
    assert (bugs.usage(1).helped, (await bugs.ausage(2)).failed) == (1, 1)
    assert [bug.id for bug in bugs.scan({"utility": {"$lt": 0.5}})] == [2]
    assert (bugs.unlearn([1]), await bugs.aunlearn([2])) == (1, 1)
    days, day = shared_db.scope(own_name).records(Day, key="day", search="note"), Day(day=date(2026, 1, 2), note="x")
    days.add(day)
    assert (days.get(day.day), days.delete([day.day])) == (day, 1)


def test_nested_and_extra_fields_go_by_their_names(shared_db, own_name):
    class Person(BaseModel):
        full_name: str = Field(alias="fullName")

    class Order(BaseModel, extra="allow"):
        id: int
        buyer: Person | None
        sizes: dict[str, int]
        price: Decimal

    orders = shared_db.records(Order, own_name, key="id", search="id")
    orders.add(Order(id=1, buyer=Person(fullName="ann"), sizes={"a.b": 1}, price=Decimal("10.5"), gift=True))
    where = {"buyer.full_name": "ann", 'sizes["a.b"]': 1, "gift": True, "price": Decimal("10.5")}
    assert orders.update(where=where, set={"buyer.full_name": "bo"}) == 1
    assert orders.get(1).buyer.full_name == "bo"
    with pytest.raises(InvalidInputError, match="Person has no field 'name'"):
        orders.update([1], set={"buyer.name": "cy"})
    with pytest.raises(InvalidInputError, match="does not sort"):
        orders.delete(where={"price": {"$lt": Decimal(9)}})


def test_what_would_not_come_back_is_refused(shared_db, bugs, own_name):
    class Larger(Bug):
        colour: str = "red"

    class Login(BaseModel):
        user: str
        password: SecretStr

    class Manager(Owner):
        team: str = "db"

    class OneWay(BaseModel):
        id: int
        written: int = Field(0, serialization_alias="w")
        read: int = Field(0, validation_alias="r")

    one_way = shared_db.records(OneWay, key="id", search="id")
    assigned = BUGS[0].model_copy(update={"votes": "many"})
    for refused, cause in [
        (lambda: bugs.add(Larger(id=3, title="x")), "colour"),
        (lambda: bugs.add(Bug(id=3, title="x", owner=Manager(name="cy"))), "Manager.team would not come back"),
        (lambda: one_way.add(OneWay(id=1, written=1)), "OneWay.written would not come back"),
        (lambda: one_way.add(OneWay(id=1, r=1)), "OneWay.read would not come back"),
        (lambda: bugs.add(assigned), "upVotes"),
        (lambda: bugs.add("a text"), "must be a Bug"),
        (lambda: shared_db.records(Login, key="user", search="user").add(Login(user="a", password="b")), "secret"),
        (lambda: shared_db.records(Bug, key="number", search="title"), "no field 'number'"),
        (lambda: shared_db.records(dict, key="id", search="title"), "pydantic model"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            refused()


@pytest.mark.system
def test_static_types_follow_the_model():
    program = """
import memdb, pydantic
class Bug(pydantic.BaseModel):
    id: int
bugs = memdb.connect().scope("a").records(Bug, key="id", search="id")
reveal_type((bugs.get(1), bugs.search("q")[0].item, bugs.page().items))
"""
    root = Path(__file__).parents[3]
    ran = subprocess.run(
        [sys.executable, "-m", "mypy", "-c", program, "--config-file="], cwd=root, capture_output=True, text=True
    )
    assert "tuple[__main__.Bug | None, __main__.Bug, list[__main__.Bug]]" in ran.stdout


def test_a_value_that_repeats_one_list_is_refused_before_it_is_spelt_out(bugs):
    repeated, circular = ["a"], []
    for _ in range(40):
        repeated = [repeated, repeated]
    circular += [circular, circular]
    for value in (repeated, circular):
        with pytest.raises(InvalidInputError, match="Bug is larger than the limit of 1 MiB"):
            bugs.add(BUGS[0].model_copy(update={"labels": value}))
        with pytest.raises(InvalidInputError, match="where is larger than the limit of 32 MiB"):
            bugs.count({"labels": value})
        with pytest.raises(InvalidInputError, match="update is larger than the limit of 1 MiB"):
            bugs.update([1], set={"labels": value})
    assert bugs.get(1) == BUGS[0]
