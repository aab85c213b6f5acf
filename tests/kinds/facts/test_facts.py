"""One current fact for a topic, each text once, and a history of the rest."""

import io
import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy

import memdb
from memdb import Fact, InvalidInputError
from tests.support.databases import run_sql
from tests.support.dumps import dumped_data
from tests.support.samples import MODES

JAN, MAR, JUN, SEP, NOV = (datetime(2025, month, 1, tzinfo=UTC) for month in (1, 3, 6, 9, 11))
INSTANT = timedelta(microseconds=1)


@pytest.fixture
def facts(shared_db, own_name):
    return shared_db.facts(own_name)


def timeline(facts, topic="home"):
    return [(fact.text, fact.created_at, fact.replaced_at) for fact in facts.history(topic)]


def texts(facts):
    return sorted(fact.text for fact in facts.scan())


@pytest.mark.parametrize("order", list(itertools.permutations([("Berlin", JAN), ("Lisbon", MAR), ("Oslo", JUN)])))
def test_the_latest_is_current_in_whatever_order_they_arrive(facts, order):
    for text, at in order:
        assert facts.remember(text, topic="home", at=at).text == text
    assert timeline(facts) == [("Berlin", JAN, MAR), ("Lisbon", MAR, JUN), ("Oslo", JUN, None)]
    assert [
        [hit.item.text for hit in facts.search("Oslo Berlin" if m != "exact" else "Oslo", mode=m)] for m in MODES
    ] == [["Oslo"]] * 4
    assert (facts.count(), facts.history("work")) == (1, [])


async def test_remember_returns_the_fact_as_stored(facts):
    current = await facts.aremember("Lisbon", topic="home", at=JUN, metadata={"sure": True})
    assert (
        current == facts.get(current.key) == Fact(key=current.key, text="Lisbon", topic="home", metadata={"sure": True})
    )
    late = facts.remember("Berlin", topic="home", at=JAN)
    assert (late.replaced_at, facts.get(late.key), await facts.ahistory("home")) == (JUN, None, [late, current])


def test_of_one_time_the_later_statement_wins_and_a_value_may_come_back(facts):
    for text in ("Berlin", "Lisbon", "Berlin", "Oslo"):
        facts.remember(text, topic="home", at=JAN)
    assert [text for text, *_ in timeline(facts)] == ["Berlin", "Lisbon", "Berlin", "Oslo"]


def test_a_late_fact_does_not_replace_one_that_was_stated_again_since(facts):
    for text, at in [("Berlin", JAN), ("Berlin", JUN), ("Lisbon", MAR), ("lisbon", MAR)]:
        facts.remember(text, topic="home", at=at)
    assert timeline(facts) == [("Berlin", JAN, MAR), ("Lisbon", MAR, JUN), ("Berlin", JUN, None)]


@pytest.mark.parametrize("order", list(itertools.permutations([("Berlin", JAN), ("Lisbon", MAR), ("Berlin", JUN)])))
def test_a_value_that_came_back_has_one_history_in_whatever_order_it_arrives(facts, order):
    for text, at in order:
        facts.remember(text, topic="home", at=at)
    assert timeline(facts) == [("Berlin", JAN, MAR), ("Lisbon", MAR, JUN), ("Berlin", JUN, None)]


@pytest.mark.parametrize("topic", ["home", None])
def test_a_late_statement_of_the_current_text_cannot_expire_it_or_overrule_its_metadata(facts, topic):
    facts.remember("Berlin", topic=topic, at=JUN, metadata={"floor": 3})
    facts.add(Fact(text="Berlin", topic=topic, created_at=JAN, expires_at=MAR, metadata={"floor": 1, "lift": True}))
    assert [(f.created_at, f.expires_at, f.metadata) for f in facts.scan()] == [(JAN, None, {"floor": 3, "lift": True})]


def test_the_same_text_is_stored_once_and_a_similar_one_is_not_the_same(facts):
    first = facts.remember("Allergic to peanuts", metadata={"a": 1})
    again = facts.remember("  allergic\tTO\u00a0peanuts ", metadata={"b": 2})
    assert (again.key, again.text, again.metadata) == (first.key, "  allergic\tTO\u00a0peanuts ", {"a": 1, "b": 2})
    facts.add(["Allergic to peanuts", "NOT allergic to peanuts", "Not allergic to peanuts", "Area 10²", "Area 102"])
    assert texts(facts) == ["Allergic to peanuts", "Area 102", "Area 10²", "Not allergic to peanuts"]


def test_a_text_takes_up_a_topic_but_never_leaves_one(facts):
    facts.remember("Berlin", topic="home", at=MAR)
    loose = facts.remember("Lisbon", at=JAN)
    assert facts.remember("lisbon", topic="home", at=JUN).key == loose.key == facts.remember("LISBON").key
    assert timeline(facts) == [("Berlin", MAR, JUN), ("LISBON", JUN, None)]
    assert facts.remember("Lisbon", topic="birthplace").key != loose.key


def test_add_follows_the_rules_and_update_cannot_break_them(facts):
    facts.add(
        [
            Fact(key="b", text="Berlin", topic="home", created_at=JAN),
            Fact(key="l", text="Lisbon", topic="home", created_at=MAR),
        ]
    )
    assert facts.update(where={"topic": "home"}, set={"metadata.n": 1}) == 1
    with pytest.raises(InvalidInputError, match="may set"):
        facts.update(["l"], set={"topic": "work"})
    facts.add(facts.get("l"))
    facts.add(Fact(key="l", text="Lisbon", topic="city"))
    assert (timeline(facts), timeline(facts, "city")) == ([], [("Berlin", JAN, MAR), ("Lisbon", MAR, None)])


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        (JAN, [("Lisbon", JAN, MAR), ("Berlin", MAR, SEP), ("Lisbon", SEP, None)]),
        (JUN, [("Berlin", MAR, JUN), ("Lisbon", JUN, None)]),
        (NOV, [("Berlin", MAR, NOV), ("Lisbon", NOV, None)]),
    ],
)
def test_dating_a_fact_anew_by_its_key_keeps_the_history_in_order(facts, at, expected):
    facts.remember("Berlin", topic="home", at=MAR)
    key = facts.remember("Lisbon", topic="home", at=SEP).key
    for _ in range(2):
        facts.add(Fact(key=key, text="Lisbon", topic="home", created_at=at))
        assert timeline(facts) == expected


def test_facts_that_swap_topics_in_one_add_each_keep_their_history(facts):
    for text, topic, at in [("Berlin", "work", JAN), ("Lisbon", "work", JUN), ("Baker", "home", MAR)]:
        facts.add(Fact(key=text, text=text, topic=topic, created_at=at))
    facts.add(Fact(key="Cook", text="Cook", topic="home", created_at=SEP))
    facts.add([Fact(key="Lisbon", text="Lisbon", topic="home"), Fact(key="Cook", text="Cook", topic="work")])
    assert timeline(facts) == [("Berlin", JAN, JUN), ("Lisbon", JUN, None)]
    assert timeline(facts, "work") == [("Baker", MAR, SEP), ("Cook", SEP, None)]


def test_deleting_a_fact_erases_its_history_and_a_past_fact_expires_by_itself(db, url, tmp_path):
    facts = db.scope("alice").facts()
    for topic in ("deleted", "by sql", "kept"):
        facts.remember(f"secret of {topic}", topic=topic, ttl=timedelta(days=1))
        facts.remember(f"newer {topic}", topic=topic, ttl=timedelta(days=1))
    facts.delete(where={"topic": "deleted"})
    run_sql(url, "delete from memdb.entries where text like '%newer by sql'")
    run_sql(url, "update memdb.past_facts set expires_at = now() where topic = 'kept'")
    assert [[text for text, *_ in timeline(facts, t)] for t in ("deleted", "by sql", "kept")] == [
        [],
        [],
        ["newer kept"],
    ]
    assert run_sql(url, "select count(*) from memdb_report.past_facts") == [(0,)]
    assert db.sweep() == 1
    assert "secret" not in dumped_data(url, tmp_path)


def test_a_history_outlives_a_fact_that_expires(shared_db, shared_url, own_name):
    scope = shared_db.scope(own_name)
    facts = scope.facts()
    facts.remember("Berlin", topic="home", at=MAR)
    facts.update([facts.remember("Rome", topic="home", at=JUN).key], set={"expires_at": SEP})
    for _ in range(2):
        assert (timeline(facts), texts(facts)) == ([("Berlin", MAR, JUN)], [])
        assert run_sql(shared_url, "select text from memdb_report.past_facts where scope[1] = %s", [own_name]) == [
            ("Berlin",)
        ]
        scope.sweep()
    facts.remember("Oslo", topic="home", at=JAN)
    facts.remember("Lisbon", topic="home", at=NOV)
    assert timeline(facts) == [("Oslo", JAN, MAR), ("Berlin", MAR, JUN), ("Lisbon", NOV, None)]


def test_delete_reaches_a_past_fact_by_key_and_a_history_with_no_current_fact(facts):
    for topic in ("home", "work"):
        facts.add(Fact(key=f"{topic}{n}", text=f"place {n}", topic=topic, metadata={"n": n}) for n in range(3))
    facts.remember("Rome", topic="home", ttl=INSTANT)
    assert (facts.delete(["work0"]), facts.delete(where={"metadata.n": 1})) == (1, 1)
    assert [[fact.key for fact in facts.history(t)] for t in ("home", "work")] == [
        ["home0", "home2"],
        ["work1", "work2"],
    ]
    assert (facts.delete(where={"topic": "Home"}), facts.history("home")) == (2, [])


def test_a_clock_that_is_a_little_ahead_does_not_make_later_facts_late(facts):
    facts.remember("Berlin", topic="home")
    facts.remember("Lisbon", topic="home", at=datetime.now(UTC) + timedelta(minutes=2))
    with pytest.raises(InvalidInputError, match=r"items\[1\].*future"):
        facts.add(["Likes tea", Fact(text="Oslo", topic="home", created_at=datetime(2900, 1, 1, tzinfo=UTC))])
    facts.remember("Hamburg", topic="home")
    assert ([text for text, *_ in timeline(facts)], texts(facts)) == (["Berlin", "Lisbon", "Hamburg"], ["Hamburg"])


@pytest.mark.parametrize(("first", "second"), [("Home", "home "), ("STRASSE  É", "straße\u00a0e\u0301")])
def test_a_topic_is_one_whatever_its_case_and_spacing(facts, first, second):
    facts.remember("Berlin", topic=first, at=JAN)
    facts.remember("Lisbon", topic=second, at=MAR)
    facts.remember("Likes tea")
    assert timeline(facts, first.lower()) == [("Berlin", JAN, MAR), ("Lisbon", MAR, None)]
    assert [fact.topic for fact in facts.scan({"topic": first})] == [second]
    for where in (
        {"topic": {"$nin": [first]}},
        {"$not": {"topic": first}},
        {"topic": {"$exists": False}},
        {"topic": None},
    ):
        assert [fact.text for fact in facts.scan(where)] == ["Likes tea"]


def test_a_topic_is_searched_with_its_text(facts):
    facts.add(["Lisbon", "Likes tea", Fact(text="work: hard", topic="work")])
    fact = facts.remember("Lisbon", topic="home")
    for query, mode in [("home", "keyword"), ("home", "hybrid"), ("Lisbon", "exact")]:
        assert facts.search(query, mode=mode)[0].item == fact
    assert facts.search("home Lisbon", mode="vector")[0].vector_score > 0.99
    assert (texts(facts), facts.count({"text": "Lisbon"})) == (["Likes tea", "Lisbon", "work: hard"], 1)


@pytest.mark.parametrize("topics", [("name", "name"), ("name", None), (None, "name"), (None, None)])
def test_the_newer_spelling_wins(facts, topics):
    key = facts.remember("Surname is Mcdonald", topic=topics[0]).key
    facts.feedback(key, helped=True, query="who")
    facts.remember("Surname is McDonald", topic=topics[1])
    facts.remember("SURNAME IS MCDONALD", topic=topics[1], at=JAN)
    expected = Fact(key=key, text="Surname is McDonald", topic=topics[0] or topics[1])
    assert [hit.item for hit in facts.search("surname", mode="vector")] == [expected]
    assert (facts.usage(key).helped, facts.usage(key).queries) == (1, ["who"])


def test_a_correction_keeps_the_topic_the_sources_and_the_history(facts, embedder):
    facts.remember("Berlin", topic="home", at=JAN)
    facts.add(Fact(key="k", text="Lisbn", topic="home", created_at=MAR, sources=["m1"]))
    facts.add([Fact(key="k", text="Lisbon")])
    assert timeline(facts) == [("Berlin", JAN, MAR), ("Lisbon", MAR, None)]
    assert (facts.get("k").sources, embedder.embedded[-1]) == (["m1"], "home: Lisbon")


def test_merging_cannot_take_a_fact_past_the_limit_of_metadata(facts):
    stored = facts.remember("same", metadata={"a": "x" * 600_000})
    with pytest.raises(InvalidInputError, match="metadata is larger than the limit"):
        facts.remember("same", metadata={"b": "x" * 600_000})
    with pytest.raises(InvalidInputError, match="metadata is larger than the limit"):
        facts.update([stored.key], set={"metadata.b": "x" * 600_000})
    assert list(facts.scan()) == [stored]


def test_an_expired_fact_neither_blocks_nor_absorbs_a_new_one(facts):
    gone = facts.remember("Lisbon", topic="home", at=SEP, ttl=INSTANT)
    assert facts.remember("Lisbon", topic="home", at=JAN).key != gone.key
    assert timeline(facts) == [("Lisbon", JAN, None)]


def test_concurrent_writers_leave_one_current_fact_and_each_text_once(facts):
    def write(worker):
        for turn in range(5):
            facts.remember(f"city {worker} {turn}", topic="home")
            facts.remember(f"Likes tea {turn}".swapcase() if worker % 2 else f"Likes  tea {turn}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    history = facts.history("home")
    assert (facts.count(), len({fact.text for fact in history})) == (6, 20)
    assert [fact.replaced_at for fact in history] == [fact.created_at for fact in history[1:]] + [None]


def test_other_topics_do_not_wait_and_a_stale_snapshot_cannot_add_a_second_fact(shared_db, shared_url, facts, own_name):
    facts.remember("Likes tea")
    engine = sqlalchemy.create_engine(
        sqlalchemy.make_url(shared_url).set(drivername="postgresql+psycopg"), isolation_level="REPEATABLE READ"
    )
    with engine.connect() as connection:
        joined = shared_db.using(connection).facts(own_name)
        joined.remember("Teacher", topic="work")
        facts.remember("Lisbon", topic="home")
        for text, topic in [("Berlin", "home"), ("Lisbon", "home")]:
            with pytest.raises(memdb.ConflictError) as raised:
                joined.remember(text, topic=topic)
            # The server's log gets the same lines as the driver's error.
            assert not re.search("home|Berlin|Lisbon", f"{raised.value} {raised.value.__cause__}")
        connection.commit()
    engine.dispose()
    assert texts(facts) == ["Likes tea", "Lisbon", "Teacher"]


@pytest.mark.parametrize(
    ("exported", "stored"),
    [
        ([("Berlin", JAN), ("Berlin", SEP)], [("Lisbon", MAR)]),
        ([("Berlin", MAR), ("Berlin", SEP)], [("Lisbon", JAN), ("Lisbon", JUN)]),
        ([("Berlin", JAN), ("Berlin", JUN)], [("Lisbon", MAR), ("Lisbon", SEP)]),
        ([("Berlin", JAN), ("Berlin", SEP)], [("Lisbon", MAR), ("Berlin", JUN)]),
        ([("Lisbon", MAR), ("Berlin", JUN)], [("Berlin", JAN)]),
    ],
)
def test_a_restore_gives_the_history_that_stating_every_fact_would(shared_db, facts, own_name, exported, stored):
    source, expected = (shared_db.scope(own_name).facts(name) for name in ("source", "expected"))
    for collection, statements in [(source, exported), (facts, stored), (expected, stored + exported)]:
        collection.remember("Likes tea")
        for text, at in statements:
            collection.remember(text, topic="home", at=at)
    source.export(file := io.StringIO())
    for _ in range(2):
        facts.restore(io.StringIO(file.getvalue()))
        assert (timeline(facts), texts(facts)) == (timeline(expected), texts(expected))


def test_an_export_and_the_views_carry_the_history(shared_db, shared_url, facts, own_name):
    for text, at in [("Berlin", JAN), ("Lisbon", MAR), ("Lisbon", SEP)]:
        facts.remember(text, topic="home", at=at, metadata={"city": text})
    facts.export(file := io.StringIO())
    copy = shared_db.scope(own_name).facts()
    for _ in range(2):
        copy.restore(io.StringIO(file.getvalue()))
        assert copy.history("home") == facts.history("home")
    assert copy.remember("Oslo", topic="home", at=JUN).replaced_at == SEP
    view = "select text, created_at, replaced_at from memdb_report.past_facts where scope[1] = %s order by 2"
    assert run_sql(shared_url, view, [own_name]) == timeline(copy)[:-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": " "}, "blank"),
        ({"topic": ""}, "topic cannot be empty"),
        ({"topic": " "}, "topic cannot be empty"),
        ({"at": datetime.now(UTC) + timedelta(days=30)}, "cannot start in the future"),
        ({"topic": "t" * 513}, "limit"),
        ({"at": "May"}, "time zone"),
        ({"text": None}, "text"),
    ],
)
def test_bad_input_is_named(facts, arguments, cause):
    with pytest.raises(InvalidInputError, match=cause):
        facts.remember(**{"text": "a"} | arguments)
