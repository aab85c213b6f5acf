"""Counting uses, keeping queries, and what becomes of both."""

import asyncio
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from uuid import uuid4

import numpy as np
import pytest
from pydantic import BaseModel

import memdb
from memdb import Text, Usage
from tests.support.databases import UNTRIGGERED, run_sql
from tests.support.embedders import WordEmbedder
from tests.support.every_verb import RECORDS

UNUSED = Usage(helped=0, failed=0, utility=0.5, queries=[])
QUERY = "umbrella needed tomorrow"


@pytest.fixture
def tools(texts):
    texts.add(Text(key=key, text=f"{key} service") for key in ("forecast", "calendar", "mail"))
    return texts


def best(collection, query=QUERY):
    hit = collection.search(query, 1)[0]
    return collection.kind.key_of(hit.item), round(hit.vector_score, 2)


@pytest.mark.parametrize("kind", RECORDS)
def test_every_kind_counts_and_learns(shared_db, own_name, kind):
    collection = shared_db.collection(f"{kind}/{own_name}")
    records = [RECORDS[kind](str(uuid4()), f"{name} service") for name in ("forecast", "calendar")]
    collection.add(records)
    key = collection.kind.key_of(records[0])
    collection.feedback(key, helped=True, query=QUERY)
    asyncio.run(collection.afeedback([key, key], helped=True))
    collection.feedback([key], helped=False)
    assert asyncio.run(collection.ausage(key)) == Usage(helped=2, failed=1, utility=0.6, queries=[QUERY])
    assert best(collection) == (key, 1)


def test_an_unknown_or_expired_key_counts_nothing(tools, shared_db):
    tools.add(Text(key="stale", text="stale", expires_at=datetime(2000, 1, 1, tzinfo=UTC)))
    for key in ("nowhere", "stale"):
        with pytest.raises(memdb.NotFoundError, match=key):
            tools.feedback(["mail", key], helped=True, query=QUERY)
        with pytest.raises(memdb.NotFoundError, match=key):
            tools.usage(key)
    with pytest.raises(memdb.NotFoundError):
        shared_db.texts("never written").feedback("mail", helped=True, query=QUERY)
    assert tools.usage("mail") == UNUSED


@pytest.mark.parametrize(
    ("keys", "options", "named"),
    [
        ("mail", {"helped": "no"}, "helped"),
        ("mail", {"helped": True, "query": 3}, "query"),
        (None, {"helped": True}, "key"),
    ],
)
def test_bad_feedback_is_refused(tools, keys, options, named):
    with pytest.raises(memdb.InvalidInputError, match=named):
        tools.feedback(keys, **options)


def test_concurrent_calls_lose_no_count(tools):
    start = threading.Barrier(4)

    def work(worker):
        start.wait()
        for turn in range(15):
            tools.feedback(["mail", "forecast"][:: (-1) ** worker], helped=worker > 0, query=f"ask {worker} {turn}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    usage = tools.usage("mail")
    assert (usage.helped, usage.failed, len(usage.queries)) == (45, 15, 32)


def test_feedback_is_undone_with_its_transaction(tools, shared_db):
    with pytest.raises(ZeroDivisionError), shared_db.transaction() as tx:
        tx.texts(tools.name).feedback("mail", helped=True, query=QUERY)
        assert best(tx.texts(tools.name)) == ("mail", 1)
        raise ZeroDivisionError
    assert tools.usage("mail") == UNUSED


def test_only_the_latest_distinct_queries_are_kept_and_each_is_cut(tools):
    for query in [*(f"ask {n}" for n in range(34)), " ask 2\n", "x" * 5000, "  "]:
        tools.feedback("mail", helped=True, query=query)
    assert tools.usage("mail").queries == [*(f"ask {n}" for n in range(4, 34)), "ask 2", "x" * 2000]


def test_a_failure_takes_its_query_back(tools):
    tools.feedback("mail", helped=True, query=QUERY)
    tools.feedback("mail", helped=False, query=QUERY)
    assert tools.usage("mail") == Usage(helped=1, failed=1, utility=0.5, queries=[])


def test_counts_and_utility_filter(tools):
    for _ in range(5):
        tools.feedback(["mail", "forecast"], helped=False)
        tools.feedback("forecast", helped=True)
    assert [text.key for text in tools.scan({"helped": 0, "failed": 0, "utility": 0.5})] == ["calendar"]
    assert [hit.item.key for hit in tools.search("service", where={"helped": {"$gt": 0}})] == ["forecast"]
    assert tools.delete(where={"failed": {"$gte": 5}, "utility": {"$lt": 0.3}}) == 1
    assert tools.get("mail") is None


def test_adding_a_key_again_keeps_its_feedback_and_deleting_it_does_not(tools):
    tools.feedback("forecast", helped=True, query=QUERY)
    tools.add(Text(key="forecast", text="forecast service", metadata={"n": 1}))
    assert (tools.usage("forecast").helped, best(tools)) == (1, ("forecast", 1))
    tools.delete(["forecast"])
    tools.add(Text(key="forecast", text="a new description"))
    assert tools.usage("forecast") == UNUSED


@pytest.mark.parametrize("by", ["add", "restore", "SQL"])
def test_kept_queries_go_with_the_text_that_they_were_for(db, sql, by):
    texts, export = db.texts(), io.StringIO()
    texts.add(Text(key="k", text="The canteen closes at two"))
    texts.export(export)
    texts.add(Text(key="k", text="Reset your password in Settings"))
    texts.feedback("k", helped=True, query="forgot my login")
    if by == "add":
        texts.add(Text(key="k", text="The canteen closes at two"))
    elif by == "restore":
        texts.restore(io.StringIO(export.getvalue()))
    else:
        sql("update memdb.entries set text = 'The canteen closes at two'")
    assert (texts.usage("k").queries, texts.search("forgot my login", min_similarity=0.9)) == ([], [])
    assert sql("select count(*) from memdb.taught_words") == [(0,)]


def test_reembed_gives_kept_queries_the_new_vectors(tools):
    tools.feedback("forecast", helped=True, query=QUERY)
    tools.reembed(WordEmbedder("other", 48))
    assert best(tools) == ("forecast", 1)


def test_feedback_through_a_handle_that_missed_a_clear(tools, shared_url, embedder):
    tools.feedback("mail", helped=True, query="post")
    with memdb.connect(shared_url, embedder=embedder) as other:
        other.texts(tools.name).clear()
        other.texts(tools.name).add(Text(key="forecast", text="forecast"))
    tools.feedback("forecast", helped=True, query=QUERY)
    assert best(tools) == ("forecast", 1)


def test_unlearn_takes_one_key_as_feedback_does_and_helped_may_come_from_numpy(tools, shared_db, own_name):
    class Bug(BaseModel):
        id: int
        title: str

    bugs = shared_db.records(Bug, own_name, key="id", search=["title"])
    bugs.add(Bug(id=7, title="Mail is late"))
    for collection, key in [(tools, "mail"), (bugs, 7)]:
        collection.feedback(key, helped=np.float32(0.9) > 0.5)
        assert (collection.usage(key).helped, collection.unlearn(key), collection.usage(key)) == (1, 1, UNUSED)


@pytest.mark.parametrize("arguments", [{}, {"query": QUERY}, {"keys": ["mail"]}])
def test_an_empty_filter_is_told_how_to_unlearn_everything_and_not_to_clear(tools, arguments):
    with pytest.raises(memdb.InvalidInputError, match="To unlearn everything"):
        tools.unlearn(where={}, **arguments)


def test_unlearning_restores_the_first_ranking(tools):
    before = tools.search(QUERY)
    tools.feedback(["forecast", "mail"], helped=True, query=QUERY)
    tools.feedback("mail", helped=True, query="post")
    assert tools.unlearn(query=QUERY) == 2
    assert tools.usage("mail") == Usage(helped=2, failed=0, utility=0.75, queries=["post"])
    assert (tools.unlearn(["mail", "calendar"]), asyncio.run(tools.aunlearn(where={"helped": 1}))) == (1, 1)
    assert tools.search(QUERY) == before
    with pytest.raises(memdb.InvalidInputError, match="Give keys"):
        tools.unlearn()


@pytest.mark.parametrize("remove", ["delete", "clear", "drop", "erase", "sweep"])
def test_kept_queries_go_with_their_record(shared_db, shared_url, own_name, remove):
    scope = shared_db.scope(own_name)
    notes = scope.texts()
    notes.add(Text(key="a", text="a note"))
    notes.feedback("a", helped=True, query=own_name)
    kept = f"select count(*) from memdb.kept_queries where text = '{own_name}'"
    assert run_sql(shared_url, kept) == [(1,)]
    if remove == "sweep":
        notes.update(["a"], set={"expires_at": datetime(2000, 1, 1, tzinfo=UTC)})
    removals = {"delete": lambda: notes.delete(["a"]), "clear": notes.clear, "drop": notes.drop}
    (removals | {"erase": scope.erase, "sweep": scope.sweep})[remove]()
    assert run_sql(shared_url, kept) == [(0,)]


def exported(collection):
    collection.export(file := io.StringIO())
    return [json.loads(line) for line in file.getvalue().splitlines()]


def test_an_export_carries_counts_queries_and_their_vectors(tools, shared_db):
    for query in ("rain", QUERY):
        tools.feedback("forecast", helped=True, query=query)
    tools.feedback("mail", helped=False)
    lines = exported(tools)
    copy = shared_db.texts(f"{tools.name} copy")
    copy.restore(lines)
    assert copy.search(QUERY) == tools.search(QUERY)
    assert [line["_memdb"].get("feedback") for line in exported(copy)] == [
        line["_memdb"].get("feedback") for line in lines
    ]

    other = shared_db.texts(f"{tools.name} other", embedder=WordEmbedder("other", 48))
    other.restore(lines)
    assert (other.usage("forecast"), best(other)) == (tools.usage("forecast"), ("forecast", 1))


def test_a_restore_replaces_feedback_only_where_it_replaces_the_record(tools):
    tools.feedback(["forecast", "mail"], helped=True, query=QUERY)
    lines = exported(tools)
    tools.feedback("forecast", helped=True, query="rain")
    tools.delete(["mail"])
    tools.restore(lines, on_conflict="skip")
    assert (tools.usage("forecast").helped, tools.usage("mail").helped) == (2, 1)
    tools.restore(lines)
    assert tools.usage("forecast") == tools.usage("mail")


def test_damaged_feedback_in_an_export_writes_nothing(tools):
    tools.feedback("forecast", helped=True, query=QUERY)
    lines = exported(tools)
    tools.clear()
    lines[0]["_memdb"]["feedback"]["helped"] = -1
    with pytest.raises(memdb.InvalidInputError, match=r"feedback\.helped"):
        tools.restore(lines)
    assert tools.count() == 0


def test_reindex_analyzes_kept_queries_in_the_new_language(shared_db, own_name):
    notes = shared_db.texts(own_name, embedder=None, language="simple")
    notes.add(Text(key="a", text="forecast"))
    notes.feedback("a", helped=True, query="umbrellas")
    assert notes.search("umbrella") == []
    notes.reindex(language="english")
    assert [hit.item.key for hit in notes.search("umbrella")] == ["a"]


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("delete from memdb.taught_words", "The feedback of"),
        ("update memdb.feedback set queries = 7", "The feedback of"),
        ("update memdb.kept_queries set set_id = null, embedding = null", "Kept queries of"),
        (UNTRIGGERED + "delete from memdb.feedback where helped = 2", "The feedback of"),
    ],
)
def test_doctor_finds_damaged_feedback_and_optimize_repairs_it(db, sql, damage, said):
    def complaints():
        return [finding.message for finding in db.doctor() if finding.check == "collections" and finding.remedy]

    notes = db.texts()
    notes.add([Text(key="forecast", text="forecast"), Text(key="mail", text="mail")])
    notes.feedback("forecast", helped=True, query=QUERY)
    for query in ("post", "letters"):
        notes.feedback("mail", helped=True, query=query)
    assert complaints() == []
    sql(damage)
    assert [said in message for message in complaints()] == [True]
    notes.optimize()
    assert (complaints(), best(notes)) == ([], ("forecast", 1))


def test_a_records_rows_stay_bounded(db, sql):
    notes = db.texts(embedder=None)
    notes.add(Text(key="a", text="a note"))
    for n in range(100):
        notes.feedback("a", helped=True, query=f"shared word{n}")
    rows = [sql(f"select count(*) from memdb.{table}")[0][0] for table in ("feedback", "kept_queries", "taught_words")]
    assert rows == [1, 32, 33]
