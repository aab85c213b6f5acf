import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import memdb
from benchmarks import conversations
from memdb import Message

PAST = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def plain(shared_db, own_name):
    """Keyword-only, so that a turn which shares no word with the query can only be found through another."""
    return shared_db.messages(own_name, embedder=None)


def found(chat, query, k=10, **how):
    return [hit.item.text for hit in chat.search(query, k, **how)]


def test_a_match_brings_the_two_turns_on_each_side_and_its_answer_first(plain):
    plain.add(["far", "b2", "b1", "Ever seen Lisbon?", "yep", "a2", "away"])
    hits = plain.search("lisbon", 10)
    assert [hit.item.text for hit in hits[:2]] == ["Ever seen Lisbon?", "yep"]
    assert {hit.item.text for hit in hits[2:]} == {"b2", "b1", "a2"}
    assert (hits[0].score, hits[1].keyword_score, hits[1].vector_score) == (1, 0, None)


def test_neighbours_cross_no_session_or_scope(shared_db, plain):
    other = shared_db.scope("other").messages(plain.name, embedder=None)
    plain.add("before", session="a")
    plain.add("lisbon", session="b")
    other.add("another scope", session="b")
    plain.add("after", session="c")
    plain.add("reply", session="b")
    assert found(plain, "lisbon") == ["lisbon", "reply"]
    assert found(other, "lisbon") == []


@pytest.mark.parametrize("remove", [lambda c: c.delete(["q"]), lambda c: c.update(["q"], set={"expires_at": PAST})])
def test_a_removed_turn_finds_nothing_and_leaves_no_gap(plain, remove):
    plain.add(["porto", Message(key="q", text="lisbon"), Message(text="", payload={"call": 1}), "one", "two"])
    remove(plain)
    assert found(plain, "lisbon") == []
    assert found(plain, "porto") == ["porto", "one", "two"]


def test_an_expired_neighbour_is_not_shown_before_it_is_swept(plain):
    plain.add(["porto", Message(text="secret", expires_at=PAST), "one"])
    assert found(plain, "porto") == ["porto", "one"]


def test_a_filter_applies_to_neighbours_and_before_the_cut(chat):
    chat.add([Message(text="lisbon lisbon", session=str(n)) for n in range(120)])
    chat.add(["beside", Message(text="a long way from lisbon", role="assistant"), "beside"], session="rare")
    assert found(chat, "lisbon", where={"role": "assistant"}) == ["a long way from lisbon"]
    assert found(chat, "lisbon today", where={"role": "assistant"}) == ["a long way from lisbon"]


def test_the_other_modes_know_no_neighbours(shared_db, chat):
    turns = ["Ever seen Lisbon?", "yep", "Ann lives in Lisbon"]
    chat.add([Message(key=text, text=text, speaker="Ann") for text in turns])
    texts = shared_db.texts(chat.name)
    texts.add([memdb.Text(key=text, text=text) for text in turns])
    for query, mode in [("Ann Lisbon", "keyword"), ("Ann Lisbon", "vector"), ("yep", "exact")]:
        hits, expected = ([(h.item.key, h.score) for h in c.search(query, mode=mode)] for c in (chat, texts))
        assert hits == expected != []


def test_vector_score_and_min_similarity_are_cosines_with_the_whole_query(chat, embedder):
    chat.add([Message(text=text, speaker="Ann") for text in ("Ann went to Lisbon", "yep", "Lisbon")])
    query = "Ann Lisbon"

    def cosine(text):
        a, b = embedder.embed_query(query), embedder.embed_query(text)
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    hits = chat.search(query)
    assert [hit.vector_score for hit in hits] == pytest.approx([cosine(hit.item.text) for hit in hits], abs=2e-3)
    assert len(hits) == 3
    assert set(found(chat, query, min_similarity=cosine("yep") + 0.01)) == {"Ann went to Lisbon", "Lisbon"}


@pytest.mark.parametrize(
    ("speaker", "query"),
    [
        ("Zoe", "What is Zoe's pet?"),
        ("Zoe", "what pet has zoe"),
        ("Zoe van Dijk", "Which pet has Zoe?"),
        ("Dr. Zoe (vet)", "Which pet has Dr. Zoe (vet)?"),
        ("zoe", "Which pet has zoe in Oslo?"),
        ("zoe_42", "Which pet has zoe_42?"),
        ("小明", "小明的pet是什么"),
    ],
)
def test_a_named_speaker_is_favoured_and_is_no_filter(plain, speaker, query):
    plain.add(
        [
            Message(key="a", text="my pet cat", speaker="Zoey", session="1"),
            Message(key="b", text="my pet dog", speaker=speaker, session="2"),
            Message(key="c", text=f"Thanks, {speaker}", speaker="Zoey", session="3"),
        ]
    )
    assert found(plain, query) == ["my pet dog", "my pet cat"]


def test_a_common_word_is_not_taken_for_a_speaker(plain):
    plain.add(
        [Message(key=key, text=f"pet {key}", speaker=who, session=key) for key, who in (("b", "Ann"), ("c", "Will"))]
    )
    assert found(plain, "Which pet will come to Oslo?") == ["pet b", "pet c"]
    assert found(plain, "Which pet has Will?") == ["pet c", "pet b"]


def test_a_query_that_is_only_a_name_is_searched_as_it_is(plain):
    plain.add(Message(text="I am Zoe", speaker="Zoe"))
    assert found(plain, "Zoe") == found(plain, "Who is Zoe?") == ["I am Zoe"]


def test_i_favours_the_user_and_you_the_assistant(plain):
    plain.add([Message(text=f"hotel {role}", role=role, session=role) for role in ("user", "assistant")])
    assert found(plain, "Which hotel did I pick?")[0] == "hotel user"
    assert found(plain, "Which hotel did you suggest to my wife?")[0] == "hotel assistant"


def test_a_named_time_favours_its_turns_and_then_those_of_the_week_after(plain):
    days = {"a": 1, "b": 25, "c": 13, "d": 10}
    plain.add(
        [Message(text=f"trip {n}", key=key, session=key, created_at=PAST.replace(day=n)) for key, n in days.items()]
    )
    assert found(plain, "the trip on January 10th, 2020") == ["trip 10", "trip 13", "trip 1", "trip 25"]


def test_a_question_that_gives_only_a_time_finds_that_times_turns(chat):
    chat.add([Message(text=f"what did we discuss {n}", created_at=PAST) for n in range(70)])
    chat.add(Message(text="greyhounds", session="s", created_at=datetime.now(UTC) - timedelta(days=3)))
    assert found(chat, "What did we discuss 3 days ago?", 1) == ["greyhounds"]


def test_assistant_chats_gain_with_the_default_model(shared_url, own_name):
    folder = Path(conversations.__file__).with_name("assistant_chats")
    rows, questions = (
        [*map(json.loads, (folder / f"{name}.jsonl").read_text().splitlines())] for name in ("messages", "questions")
    )
    with memdb.connect(shared_url) as db:
        recall = conversations.measure(db, own_name, rows, questions, keep=True)
    assert recall["messages, top 5"] >= max(0.85, recall["texts, top 5"] + 0.2)


def test_feedback_lowers_a_turn_that_only_its_neighbour_lifts(plain):
    plain.add([Message(key=text, text=text) for text in ("before", "lisbon", "reply")])
    assert found(plain, "lisbon") == ["lisbon", "reply", "before"]
    for _ in range(8):
        plain.feedback("reply", helped=False)
    assert found(plain, "lisbon") == ["lisbon", "before", "reply"]


def test_a_turn_is_found_by_a_query_that_it_helped_with(chat):
    chat.add([Message(key=text, text=text, speaker="Ann", session=text) for text in ("umbrella", "will it rain today")])
    chat.feedback("umbrella", helped=True, query="Will it rain on Ann")
    [hit] = chat.search("Will it rain on Ann", min_similarity=0.99)
    assert (hit.item.text, hit.vector_score) == ("umbrella", pytest.approx(1, abs=2e-3))


def test_half_life_favours_the_recent(plain):
    plain.add([Message(key="a", text="trip old", session="a", created_at=PAST), Message(key="b", text="trip new")])
    assert found(plain, "trip") == ["trip old", "trip new"]
    assert found(plain, "trip", half_life=timedelta(days=30)) == ["trip new", "trip old"]
