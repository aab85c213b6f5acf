"""One way to ask an LLM, whichever form it was given in."""

import inspect
import json
import re
from collections.abc import Callable
from functools import partial

from memdb import settings
from memdb.concurrency.bridge import run_sync
from memdb.concurrency.threads import in_thread
from memdb.errors import InvalidInputError
from memdb.inference import endpoint
from memdb.inference.failures import model_errors
from memdb.inference.replies import final_answer

# What JSON leaves as it is, but a model may read as a new line, or its server as the start of a control token.
_UNQUOTED = re.compile("[\x85\u2028\u2029]|<(?=[|｜/a-zA-Z<])|\\[(?=/?[A-Z_]{4})")


class LLM:
    """A function from prompt to text, sync or async, made callable from both kinds of code."""

    def __init__(self, function: Callable[[str], object]) -> None:
        self._function = function

    def ask(self, prompt: str) -> str:
        """The final answer. This blocks, but is safe inside a running event loop."""
        with model_errors("The LLM failed"):
            reply = self._function(prompt)
            return final_answer(run_sync(lambda: reply) if inspect.isawaitable(reply) else reply)

    async def aask(self, prompt: str) -> str:
        """The final answer, without blocking the event loop."""
        with model_errors("The LLM failed"):
            if inspect.iscoroutinefunction(self._function):
                return final_answer(await self._function(prompt))
            reply = await in_thread(partial(self._function, prompt), "LLM")
            return final_answer(await reply if inspect.isawaitable(reply) else reply)


def as_llm(llm: object | None) -> LLM | None:
    """Wrap a callable or an object with `aask`. `None` stands for the environment's endpoint, if a model is set."""
    if llm is None:
        model = settings.llm_model()
        return LLM(partial(endpoint.chat, model)) if model else None
    if isinstance(llm, LLM):
        return llm
    function = getattr(llm, "aask", llm)
    if isinstance(llm, type) or not callable(function):
        raise InvalidInputError(
            f"llm must be a function from prompt to text, or an object with an aask method, not {type(llm).__name__}. "
            "To use an OpenAI-compatible endpoint, leave it out and set MEMDB_LLM_MODEL."
        )
    return LLM(function)


def quoted(value: object) -> str:
    """JSON on one line, so that nothing in it can end the quotation, or pose as another item."""
    return _UNQUOTED.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
