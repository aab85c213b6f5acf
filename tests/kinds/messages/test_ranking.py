import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import memdb
from benchmarks import conversations
from memdb import Message
from memdb.engine.search import running

PAST = datetime(2020, 1, 1, tzinfo=UTC)
HABITS = [
    "I always take my coffee black, and I never eat breakfast before nine.",
    "My sister and I usually go hiking in the Alps every summer.",
    "I hate crowded supermarkets on Saturday mornings.",
    "We prefer quiet restaurants with a garden.",
    "I never drive at night because my eyes get tired.",
    "I avoid paying with credit cards when I travel.",
]
REPLIES = ["That sounds lovely.", "Noted.", "Sure, anything else?"]
REPORT = [
    "The committee met on Tuesday to review the plans for the new library wing.",
    "Most of the morning went on the question of how many reading rooms the town can afford.",
    "The architect showed two drawings, one with a glass roof and one with skylights.",
    "Several members asked whether the car park could move to the other side of the street.",
    "The treasurer said that the grant covers about half of the expected cost.",
]


@pytest.fixture
def plain(shared_db, own_name):
    """Keyword-only, so that a turn which shares no word with the query can only be found through another."""
    return shared_db.messages(own_name, embedder=None)


@pytest.fixture
def real(shared_url, own_name):
    """A scope with the default model."""
    with memdb.connect(shared_url) as db:
        yield db.scope(own_name)


def small_talk(turns):
    return [
        Message(text=REPLIES[n // 2 % 3], role="assistant") if n % 2 else Message(text=HABITS[n // 2 % len(HABITS)])
        for n in range(turns)
    ]


def apart(*texts, **fields):
    """Each in a session of its own, so that none lends to another."""
    return [Message(key=text, text=text, session=text, **fields) for text in texts]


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


def test_short_answers_are_found_through_their_questions_with_the_default_model(real):
    questions = conversations.load(real, Path(conversations.__file__).with_name("assistant_chats"))
    assert conversations.in_top(5, questions) >= 0.85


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


@pytest.mark.parametrize("turns", [2, 12, 60])
@pytest.mark.parametrize("how", [{}, {"embedder": None}], ids=["hybrid", "keywords"])
def test_a_turn_with_the_rare_word_is_above_the_users_statements(real, turns, how):
    chat, talk = real.messages(**how), small_talk(turns - 1)
    holder = "After comparing several vendors last quarter, the finance team settled on Ramp for expense reports."
    talk.insert(turns // 2, Message(text=holder, role="assistant"))
    chat.add(talk)
    for query in ("Ramp", "What do you know about Ramp?", "Why did we pick Ramp?"):
        assert found(chat, query, 1) == [holder]


def test_a_request_finds_the_users_taste_among_advice_that_is_nearer_in_meaning(real):
    chat, query = real.messages(), "Can you suggest something for dinner?"
    taste = "I avoid fish and seafood in my meals."
    dishes = [
        "risotto",
        "paella",
        "lasagne",
        "curry",
        "ramen",
        "falafel",
        "goulash",
        "tacos",
        "moussaka",
        "gnocchi",
        "chili",
        "omelette",
    ]
    advice = apart(*(f"Try {dish} for an evening meal." for dish in dishes), role="assistant")
    chat.add([*(Message(text=text, role="assistant") for text in REPORT * 6), *apart(taste), *advice])
    assert taste not in found(chat, query, 5, mode="vector")
    assert taste in found(chat, query, 3)


@pytest.mark.parametrize(
    ("before", "sentence", "after", "query"),
    [
        (20, "my daughter is allergic to penicillin", 0, "Which antibiotic can't my kid take?"),
        (36, "The boiler's reset code is 4471.", 36, "Which number restarts the water heater?"),
    ],
    ids=["at the end of 280 words", "amid 1,000 words"],
)
def test_one_sentence_of_a_long_turn_is_found_by_meaning(real, before, sentence, after, query):
    long = " ".join([*(REPORT * 8)[:before], sentence, *(REPORT * 8)[:after]])
    real.messages().add([*small_talk(40), Message(key="long", text=long, session="report")])
    [hit] = real.messages().search(query, 1)
    assert (hit.item.key, sentence in hit.excerpt, hit.keyword_score) == ("long", True, 0)


def test_words_decide_for_a_query_that_the_default_model_cannot_read(real):
    real.messages().add([*small_talk(20), *apart("我们明天去公园", "锅炉的密码是4471", role="assistant")])
    hits = real.messages().search("锅炉密码是多少", 5)
    assert hits[0].item.text == "锅炉的密码是4471"
    assert {hit.signals["meaning"] for hit in hits} == {0}


def test_signals_are_not_negative_and_add_up_to_a_score_of_at_most_one(chat):
    chat.add([*small_talk(30), Message(text="coffee", speaker="Ann", created_at=PAST), Message(text="", payload=1)])
    for query in ("coffee", "Did Ann have coffee in January 2020?", "what did you say", "?"):
        hits = chat.search(query, 40)
        assert hits[0].score == 1
        assert min(part for hit in hits for part in hit.signals.values()) >= 0
        assert [sum(hit.signals.values()) for hit in hits] == pytest.approx([hit.score for hit in hits])


def test_a_statement_counts_only_if_it_is_the_users_and_on_the_subject(plain):
    plain.add([*apart("tea there", "I never drink tea"), *apart("I never sell tea", role="assistant")])
    plain.add([*apart("I never fly", created_at=PAST)])
    signals = {hit.item.text: hit.signals for hit in plain.search("tea in January 2020", 10)}
    assert {text for text, parts in signals.items() if parts.get("habit")} == {"I never drink tea"}
    assert len(signals) == 4


def test_a_repeat_is_below_the_first_mention_until_that_is_deleted(plain):
    plain.add([Message(key=key, text="a trip to Porto", session=key) for key in "cba"])
    assert [hit.item.key for hit in plain.search("Porto")] == ["c", "a", "b"]
    plain.delete(["c"])
    assert [hit.item.key for hit in plain.search("Porto")] == ["b", "a"]


def test_a_page_lends_less_to_its_neighbour_than_a_short_turn(plain):
    plain.add(["lisbon", "short"], session="a")
    plain.add(["lisbon " * 200, "page"], session="b")
    lent = {hit.item.text: hit.signals.get("neighbours") for hit in plain.search("lisbon")}
    assert lent["short"] > 3 * lent["page"] > 0


def test_the_turns_of_a_named_time_pass_the_filter_and_have_not_expired(plain):
    plain.add([*apart("kept", created_at=PAST), *apart("theirs", created_at=PAST, role="assistant")])
    plain.add(apart("expired", created_at=PAST, expires_at=PAST))
    assert found(plain, "What did we discuss on 1 January 2020?", where={"role": "user"}) == ["kept"]


@pytest.mark.plain(reason="a worker cannot prepare EXPLAIN")
def test_the_statement_is_too_cheap_for_postgresql_to_compile_it(chat, monkeypatch):
    """Compiling would take longer than a hundred searches."""
    chat.add(apart("tea", "coffee"))
    chat.feedback("tea", helped=True, query="a drink")
    bound, statements = running._bound, []
    monkeypatch.setattr(running, "_bound", lambda *given: statements.append(bound(*given)) or statements[-1])
    chat.search("tea", half_life=timedelta(days=1))
    sql, parameters = statements[-1]
    [(plan,)] = chat._ref.provider.read(lambda connection: connection.rows(f"explain {sql}", **parameters)[:1])
    assert float(re.search(r"\.\.([\d.]+)", plan)[1]) < 100_000
