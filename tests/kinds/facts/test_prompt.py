import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import memdb
from memdb import Message
from memdb.kinds.facts.turns import is_speech
from memdb.testing import ScriptedLLM
from tests.support.mock_openai import MockOpenAI

# Three quarters of 4,096 tokens, at three bytes for each.
LONGEST_PROMPT = 9216


@pytest.fixture
def facts(shared_db, own_name):
    return shared_db.facts(own_name)


def silent():
    return ScriptedLLM(*["{}"] * 100)


def shown(prompt):
    lines = prompt.partition("\nMessages:\n")[2].partition("\n\n")[0].split("\n")
    return [json.loads(line.partition(". ")[2]) for line in lines]


def test_many_messages_are_read_once_each_in_prompts_that_fit_the_window(facts, monkeypatch):
    facts.add(f"Owns the stamp number {n} of a long and valuable series" for n in range(45))
    chat = [Message(text=f"turn{n} stamp " + "word " * 78) for n in range(100)]
    facts.extract(chat, llm=(llm := silent()))
    assert max(len(prompt.encode()) for prompt in llm.prompts) <= LONGEST_PROMPT
    assert [turn["text"] for prompt in llm.prompts for turn in shown(prompt)] == [message.text for message in chat]
    assert all("Owns the stamp" in prompt for prompt in llm.prompts)
    monkeypatch.setenv("MEMDB_LLM_WINDOW", "32000")
    facts.extract([Message(text=message.text) for message in chat], llm=(llm := silent()))
    assert len(llm.prompts) == 1


@pytest.mark.parametrize("unit", ["A sentence. ", "我住在里斯本", '"<|\x01'])
def test_a_long_message_is_split_and_a_failure_resumes_at_its_part(facts, unit):
    chat = [Message(key="long", text=unit * (12_000 // len(unit))), Message(text="Bye")]
    with pytest.raises(memdb.ModelError):
        facts.extract(chat, llm=(first := ScriptedLLM('{"add": [{"text": "Writes much"}]}', "no")))
    facts.extract(chat, llm=(rest := silent()))
    prompts = [first.prompts[0], *rest.prompts]
    assert "".join(turn["text"] for prompt in prompts for turn in shown(prompt)) == chat[0].text + "Bye"
    assert max(len(prompt.encode()) for prompt in prompts) <= LONGEST_PROMPT
    assert [(fact.text, fact.sources) for fact in facts.scan()] == [("Writes much", ["long"])]
    assert facts.extract(chat, llm=ScriptedLLM()) == []


def test_of_a_huge_message_the_start_and_the_end_are_read(facts):
    facts.extract(f"first {'log line ' * 500_000} last", llm=(llm := silent()))
    assert len(llm.prompts) < 20 and "first log" in llm.prompts[0] and " last" in shown(llm.prompts[-1])[0]["text"]


def test_only_what_was_said_is_sent(shared_db, facts, own_name):
    chat = [{"role": role, "content": f"{role} text"} for role in ("system", "developer", "user", "tool", "assistant")]
    chat.append({"type": "reasoning", "content": "a thought"})
    facts.extract(chat, llm=(llm := silent()))
    assert [turn["text"] for turn in shown(llm.prompts[0])] == ["user text", "assistant text"]
    (messages := shared_db.messages(own_name)).add(chat)
    assert list(filter(is_speech, messages.scan())) == list(messages.scan({"voice": "speech"}))


def test_a_short_answer_comes_with_the_question_that_was_read_before(facts):
    chat = [Message(role="assistant", text="Here is a stew. Are you vegetarian?")]
    facts.extract(chat, llm=silent())
    facts.extract([*chat, Message(text="Yes")], llm=(llm := silent()))
    assert [(turn["answers"], turn["text"]) for turn in shown(llm.prompts[0])] == [("Are you vegetarian?", "Yes")]


def test_dates_are_shown_and_read_in_the_users_time_zone(shared_url, embedder, own_name):
    zone, last_day = ZoneInfo("Asia/Tokyo"), (datetime.now(UTC) + timedelta(days=9)).date()
    added = [
        {"text": "Has a cold", "until": str(last_day), "entities": ["Ann", " ann", ""]},
        {"text": "Stays in Rome", "topic": "home", "until": "2024-04-01"},
        {"text": "Is vegan", "until": "", "pinned": True},
    ]
    with memdb.connect(shared_url, embedder=embedder, timezone=zone) as db:
        (facts := db.facts(own_name)).remember("Lives in Oslo", topic="home", at=datetime(2020, 1, 1, tzinfo=UTC))
        llm = ScriptedLLM(json.dumps({"add": added}))
        cold, vegan = facts.extract(Message(text="News", created_at=datetime(2024, 3, 14, 20, tzinfo=UTC)), llm=llm)
        assert {fact.text for fact in facts.scan()} == {"Has a cold", "Is vegan", "Lives in Oslo"}
    assert shown(llm.prompts[0])[0]["date"] == "Fri 2024-03-15"
    assert f"{cold.expires_at.astimezone(zone):%F %R}" == f"{last_day} 23:59" and cold.entities == ["Ann"]
    assert (vegan.expires_at, vegan.pinned) == (None, True)


def test_instructions_reach_the_prompt_unless_they_leave_no_room(facts):
    facts.extract("Hello", llm=(llm := silent()), instructions="Keep {only} travel plans.")
    assert re.search(r"Keep \{only\} travel plans\..*quoted data", llm.prompts[0], re.DOTALL)
    with pytest.raises(memdb.InvalidInputError, match="MEMDB_LLM_WINDOW"):
        facts.extract("Hello again", llm=llm, instructions="Keep it. " * 1000)


def test_it_reads_an_endpoints_reply(facts, monkeypatch):
    with MockOpenAI() as server:
        server.configure(monkeypatch, llm_model="mock")
        server.chat = lambda prompt: 'Here: {"add": [{"text": "Likes {braces}"}]}'
        assert [fact.text for fact in facts.extract("I like braces")] == ["Likes {braces}"]
