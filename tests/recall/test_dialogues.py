"""Recalled conversations read as they were spoken."""

from datetime import UTC, datetime, timedelta

import pytest

from memdb import Fact, Message

MAY = datetime(2026, 5, 4, 9, tzinfo=UTC)
SMALL_TALK = [
    "The bus was late again this morning",
    "Rain is forecast for the weekend",
    "That film had a wonderful ending",
    "The bakery on the corner has closed",
]


def chat(*texts, first="user", at=MAY):
    roles = ["user", "assistant"] if first == "user" else ["assistant", "user"]
    return [Message(text=text, role=roles[n % 2], created_at=at) for n, text in enumerate(texts)]


def lines(found):
    return found.text.splitlines()[2:]


def test_each_answer_stands_under_its_own_question(user):
    user.messages().add(chat("Shall I cancel your gym membership?", "No", "Shall I cancel Netflix?", "Yes", first="ai"))
    assert lines(user.recall("Did I cancel Netflix?"))[-2:] == ["- assistant: Shall I cancel Netflix?", "- user: Yes"]
    assert lines(user.recall("Did I cancel Netflix?", min_similarity=None)) == [
        "- assistant: Shall I cancel your gym membership?",
        "- user: No",
        "- assistant: Shall I cancel Netflix?",
        "- user: Yes",
    ]


@pytest.mark.parametrize("budget", range(20, 70, 7))
def test_a_bare_reply_and_its_question_come_together_or_not_at_all(user, budget):
    user.messages().add(chat("Shall I cancel Spotify?", "Yes", "Shall I cancel Netflix?", "Yes", first="ai"))
    printed = lines(user.recall("Did I cancel Netflix?", max_tokens=budget, min_similarity=None))
    assert printed[1::2] == ["- user: Yes"] * len(printed[::2])
    assert budget < 60 or len(printed) == 4


def test_a_gap_and_another_session_are_marked(user):
    user.messages().add(
        chat("My bike is a Brompton", "Noted.", *SMALL_TALK, "The Brompton has a flat tyre"), session="a"
    )
    user.messages().add(chat("I sold the Brompton", at=MAY + timedelta(hours=8)), session="0")
    assert lines(user.recall("Brompton", where={"role": "user"})) == [
        "- user: My bike is a Brompton",
        "…",
        "- user: The Brompton has a flat tyre",
        "(another conversation)",
        "- user: I sold the Brompton",
    ]


def test_a_days_messages_and_facts_are_in_the_order_of_time(user):
    evening = MAY + timedelta(hours=8)
    user.messages().add(chat("We moved to Lisbon", at=evening), session="a")
    user.messages().add(chat("I live in Berlin"), session="b")
    user.facts().add([Fact(text="Moved to Lisbon", created_at=evening), Fact(text="Lived in Berlin", created_at=MAY)])
    text = user.recall("Which city did we move to?", min_similarity=None).text
    assert text.index("I live in Berlin") < text.index("We moved") and text.index("Lived in") < text.index("Moved to")


@pytest.mark.parametrize("copies", [12, 150])
def test_a_repeat_takes_no_room(user, copies):
    said = ["Shellfish gives me hives", *["I am allergic to peanuts"] * copies]
    user.messages().add(
        turn.model_copy(update={"session": str(n)})
        for n, text in enumerate(said)
        for turn in chat(text, "Noted.", at=MAY + timedelta(days=n))
    )
    for budget in (100, 1000):
        text = user.recall("What am I allergic to?", max_tokens=budget).text
        assert (text.count("peanuts"), text.count("Shellfish")) == (1, 1) and text.count("Noted.") <= 1
        assert f"{(MAY + timedelta(days=copies)).date()}:\n- user: I am allergic to peanuts" in text


def test_the_same_words_from_two_speakers_are_no_repeat(user):
    user.messages().add([Message(text="I am a vegetarian", speaker=name) for name in ("Ann", "Bob")])
    assert lines(user.recall("vegetarian")) == ["- Ann: I am a vegetarian", "- Bob: I am a vegetarian"]


def test_only_what_was_said_is_recalled_and_tool_output_comes_last(user):
    reasoning = {
        "type": "reasoning",
        "id": "r",
        "summary": [],
        "content": [{"type": "reasoning_text", "text": "refund?"}],
    }
    unsaid = [{"role": role, "content": f"refund rule {n}"} for n in range(40) for role in ("system", "developer")]
    tools = [{"role": "tool", "tool_call_id": "c", "content": f"refund {n}"} for n in range(60)]
    user.messages().add(
        [*unsaid, reasoning, *tools, Message(text="I would like a refund for the broken kettle, please")]
    )
    assert len(user.messages().history()) == 142
    assert [hit.item.role for hit in user.recall("refund", max_tokens=40).hits] == ["user"]
    assert {hit.item.role for hit in user.recall("refund").hits} == {"user", "tool"}


def test_recalled_text_in_a_system_message_is_not_recalled_again(user):
    fact = user.facts().remember("Is allergic to peanuts")
    for _ in range(3):
        text = user.recall("What am I allergic to?").text
        assert text.count("peanuts") == 1
        user.messages().add({"role": "system", "content": text})
    user.facts().delete([fact.key])
    assert user.recall("What am I allergic to?").text == ""


def test_a_session_explains_a_follow_up_and_is_not_recalled(user):
    user.messages().add("Maria's sister Ana is a dentist in Porto", session="a")
    user.messages().add("Kenji's sister Yui is a pilot in Osaka", session="b")
    for name, answer in (("Maria", "Ana"), ("Kenji", "Yui")):
        user.messages().add(chat(f"Tell me about {name}", f"{name} is your colleague", "And the sister?"), session=name)
        found = user.recall("And the sister?", session=name)
        assert answer in found.hits[0].text
        assert name not in {hit.item.session for hit in found.hits}
        user.messages().delete(where={"session": name})


def test_the_start_of_a_long_session_is_still_recalled(user):
    user.messages().add(chat("My locker code is 4471", *SMALL_TALK * 4, "What is my locker code?"), session="now")
    found = user.recall("What is my locker code?", session="now")
    assert "4471" in found.text and "What is my locker code?" not in found.text


def test_a_filter_holds_for_the_question_that_a_reply_would_bring(user):
    secret = Message(text="Is the merger with Initech on?", role="assistant", metadata={"secret": True})
    user.messages().add([secret, Message(text="Yes, in June")])
    assert "Initech" in user.recall("June", min_similarity=None).text
    assert lines(user.recall("June", where={"metadata.secret": {"$ne": True}}, min_similarity=None)) == [
        "- user: Yes, in June"
    ]


def test_a_turn_whose_fact_was_replaced_says_so(user):
    user.messages().add(Message(key="m", text="I live in Berlin, and I play the cello"))
    user.facts().add([Fact(text="Lives in Berlin", topic="home", sources=["m"])])
    assert "no longer" not in user.recall("Where do I live?").text
    user.facts().remember("Lives in Lisbon", topic="home")
    assert "I play the cello [no longer true: Lives in Berlin]" in user.recall("Where do I live?").text


def test_a_filter_hides_the_words_of_a_replaced_fact(user):
    user.messages().add(Message(key="m", text="I live in Berlin"))
    user.facts().add(Fact(text="Lives in a shelter", topic="home", sources=["m"], metadata={"secret": True}))
    user.facts().remember("Lives in Lisbon", topic="home")
    text = user.recall("Where do I live?", where={"metadata.secret": {"$ne": True}}).text
    assert "Berlin [no longer true" in text and "shelter" not in text


def test_a_replaced_fact_marks_only_its_own_turn_and_each_is_named(user):
    own, others = user.messages(), [user.scope("bob").messages(), user.messages("work")]
    own.add(Message(key="1", text="I live in Berlin, alone"))
    for other in others:
        other.add(Message(key="1", text="I live in Oslo"))
    for topic, old, new in [("home", "Lives in Berlin", "Lives in Lisbon"), ("with", "Lives alone", "Lives with Jo")]:
        user.facts().add(Fact(text=old, topic=topic, sources=["1"]))
        user.facts().remember(new, topic=topic)
    found = user.recall("Where do I live?", collections=[own, *others, user.facts()])
    assert sorted(hit.text for hit in found.hits if hit.key == "1") == [
        "user: I live in Berlin, alone [no longer true: Lives alone; Lives in Berlin]",
        *["user: I live in Oslo"] * 2,
    ]


@pytest.mark.parametrize(
    ("turns", "query"),
    [
        (chat("I can cancel Netflix if you like.", "Yes please", first="assistant"), "Did I cancel Netflix?"),
        (chat("要取消视频会员吗", "好的", first="assistant"), "我取消视频会员了吗"),
        (chat("Soll ich Netflix kündigen?") + chat("Ja"), "Habe ich Netflix gekündigt?"),
        (chat("Where does Ana live?", "In Porto for about six years now, teaching the cello"), "cello"),
        (chat("My sister is visiting.", "Then she must see the aquarium."), "aquarium"),
    ],
)
def test_a_reply_comes_with_what_it_replies_to(user, turns, query):
    user.messages().add(turns)
    assert lines(user.recall(query)) == [f"- {turn.role}: {turn.text}" for turn in turns]


def test_a_reply_on_a_later_day_names_its_question(user):
    user.messages().add(chat("Shall I cancel Netflix?", first="assistant"), session="a")
    user.messages().add(chat("Shall I cancel the gym?", first="assistant", at=MAY + timedelta(hours=1)), session="b")
    user.messages().add(chat("Yes", at=MAY + timedelta(days=1)), session="a")
    assert lines(user.recall("What did I cancel?"))[-1] == "- user: Yes [in reply to: Shall I cancel Netflix?]"


def test_a_session_that_goes_on_later_in_the_day_stays_in_the_order_of_time(user):
    moves = [("a", "We moved to Berlin"), ("b", "We moved to Lisbon"), ("a", "We moved to Porto")]
    for hours, (session, text) in enumerate(moves):
        user.messages().add(chat(text, at=MAY + timedelta(hours=hours)), session=session)
    assert lines(user.recall("Which city did we move to?"))[::2] == [f"- user: {text}" for _, text in moves]


def test_a_tool_call_leaves_no_empty_line_and_no_gap(user):
    turns = [("user", "Can I get a refund?"), ("assistant", ""), ("tool", "refunded"), ("assistant", "It is sent.")]
    user.messages().add([Message(role=role, text=text, created_at=MAY) for role, text in turns])
    assert lines(user.recall("What happened on 4 May 2026?")) == [f"- {role}: {text}" for role, text in turns if text]


@pytest.mark.parametrize("query", ["Who is Ann?", "What is Ann's job?"])
def test_a_speaker_is_found_without_vectors(user, query):
    user.messages(embedder=None).add([Message(text="I teach", speaker="Ann"), Message(text="I cook", speaker="Bob")])
    assert lines(user.recall(query)) == ["- Ann: I teach"]
