import asyncio
import threading

import pytest

from memdb.errors import InvalidInputError, ModelError
from memdb.inference.llms import as_llm


async def shout(prompt):
    await asyncio.sleep(0)
    return prompt.upper()


class Asker:
    async def aask(self, msg, system_msgs=None):
        return await shout(msg)


class AsyncCallable:
    async def __call__(self, prompt):
        return await shout(prompt)


@pytest.mark.parametrize("form", [str.upper, shout, lambda p: shout(p), Asker(), AsyncCallable(), as_llm(shout)])
def test_every_form_answers_sync_async_and_sync_inside_a_loop(form):
    llm = as_llm(form)

    async def inside():
        return llm.ask("b"), await llm.aask("c")

    assert (llm.ask("a"), *asyncio.run(inside())) == ("A", "B", "C")


async def test_a_sync_llm_does_not_block_the_loop():
    loop_ran = threading.Event()
    asyncio.get_running_loop().call_later(0.01, loop_ran.set)
    assert await as_llm(lambda prompt: str(loop_ran.wait(10))).aask("x") == "True"


async def test_a_failure_keeps_its_cause():
    async def broken(prompt):
        raise TimeoutError("too slow")

    with pytest.raises(ModelError, match="TimeoutError: too slow") as caught:
        as_llm(broken).ask("x")
    assert isinstance(caught.value.__cause__, TimeoutError)
    with pytest.raises(ModelError, match="too slow"):
        await as_llm(broken).aask("x")


def test_keys_and_passwords_in_a_failure_are_hidden():
    def broken(prompt):
        raise OSError("sk-abcdefgh1234 refused by https://me:pw@llm.invalid/v1")

    with pytest.raises(ModelError) as caught:
        as_llm(broken).ask("x")
    assert str(caught.value) == "The LLM failed: OSError: *** refused by https://***@llm.invalid/v1."
    assert caught.value.__cause__ is None


def test_a_reply_must_be_text():
    with pytest.raises(ModelError, match="returned dict, not text"):
        as_llm(lambda prompt: {"text": "x"}).ask("x")


@pytest.mark.parametrize("value", ["gpt-4o", 3, Asker])
def test_anything_else_is_refused(value):
    with pytest.raises(InvalidInputError, match="llm must be"):
        as_llm(value)
