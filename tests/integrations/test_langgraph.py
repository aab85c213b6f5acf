import random
from datetime import UTC, date, datetime, timedelta
from typing import TypedDict
from uuid import UUID

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

import memdb
from memdb.integrations.langgraph import MemdbStore
from tests.support.embedders import WordEmbedder

ALICE, BOB = ("users", "alice"), ("users", "bob")
# Labels that are prefixes of each other, or hold what the keys are joined and escaped with.
LABELS = ["a", "ab", "a b", "a!", "a%20b", "a-", "é", "\t"]
KEYS = ["k", " k", "k  2", "", "a.b"]
WORDS = ["red", "green", "fox", "hen", "jay", "owl", "river", "stone", "cloud", "lamp"]
FILTERS = [
    None,
    None,
    {"n": 2},
    {"n": {"$gt": 1, "$lte": 3}},
    {"n": {"$gte": 2.5}},
    {"n": {"$lt": 2}, "tag": "x"},
    {"tag": None},
    {"tag": {"$ne": None}},
    {"tag": {"$ne": ["x", "y"]}},
    {"tag": {"$eq": ["x", "y"]}},
    {"tag": ["x", "y"]},
    {"a.b": "dotted"},
    {"a": {"b": 1}},
    {"a": {"c": None}},
    {"a": {"b": {"$ne": 1}}},
    {"a": {"$eq": {"b": 1}}},
]


@pytest.fixture
def scope(shared_db, own_name):
    return shared_db.scope(own_name)


@pytest.fixture
def store(scope):
    return MemdbStore(scope)


def keys(items):
    return [item.key for item in items]


def random_op(rng):
    def path(shortest, labels=LABELS):
        return tuple(rng.choice(labels[: rng.choice([2, 9])]) for _ in range(rng.randint(shortest, 3)))

    roll = rng.random()
    if roll < 0.4:
        value = {"text": " ".join(rng.sample(WORDS, 3)) + f" w{rng.getrandbits(32)}", "n": rng.randint(0, 4)}
        value |= rng.choice([{}, {"tag": None}, {"tag": "x"}, {"tag": ["x", "y"]}, {"a.b": "dotted"}])
        value |= rng.choice([{}, {"a": {"b": 1}}, {"a": {"b": 1, "c": 2}}, {"a": {"b": 2}}])
        return PutOp(path(1), rng.choice(KEYS), value, ttl=rng.choice([None, 60]))
    if roll < 0.5:
        return PutOp(path(1, LABELS[:2]), rng.choice(KEYS), None)
    if roll < 0.6:
        return GetOp(path(1, LABELS[:2]), rng.choice(KEYS))
    if roll < 0.72:
        return SearchOp(path(0)[:2], rng.choice(FILTERS), limit=1000)
    if roll < 0.84:
        return SearchOp(path(0)[:1], rng.choice(FILTERS), rng.randint(0, 4), rng.randint(0, 2), rng.choice(WORDS))
    sides = rng.sample(["prefix", "suffix"], rng.randint(0, 2))
    conditions = tuple(MatchCondition(side, path(1, ["*", *LABELS])[:2]) for side in sides)
    return ListNamespacesOp(conditions, rng.choice([None, None, 0, 1, 2]), rng.choice([3, 100]), rng.choice([0, 0, 2]))


def comparable(op, result):
    if isinstance(op, GetOp):
        return result and (result.namespace, result.key, result.value)
    if not isinstance(op, SearchOp):
        return result
    items = [(i.namespace, i.key, i.value, i.score and pytest.approx(i.score, abs=2e-3)) for i in result]
    return items if op.query else sorted(items, key=lambda item: item[:2])


@pytest.mark.parametrize("seed", range(2))
def test_random_batches_give_what_the_in_memory_store_gives(scope, seed):
    rng, words = random.Random(seed), WordEmbedder()
    index = {"embed": lambda texts: [words.embed_query(text).tolist() for text in texts], "fields": ["text"]}
    ours, theirs = MemdbStore(scope, index=index, mode="vector"), InMemoryStore(index=index)
    answered = set()
    for _ in range(120):
        ops = [random_op(rng) for _ in range(rng.choice([1, 1, 6]))]
        # InMemoryStore goes on listing a namespace that was emptied, or only read from. So each read is of a new one.
        fresh = InMemoryStore()
        fresh.batch([PutOp(item.namespace, item.key, item.value) for item in theirs.search((), limit=1000)])
        listed = [fresh.batch([op])[0] if isinstance(op, ListNamespacesOp) else None for op in ops]
        for op, got, expected, namespaces in zip(ops, ours.batch(ops), theirs.batch(ops), listed, strict=True):
            expected = expected if namespaces is None else namespaces
            assert comparable(op, got) == comparable(op, expected), op
            answered |= {(type(op), bool(getattr(op, "query", None)))} if got else set()
    assert answered == {(GetOp, False), (SearchOp, False), (SearchOp, True), (ListNamespacesOp, False)}


def test_a_list_that_holds_the_value_fails_ne(store):
    for key, tags in [("hidden", ["secret", "hr"]), ("shown", ["hr"])]:
        store.put(ALICE, key, {"tags": tags})
    assert keys(store.search(ALICE, filter={"tags": {"$ne": "secret"}})) == ["shown"]


class State(TypedDict):
    user: str
    said: str
    known: list[str]


def remember(state, *, store: BaseStore):
    known = store.search(("users", state["user"]), query=state["said"], limit=1)
    store.put(("users", state["user"], "notes"), state["said"], {"text": state["said"]})
    return {"known": [item.value["text"] for item in known]}


async def aremember(state, *, store: BaseStore):
    known = await store.asearch(("users", state["user"]), query=state["said"], limit=1)
    await store.aput(("users", state["user"], "notes"), state["said"], {"text": state["said"]})
    return {"known": [item.value["text"] for item in known]}


async def test_graphs_remember_across_runs_and_keep_users_apart(scope):
    def graph(node):
        return StateGraph(State).add_node("node", node).add_edge(START, "node").compile(store=MemdbStore(scope))

    graph(remember).invoke({"user": "alice", "said": "my order is ERR_7731"})
    await graph(aremember).ainvoke({"user": "alice", "said": "my cat is Tom"})
    assert graph(remember).invoke({"user": "alice", "said": "which cat"})["known"] == ["my cat is Tom"]
    assert (await graph(aremember).ainvoke({"user": "alice", "said": "err_7731"}))["known"] == ["my order is ERR_7731"]
    assert graph(remember).invoke({"user": "bob", "said": "which cat"})["known"] == []


def test_an_item_has_one_score_under_every_prefix(scope):
    store = MemdbStore(scope, mode="keyword")
    store.batch([PutOp(ALICE, "a", {"text": "red fox"}), PutOp(BOB, "b", {"text": "red hen"})])
    scores = [store.search(prefix, query="red fox")[0].score for prefix in ((), ("users",), ALICE)]
    assert scores[0] == scores[1] == scores[2] > store.search(BOB, query="red fox")[0].score


def test_index_chooses_what_is_searched(scope, embedder):
    store = MemdbStore(scope, index={"fields": ["title", "parts[*].text"]})
    value = {"title": "fox", "parts": [{"text": "hen"}, {"text": "jay"}], "note": "first\nowl"}
    for key, index in {"default": None, "note": ["note"], "whole": ["$"], "hidden": False}.items():
        store.put(ALICE, key, value, index=index)
    assert embedder.embedded == ["fox\nhen\njay", "first\nowl", "note: first\nowl\ntext: hen\ntext: jay\ntitle: fox"]
    assert sorted(keys(store.search(ALICE, query="owl"))) == ["default", "note", "whole"]
    assert sorted(keys(MemdbStore(scope, mode="keyword").search(ALICE, query="owl"))) == ["note", "whole"]
    assert store.get(ALICE, "hidden").value == value
    store.put(ALICE, "note", value, index=False)
    assert sorted(keys(store.search(ALICE, query="owl"))) == ["default", "whole"]


def test_without_a_query_the_last_put_comes_first(store):
    for key in "abca":
        store.put(ALICE, key, {}, index=False)
    assert keys(store.search(ALICE)) == ["a", "c", "b"]
    assert keys(store.search(ALICE, limit=1, offset=1)) == ["c"]
    assert store.get(ALICE, "a").created_at < store.get(ALICE, "b").created_at


def test_listing_namespaces_skips_their_items(store, monkeypatch):
    store.batch([PutOp((f"user{n % 3}", "notes"), str(n), {}) for n in range(600)])
    read, scan = [], store.collection.scan
    monkeypatch.setattr(store.collection, "scan", lambda *a, **k: (read.append(t) or t for t in scan(*a, **k)))
    assert store.list_namespaces() == [("user0", "notes"), ("user1", "notes"), ("user2", "notes")]
    assert len(read) < 60


@pytest.mark.parametrize("read", [lambda s, **k: s.get(ALICE, "k", **k), lambda s, **k: s.search(ALICE, **k)[0]])
def test_reading_refreshes_the_ttl_and_nothing_else(scope, read):
    store = MemdbStore(scope, ttl={"default_ttl": 90})
    store.put(ALICE, "k", {"text": "fox"})
    [before] = store.collection.scan()
    assert round((before.expires_at - before.updated_at) / timedelta(minutes=1)) == 90
    item = read(store, refresh_ttl=False)
    read(MemdbStore(scope, ttl={"refresh_on_read": False}))
    assert store.collection.get(before.key).expires_at == before.expires_at
    assert read(store) == read(store) == item
    assert timedelta(0) < store.collection.get(before.key).expires_at - before.expires_at < timedelta(minutes=10)
    store.put(ALICE, "k", {"text": "fox"}, ttl=None)
    read(store)
    assert store.collection.get(before.key).expires_at is None


def test_an_expired_item_is_gone_at_once(store):
    store.batch([PutOp(ALICE, "old", {"text": "fox"}, ttl=5), PutOp(BOB, "new", {"text": "fox"})])
    store.collection.update(where={"metadata.ttl": 5}, set={"expires_at": datetime(2020, 1, 1, tzinfo=UTC)})
    assert store.get(ALICE, "old") is None
    assert keys(store.search(())) == keys(store.search((), query="fox")) == ["new"]
    assert store.list_namespaces() == [BOB]


def test_a_store_keeps_to_its_scope(scope, store):
    store.put(ALICE, "k", {"text": "fox"})
    other = MemdbStore(scope.scope("below"))
    other.delete(ALICE, "k")
    assert (other.get(ALICE, "k"), other.search((), query="fox"), other.list_namespaces()) == (None, [], [])
    assert store.get(ALICE, "k").value == {"text": "fox"}


@pytest.mark.parametrize("index", [None, False])
def test_times_and_uuids_come_back_as_strings_whether_indexed_or_not(store, index):
    value = {"at": datetime(2026, 5, 4, 9, tzinfo=UTC), "more": [date(2026, 5, 4), UUID(int=1)]}
    store.put(ALICE, "k", value, index=index)
    assert store.get(ALICE, "k").value == {"at": "2026-05-04T09:00:00+00:00", "more": ["2026-05-04", str(UUID(int=1))]}


def test_filters_can_be_joined_and_negated(store):
    store.batch([PutOp(ALICE, str(n), {"n": n, "a": {"odd": n % 2}}, index=False) for n in range(4)])

    def passing(filter):
        return "".join(sorted(keys(store.search(ALICE, filter=filter))))

    assert passing({"$or": [{"n": 0}, {"n": {"$gt": 1}, "a": {"odd": 1}}]}) == "03"
    assert passing({"$and": [{"n": {"$in": [1, 2]}}, {"$not": {"a": {"odd": 1}}}]}) == "2"
    assert passing({"a": {"$not": {"odd": 0}}}) == "13"


def test_a_large_value_comes_back_whole(store):
    value = {"text": "fox " * 250_000}
    store.put(ALICE, "k", value)
    assert store.search(ALICE, query="fox")[0].value == value


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (PutOp(BOB, "k", {"blob": "x" * 2**20}, index=False, ttl=1), "larger than the limit of 1 MiB"),
        (PutOp(BOB, "k", {"when": object()}), "must be JSON"),
        (PutOp(BOB, "k", ["a list"]), "must be a dict"),
        (PutOp(BOB, "k" * 510, {}), "limit is 512"),
        (PutOp(BOB, "k", {}, index="text"), "list of paths"),
        (PutOp(BOB, "k", {}, ttl=0), "minutes above 0"),
        (PutOp((), "k", {}), "cannot be empty"),
        (SearchOp("users"), "tuple of strings"),
        (SearchOp(BOB, {"n": {"$near": 1}}), "Unknown operator"),
        (SearchOp(BOB, {"n": {"$ne": 1, "b": 1}}), "'b' beside an operator"),
        (SearchOp(BOB, {"$or": {"n": 1}}), "takes a list of filters"),
        (SearchOp(BOB, {"$or": []}), "at least one"),
        (SearchOp(BOB, limit=-1), "whole numbers"),
    ],
)
def test_a_batch_with_a_bad_operation_writes_nothing(store, op, message):
    store.put(ALICE, "kept", {})
    with pytest.raises(ValueError, match=message):
        store.batch([PutOp(ALICE, "new", {}), PutOp(ALICE, "kept", None), op])
    assert keys(store.search(())) == ["kept"]


def test_what_cannot_be_a_store_is_refused(scope):
    async def embed(texts):
        return []

    with pytest.raises(memdb.InvalidInputError, match="is async"):
        MemdbStore(scope, index={"embed": embed})
    with pytest.raises(memdb.InvalidInputError, match=r"memdb\.connect"):
        MemdbStore("postgresql://")
    for options in ({"index": ["text"]}, {"ttl": 60}, {"ttl": {"default_ttl": 0}}):
        with pytest.raises(memdb.InvalidInputError, match=f"{next(iter(options))} must be"):
            MemdbStore(scope, **options)


def test_a_value_that_repeats_one_dict_is_refused_before_it_is_spelt_out(shared_db, own_name):
    store, repeated = MemdbStore(shared_db.scope(own_name)), {}
    for _ in range(40):
        repeated = {"a": repeated, "b": repeated}
    with pytest.raises(memdb.InvalidInputError, match="larger than the limit of 1 MiB"):
        store.put(("users",), "ann", repeated)
    with pytest.raises(memdb.InvalidInputError, match="larger than the limit of 32 MiB"):
        store.search(("users",), filter=repeated)
