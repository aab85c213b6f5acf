"""An expired record is gone from everything at once, and is deleted without anyone asking."""

import io
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid4

import pytest
import sqlalchemy

import memdb
from memdb import InvalidInputError, Text
from tests.support import audit
from tests.support.databases import UNTRIGGERED, run_sql
from tests.support.dumps import dumped_data
from tests.support.samples import MODES, keyed, keys, numbered

PAST = datetime(2020, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)


def expired(texts):
    return [text.model_copy(update={"expires_at": PAST}) for text in texts]


def test_no_verb_or_view_shows_an_expired_record(shared_db, shared_url, own_name):
    scope = shared_db.scope(own_name)
    texts = scope.texts()
    texts.add(
        [
            *expired([Text(key="gone", text="slow join", metadata={"n": 1}, created_at=PAST)]),
            Text(key="here", text="slow join", metadata={"n": 1}),
        ]
    )
    for where in (
        None,
        {"metadata.n": 1},
        {"metadata.n": {"$gt": 0}},
        {"key": {"$in": ["gone", "here"]}},
        {"$not": {"key": "x"}},
    ):
        assert [keys(texts.search("slow join", mode=mode, where=where)) for mode in MODES] == [["here"]] * 4
        assert (texts.count(where), keys(texts.scan(where)), keys(texts.page(where).items)) == (1, ["here"], ["here"])
    assert (texts.get("gone"), texts.get_many(["gone", "x"])) == (None, [None, None])
    assert ([info.count for info in scope.collections()], texts.export(io.StringIO())) == ([1], 1)
    assert run_sql(
        shared_url,
        """select array(select key from memdb_report.texts where scope = %(scope)s),
             array(select key from memdb_report.search_scope(%(scope)s, 'texts', 'default', 'join')),
             count, oldest_at > %(past)s
           from memdb_report.collections where scope = %(scope)s""",
        {"scope": [own_name], "past": PAST},
    ) == [(["here"], ["here"], 1, True)]


@pytest.mark.parametrize(
    "verb",
    [
        lambda texts: texts.update(["a", "b"], set={"metadata.n": 1}),
        lambda texts: texts.update(["a", "b"], set={"expires_at": None}),
        lambda texts: texts.update(where={"text": "word"}, set={"metadata.n": 1}),
        lambda texts: texts.delete(["a", "b"]),
        lambda texts: texts.delete(where={"text": "word"}),
        lambda texts: texts.clear(),
    ],
)
def test_no_write_counts_or_revives_an_expired_record(texts, verb):
    texts.add([*expired(keyed(a="word")), *keyed(b="word")])
    assert (verb(texts), texts.get("a")) == (1, None)


@pytest.mark.parametrize("mode", ["hybrid", "keyword", "vector"])
def test_k_hits_come_back_when_the_best_have_expired(texts, thresholds, mode):
    thresholds(index_from_rows=100)
    texts.add([*expired(numbered(400, text="join join join")), *numbered(10, 400, "a join and several other words")])
    assert sorted(keys(texts.search("join", 10, mode=mode))) == keys(numbered(10, 400))


def test_a_ttl_runs_by_the_servers_clock_and_can_be_changed(texts, shared_url):
    texts.add(keyed(a="word"), ttl=DAY)
    [(now,)] = run_sql(shared_url, "select now()")
    assert now + DAY - timedelta(minutes=1) < texts.get("a").expires_at < now + DAY
    texts.update(["a"], set={"metadata.n": 1})
    assert texts.count({"expires_at": {"$gt": now}}) == 1
    texts.update(["a"], set={"expires_at": now + 2 * DAY})
    assert texts.get("a").expires_at == now + 2 * DAY
    texts.add(keyed(a="word"))
    assert texts.get("a").expires_at is None
    texts.add(keyed(a="word"), ttl=timedelta(microseconds=1))
    assert texts.get("a") is None


@pytest.mark.parametrize("on_conflict", ["replace", "skip"])
def test_an_expired_key_added_again_is_a_new_record(texts, on_conflict):
    texts.add(expired([Text(key="a", text="word", metadata={"old": True}, created_at=PAST)]))
    assert texts.add(keyed(a="word"), on_conflict=on_conflict) == 1
    [hit] = texts.search("word", mode="vector")
    assert (hit.item, hit.item.created_at > PAST) == (Text(key="a", text="word"), True)


def test_writes_sweep_a_few_at_a_time_and_sweep_leaves_no_trace(db, url, sql, tmp_path):
    texts = db.scope("acme", "alice").texts()
    texts.add(expired(Text(key=f"secretkey{n}", text=f"secretword{n} common") for n in range(250)))
    texts.add(keyed(a="common"))
    assert sql("select count(*) from memdb.entries") == [(151,)]
    texts.update(["a"], set={"metadata.n": 1})
    assert (db.scope("other").sweep(), db.sweep(), db.sweep()) == (0, 50, 0)
    assert "secret" not in dumped_data(url, tmp_path)
    assert (audit.faults(url), sql("select count(*) from memdb.expiries")) == ({}, [(0,)])


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.parametrize("write", [lambda texts: texts.add("new"), lambda texts: texts.delete(["absent"])])
def test_writes_in_the_callers_transaction_sweep_too(db, url, sql, write, isolation):
    db.texts().add(expired(numbered(20)))
    address = sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(address, isolation_level=isolation, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        written = write(db.using(connection).texts())
    assert (sql("select count(*) from memdb.entries"), audit.faults(url)) == ([(written,)], {})


@pytest.mark.parametrize("ttl", [60, timedelta(0), -DAY, timedelta.max, "1d"])
def test_a_bad_ttl_is_named(texts, ttl):
    with pytest.raises(InvalidInputError, match="ttl must be a timedelta"):
        texts.add("word", ttl=ttl)


def test_nodes_and_passages_refuse_expiry(shared_db, space, own_name):
    space.add(memdb.Node(key="a"))
    for refused in (
        lambda: space.add(memdb.Node(key="b"), ttl=DAY),
        lambda: space.add(memdb.Node(key="b", expires_at=PAST), parent="a"),
        lambda: space.update(["a"], set={"expires_at": PAST}),
        lambda: shared_db.knowledge(own_name).add(memdb.Passage(key="a", text="t", source="s"), ttl=DAY),
    ):
        with pytest.raises(InvalidInputError, match="cannot expire"):
            refused()


def test_updated_at_follows_every_change_and_equality_ignores_it(shared_db, shared_url, own_name):
    pool, exp = shared_db.experiences(own_name), memdb.Experience(req="r", resp="a", created_at=PAST)
    times = []
    for change in (
        lambda: pool.add(exp),
        lambda: pool.update([exp.uuid], set={"tag": "new"}),
        lambda: run_sql(shared_url, "update memdb.entries set metadata = '{\"a\": 1}' where key = %s", [str(exp.uuid)]),
        lambda: pool.add(pool.get(exp.uuid)),
        lambda: pool.add(exp),
    ):
        change()
        times.append(pool.get(exp.uuid).updated_at)
    assert times[0] > PAST and times == sorted(set(times))
    assert (pool.get(exp.uuid), pool.get(exp.uuid).created_at) == (exp, PAST)
    assert [pool.count({"updated_at": {"$gt": time}}) for time in times[-2:]] == [1, 0]


def test_one_record_or_text_is_added_and_found_by_uuid(texts):
    known = uuid4()
    assert (texts.add("one"), texts.add(["two", Text(text="three")]), texts.add(Text(key=str(known), text="four"))) == (
        1,
        2,
        1,
    )
    assert len({UUID(text.key) for text in texts.scan()}) == 4
    assert [text and text.text for text in texts.get_many(["x", known, str(known)])] == [None, "four", "four"]
    assert (texts.get_many([]), texts.delete(known), texts.delete([known])) == ([], 1, 0)


def test_an_export_carries_both_times(shared_db, texts, own_name):
    texts.add(keyed(a="word"), ttl=DAY)
    texts.export(file := io.StringIO())
    copy = shared_db.texts(f"{own_name} copy")
    for _ in ("as new", "over itself"):
        copy.restore(io.StringIO(file.getvalue()))
        assert vars(copy.get("a")) == vars(texts.get("a"))


def test_upkeep_and_repair_leave_both_times(db, sql, embedder):
    texts = db.texts()
    texts.add([*keyed(a="word"), *keyed(b="other")], ttl=DAY)
    times = "select key, updated_at, expires_at from memdb.entries order by key"
    before = sql(times)
    sql(UNTRIGGERED + "update memdb.entries set text = 'edited' where key = 'a'")
    texts.optimize()
    texts.reindex("german")
    texts.reembed(type(embedder)("other"))
    assert (sql(times), keys(texts.search("edited", mode="keyword"))) == (before, ["a"])


async def test_expire_moves_the_expiry_and_nothing_else(texts):
    texts.add([Text(key=key, text=key, metadata={"n": n}) for n, key in enumerate("ab")], ttl=DAY)
    texts.add([*expired([Text(key="gone", text="gone")]), Text(key="c", text="c")])
    before = texts.get_many(["a", "b", "c"])
    assert texts.expire(["a", "b", "gone"], where={"key": {"$ne": "b"}}, ttl=3 * DAY) == 1
    assert await texts.aexpire(["c"], ttl=2 * DAY) == 1
    after = list(texts.scan())
    assert [text.updated_at for text in after] == [text.updated_at for text in before]
    assert [round((text.expires_at - text.updated_at) / DAY) for text in after] == [3, 1, 2]


def test_expire_needs_a_selection_a_ttl_and_a_kind_that_expires(texts, space):
    for expire, message in [
        (lambda: texts.expire(ttl=DAY), "Give keys"),
        (lambda: texts.expire(["a"], ttl=60), "must be a timedelta"),
        (lambda: space.expire(["a"], ttl=DAY), "cannot expire"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            expire()
