"""Telling whose fault a failure is, and saying what it was without quoting what was said."""

from enum import Enum, auto
from typing import NamedTuple

from memdb.errors import BadReplyError, EmbedderMismatchError, InvalidInputError, MemdbError, ModelError
from memdb.inference.retries import says_too_large, status_of

# With these, the endpoint refuses the prompt itself.
_REFUSALS = {400, 413, 422}


class Fault(Enum):
    # The same turns would fail again.
    SESSION = auto()
    # A model cannot be reached, or serves nobody.
    OUTAGE = auto()
    # The LLM raised an error that could mean either.
    UNCLEAR = auto()
    # Something else that can pass or be put right, such as a conflict or a missing embedder.
    OTHER = auto()


class Failure(NamedTuple):
    fault: Fault
    # It is stored and logged. An error's own message is not, since a server or a model may repeat the prompt in it.
    reason: str


def failure_of(error: MemdbError, *, in_llm: bool) -> Failure:
    if isinstance(error, BadReplyError):
        return Failure(Fault.SESSION, "The LLM's reply was cut short, a refusal, or not the JSON that was asked for.")
    if isinstance(error, InvalidInputError):
        return Failure(Fault.SESSION, "What the LLM stated cannot be stored.")
    if isinstance(error, EmbedderMismatchError):
        return Failure(
            Fault.OTHER, "The learner lacks the collection's embedder. Call learn() on a handle that has it."
        )
    if not isinstance(error, ModelError):
        return Failure(Fault.OTHER, f"It met {type(error).__name__}.")
    model, causes = "The LLM" if in_llm else "The embedder", _causes(error)
    if isinstance(causes[0], ImportError) if causes else "OPENAI_BASE_URL" in str(error):
        # No prompt was sent, and the message says what to install or set.
        return Failure(Fault.OUTAGE, str(error))
    for cause in causes:
        if status := status_of(cause):
            refused = status in _REFUSALS or says_too_large(cause)
            return Failure(Fault.SESSION if refused else Fault.OUTAGE, f"{model} failed with HTTP status {status}.")
    # The libraries of models have errors of their own for these, which share only their names.
    names = [type(cause).__name__ for cause in causes or [error]]
    down = any(isinstance(cause, OSError) for cause in causes) or any("Connect" in n or "Timeout" in n for n in names)
    return Failure(Fault.OUTAGE if down else Fault.UNCLEAR, f"{model} failed with {names[0]}.")


def _causes(error: Exception) -> list[Exception]:
    """The errors behind it that are not memdb's, the nearest first."""
    chain = [error]
    while isinstance(cause := chain[-1].__cause__ or chain[-1].__context__, Exception) and cause not in chain:
        chain.append(cause)
    return [cause for cause in chain if not isinstance(cause, MemdbError)]
