import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy

import memdb
from memdb import Message
from tests.support.databases import run_sql

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def said(messages):
    return [message.text for message in messages]


def test_history_is_in_the_order_of_adding_whatever_the_times_and_keys(chat):
    days = {"d": 0, "c": 0, "b": -9, "a": 5}
    chat.add([Message(key=key, text=key, created_at=NOON + timedelta(days=day)) for key, day in days.items()])
    chat.add(Message(key="0", text="e", created_at=NOON - timedelta(days=99)))
    assert said(chat.history()) == ["d", "c", "b", "a", "e"]
    assert said(chat.history(limit=2)) == ["a", "e"]
    assert chat.history(limit=0) == chat.history("other") == []


def test_an_add_of_several_batches_keeps_its_order(shared_db, own_name):
    chat = shared_db.messages(own_name, embedder=None)
    chat.add(Message(text=str(n), session=str(n % 2), created_at=NOON) for n in range(1200))
    assert said(chat.history("1")) == [str(n) for n in range(1, 1200, 2)]


def test_a_known_key_keeps_its_place(chat):
    chat.add([Message(key=key, text=key) for key in "abc"])
    chat.add([Message(key="d", text="d"), Message(key="a", text="edited")])
    chat.add([Message(key="b", text="ignored"), Message(key="e", text="e")], on_conflict="skip")
    assert said(chat.history()) == ["edited", "b", "c", "d", "e"]


@pytest.mark.parametrize("by", ["a second add", "the same add", "a restore"])
def test_a_key_of_another_session_is_refused_and_nothing_is_lost(shared_db, own_name, chat, by):
    first, second = Message(key="1", text="hello", session="a"), Message(key="1", text="hi", session="b")
    stored = [] if by == "the same add" else [first]
    chat.add(stored)
    with pytest.raises(memdb.InvalidInputError, match="key '1' belongs to another session"):
        if by == "a restore":
            other, export = shared_db.scope(own_name).messages(), io.StringIO()
            other.add(second)
            other.export(export)
            chat.restore(io.StringIO(export.getvalue()))
        else:
            chat.add([first, Message(text="more", session="b"), second][len(stored) :])
    assert list(chat.scan()) == stored


def test_a_session_can_be_renamed_and_cleared(chat):
    chat.add(["one", "two"], session="old")
    chat.add("other", session="Zoo")
    assert chat.update(where={"session": "old"}, set={"session": "new"}) == 2
    assert (chat.sessions(), said(chat.history("new"))) == (["Zoo", "new"], ["one", "two"])
    assert chat.delete(where={"session": "new"}) == 2
    assert chat.sessions() == ["Zoo"]


def test_expired_messages_are_in_no_history(chat):
    chat.add(["kept", Message(text="gone", expires_at=NOON), Message(text="gone", session="past", expires_at=NOON)])
    assert (said(chat.history(limit=1)), chat.sessions()) == (["kept"], ["default"])
    assert (chat.pop().text, chat.pop()) == ("kept", None)


def test_a_collection_that_was_never_written_is_empty(chat):
    assert (chat.history(), chat.sessions(), chat.pop()) == ([], [], None)


def test_concurrent_appends_stay_together_and_only_ever_extend_the_history(chat):
    chat.add("start")

    def append(writer):
        seen = []
        for call in range(6):
            chat.add([f"{writer} {call} {n}" for n in range(3)])
            seen.append(said(chat.history()))
        return seen

    with ThreadPoolExecutor(4) as pool:
        snapshots = [snapshot for seen in pool.map(append, range(4)) for snapshot in seen]
    history = said(chat.history())
    calls = [text[:-2] for text in history[1::3]]
    assert history[1:] == [f"{call} {n}" for call in calls for n in range(3)]
    assert sorted(calls, key=lambda call: call[0]) == [f"{writer} {call}" for writer in range(4) for call in range(6)]
    assert all(snapshot == history[: len(snapshot)] for snapshot in snapshots)


def test_an_open_append_holds_up_its_own_session_and_no_other(shared_db, shared_url, chat, embedder):
    chat.add("first", session="a")
    with shared_db.transaction() as tx:
        tx.messages(chat.name).add("second", session="a")
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(chat.add, "meanwhile", session="b").result(timeout=30) == 1
        with (
            memdb.connect(shared_url, embedder=embedder, lock_timeout=0.1) as other,
            pytest.raises(memdb.ConflictError),
        ):
            other.messages(chat.name).add("third", session="a")


def test_an_append_from_an_old_snapshot_still_goes_last(shared_db, shared_url, chat):
    chat.add("one")
    url = sqlalchemy.make_url(shared_url).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(url, isolation_level="REPEATABLE READ", poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        mine = shared_db.using(connection).messages(chat.name)
        assert said(mine.history()) == ["one"]
        chat.add(["two", "three"])
        mine.add(["four", "five"])
    assert said(chat.history()) == ["one", "two", "three", "four", "five"]


def test_an_append_goes_last_after_the_clock_is_set_back(shared_url, chat):
    chat.add(Message(text="one", session=chat.name))
    run_sql(shared_url, "update memdb.messages set added_at = now() + '1 day' where session = %s", [chat.name])
    chat.add("two", session=chat.name)
    assert said(chat.history(chat.name)) == ["one", "two"]


def test_concurrent_pops_each_take_another_message(chat):
    chat.add([str(n) for n in range(10)])
    start = threading.Barrier(4)

    def pop(_):
        start.wait()
        return [chat.pop().text, chat.pop().text]

    with ThreadPoolExecutor(4) as pool:
        taken = [text for two in pool.map(pop, range(4)) for text in two]
    assert (sorted(taken), said(chat.history())) == (list("23456789"), ["0", "1"])


def test_an_export_has_the_order_of_adding_and_puts_a_deleted_message_back_in_its_place(shared_db, chat):
    texts = [str(n) for n in range(150)]
    chat.add(
        Message(text=text, created_at=NOON - timedelta(days=int(text)), payload={"z": 1, "a": 2}) for text in texts
    )
    file = io.StringIO()
    chat.export(file)
    lines = [json.loads(line) for line in file.getvalue().splitlines()]
    assert [line["text"] for line in lines] == texts

    copy = shared_db.scope(chat.name).messages()
    copy.restore(lines)
    assert copy.history() == chat.history()
    assert list(copy.history()[0].payload) == ["z", "a"]

    chat.delete(where={"text": "7"})
    chat.add("later")
    assert chat.restore(lines, on_conflict="skip") == 1
    assert said(chat.history()) == [*texts, "later"]


def test_the_view_numbers_the_turns_of_each_session_and_scope(shared_db, shared_url, chat):
    chat.add(
        [
            Message(key="z", text="hi", speaker="Ann"),
            Message(key="a", text="", payload=[1]),
            Message(text="x", session="s"),
        ]
    )
    shared_db.scope("other").messages(chat.name).add("apart")
    sql = """select scope, session, turn, speaker, text, payload from memdb_report.messages where collection = %s
             order by 1, 2, 3"""
    assert run_sql(shared_url, sql, [chat.name]) == [
        ([], "default", 1, "Ann", "hi", None),
        ([], "default", 2, None, "", [1]),
        ([], "s", 1, None, "x", None),
        (["other"], "default", 1, None, "apart", None),
    ]


async def test_async_twins(chat):
    await chat.aadd(["one", "two"], session="s")
    assert (await chat.apop("s")).text == "two"
    assert (said(await chat.ahistory("s")), await chat.asessions()) == (["one"], ["s"])


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda chat: chat.history(limit=-1), "limit"),
        (lambda chat: chat.history(7), "session"),
        (lambda chat: chat.add(Message(text="", session="s" * 600)), "session"),
        (lambda chat: chat.add(Message(text="", speaker="s" * 600)), "speaker"),
        (lambda chat: chat.add(Message(text="", payload={1, 2})), "payload"),
    ],
)
def test_bad_input_is_named(chat, call, problem):
    with pytest.raises(memdb.InvalidInputError, match=problem):
        call(chat)
