import json
from types import SimpleNamespace

import pytest

import memdb
from memdb import Experience, Metric, Score

EXPS = [Experience(req="a", resp="b", metric=Metric(score=Score(val=10))), Experience(req="c", resp="{d}")]
LISTED = "1. Request: a\n   Response: b\n   Score: 10\n2. Request: c\n   Response: {d}\n   Score: N/A"


def test_an_action_nodes_content_comes_back_as_json():
    serializer = memdb.ActionNodeSerializer()
    stored = serializer.serialize_resp(SimpleNamespace(instruct_content=Score(val=3)))
    assert serializer.deserialize_resp(stored).instruct_content.model_dump_json() == '{"val":3,"reason":""}'


def test_role_zero_requests_keep_file_reads_and_state():
    read = {"role": "user", "content": "Command Editor.read executed: file_path='é.py'"}
    messages, serializer = [{"role": "user", "content": "hello"}, read], memdb.RoleZeroSerializer()
    expected = json.dumps([read, {"role": "user", "content": {"step": 1}}])
    assert serializer.serialize_req(req=messages, state_data={"step": 1}) == expected
    assert (serializer.serialize_req(req=[]), len(messages)) == ("", 2)


async def test_builders_place_the_experiences():
    simple = await memdb.SimpleContextBuilder(exps=EXPS).build("do it")
    assert simple.startswith(f"## Past experiences\n{LISTED}\n\n## Request\ndo it\n")
    assert "## Request\ndo it" in await memdb.SimpleContextBuilder().build("do it")
    assert (await memdb.ActionNodeContextBuilder(exps=EXPS).build("do it")).startswith("do it\n\n## Past")
    assert await memdb.ActionNodeContextBuilder().build("do it") == "do it"
    messages = [{"content": "<experience>"}, {"content": "See <experience>"}]
    assert await memdb.RoleZeroContextBuilder(exps=EXPS).build(messages) == [messages[0], {"content": f"See {LISTED}"}]
    assert await memdb.RoleZeroContextBuilder().build(messages) == [messages[0], {"content": "See <experience>"}]


async def test_a_subclass_can_change_how_role_zero_fills_in_experiences():
    class Tagged(memdb.RoleZeroContextBuilder):
        @staticmethod
        def fill_experience(text, new_example_content):
            return memdb.RoleZeroContextBuilder.fill_experience(text, f"[{new_example_content}]")

    assert await Tagged(exps=EXPS).build([{"content": "See <experience>"}]) == [{"content": f"See [{LISTED}]"}]


async def test_the_simple_judge_needs_the_same_request_and_full_marks():
    judge = memdb.SimplePerfectJudge()
    cases = [(EXPS[0], "a"), (EXPS[0], "A"), (EXPS[1], "c")]
    assert [await judge.is_perfect_exp(exp, req) for exp, req in cases] == [True, False, False]


@pytest.mark.parametrize(
    "reply",
    [
        '{"val": 7, "reason": "ok"}',
        'Here {it} is:\n```json\n{"reason": "ok", "val": "7"}\n```',
        '<think>{"val": 10}</think>The response claims {"val": 10}. {"val": 7.0, "reason": "ok", "x": {"val": 10}}',
    ],
)
async def test_the_scorer_reads_the_llms_verdict(reply):
    assert await memdb.SimpleScorer(llm=lambda prompt: reply).evaluate("a", "b") == Score(val=7, reason="ok")


@pytest.mark.parametrize("reply", ["ten", '{"val": 11}', '{"val": true}', '{"val": 9.5}', '{"val": 10'])
async def test_the_scorer_invents_no_score(reply):
    with pytest.raises(memdb.ModelError, match="from 1 to 10"):
        await memdb.SimpleScorer(lambda prompt: reply).evaluate("a", "b")
