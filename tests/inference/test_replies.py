import pytest
from anthropic.types import Message as AnthropicMessage
from langchain_core.messages import AIMessage
from openai.types.responses import Response
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart

from memdb.errors import ModelError
from memdb.inference.llms import as_llm
from tests.support.mock_openai import Reply


def answer(reply):
    return as_llm(lambda prompt: reply).ask("x")


def completion(finish_reason="stop", **message):
    return Reply(body={"choices": [{"message": {"role": "assistant", **message}, "finish_reason": finish_reason}]})


def library_replies(cut):
    parts = [{"type": "thinking", "thinking": "draft", "signature": ""}, {"type": "text", "text": "final"}]
    output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "final"}]}]
    return [
        AIMessage(parts, response_metadata={"finish_reason": "MAX_TOKENS" if cut else "STOP"}),
        AIMessage("final", response_metadata={"done_reason": "length" if cut else "stop"}),
        AnthropicMessage.construct(content=parts, stop_reason="max_tokens" if cut else "end_turn"),
        Response.construct(output=output, status="incomplete" if cut else "completed"),
        ModelResponse([ThinkingPart("draft"), TextPart("final")], finish_reason="length" if cut else "stop"),
    ]


@pytest.mark.parametrize(
    "reply",
    [
        "<think>draft</think>\n\nfinal",
        '<thought>```json\n{"retract": [1]}\n```</thought>final',
        '<THINKING>a " and a `</THINKING><think></think> final',
        "the template opened this draft</think>final",
        "final <think>draft</think>",
        *library_replies(cut=False),
    ],
)
async def test_only_the_final_answer_counts(reply):
    assert (answer(reply), await as_llm(lambda prompt: reply).aask("x")) == ("final", "final")


@pytest.mark.parametrize("reply", ['{"text": "Strips </think> and <think>"}', "Close `<think>` with `</think>`. "])
def test_a_quoted_tag_is_text(reply):
    assert (answer(reply), answer(f"<think>draft</think>{reply}")) == (reply, reply.strip())


@pytest.mark.parametrize("reply", ['<think>Maybe {"retract": [1]} but', "<think>a</think>", *library_replies(cut=True)])
def test_a_reply_without_its_end_is_refused(reply):
    with pytest.raises(ModelError, match="limit of output tokens"):
        answer(reply)


@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_a_cut_reply_of_the_endpoint_changes_no_fact(endpoint, shared_db, own_name, reason):
    facts = shared_db.scope(own_name).facts()
    facts.remember("Lives in Berlin")
    endpoint.script(completion(reason, content='{"retract": [1]}'))
    with pytest.raises(ModelError, match=f"cut off.*{reason}"):
        facts.extract("I no longer live in Berlin")
    assert facts.count() == 1


def test_the_text_parts_are_the_reply(endpoint):
    parts = [{"type": "reasoning", "text": "draft"}, {"type": "text", "text": "fi"}, {"type": "text", "text": "nal"}]
    endpoint.script(completion(content=parts))
    assert as_llm(None).ask("x") == "final"


@pytest.mark.parametrize("message", [{"refusal": "I can't"}, {"content": [{"type": "refusal", "refusal": "I can't"}]}])
def test_a_refusal_is_quoted_and_the_settings_are_not_blamed(endpoint, message):
    endpoint.script(completion(**message))
    with pytest.raises(ModelError, match=r"""^The LLM refused: "I can't"$"""):
        as_llm(None).ask("x")
