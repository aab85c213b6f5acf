"""Sending a request to the endpoint: how long an attempt may take, which failures are retried, and after what pause."""

import contextvars
import itertools
import logging
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from memdb import settings
from memdb.concurrency.cancellation import check_cancelled, finishes, pause
from memdb.retrying import retry

T = TypeVar("T")

logger = logging.getLogger("memdb")

RETRIES = 2
FIRST_PAUSE_SECONDS = 0.5
# Short enough to notice soon that a per-minute quota has been renewed.
LONGEST_PAUSE_SECONDS = 16
_BUSY_STATUSES = {429, 503}


class WaitedTooLongError(Exception):
    """A wait reached its bound. `advice` names the setting that holds the bound."""

    def __init__(self, waited_for: str, advice: str, last_failure: Exception) -> None:
        super().__init__(waited_for)
        self.advice = advice
        self.last_failure = last_failure


def send(request: Callable[[], T], *, patient: bool = False) -> T:
    """What `request` returns. A failure that may pass is retried `RETRIES` times.

    If `patient`, a busy server is retried until the pauses add up to MEMDB_LLM_BACKOFF.
    """
    import openai

    timeout, allowed = settings.endpoint_timeout(), settings.endpoint_backoff()
    paused, backoff, retries = 0.0, FIRST_PAUSE_SECONDS, itertools.count(1)

    def again(error: Exception, _: int) -> bool:
        nonlocal paused, backoff
        if not _may_pass(error):
            return False
        busy = status_of(error) in _BUSY_STATUSES
        asked = _retry_after(error)
        out_of_time = paused + asked > allowed or paused >= allowed
        if out_of_time and busy:
            raise _still_busy(error, paused, asked, allowed) from None
        if out_of_time or (not (patient and busy) and next(retries) > RETRIES):
            if isinstance(error, TimeoutError | openai.APITimeoutError):
                waited_for = f"each attempt waited {timeout:g} s for its reply"
                raise WaitedTooLongError(waited_for, "To wait longer, set MEMDB_LLM_TIMEOUT.", error) from None
            return False
        # The random part keeps clients that were refused together from returning together.
        seconds = max(asked, min(backoff * random.uniform(0.75, 1), allowed - paused))
        logger.info("The endpoint failed with %s. Trying again in %.1f s.", type(error).__name__, seconds)
        pause(seconds)
        paused, backoff = paused + seconds, min(backoff * 2, LONGEST_PAUSE_SECONDS)
        return True

    return retry(lambda _: within(timeout, request), again)


def status_of(error: Exception) -> int | None:
    """The HTTP status of the reply that `error` reports, if there was a reply."""
    return getattr(error, "status_code", None)


def says_too_large(error: Exception) -> bool:
    """Whether the reply blames the request's size, under a status that would otherwise be worth a retry.

    OpenAI answers 429 to a request that is larger than a whole minute's quota, and llama.cpp 500 to a long text.
    """
    message = str(error).lower()
    return status_of(error) is not None and ("too large" in message or "context length" in message)


def within(timeout: float, request: Callable[[], T]) -> T:
    """What `request` returns, or a `TimeoutError`. Every request to the endpoint passes through here.

    It runs in a thread because the HTTP client's timeout applies to each read, so a server that keeps sending blank
    lines would never reach it.
    """
    check_cancelled()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(request())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="memdb-request", daemon=True).start()
    if not finishes(outcome, timeout):
        raise TimeoutError("Request timed out")
    return outcome.result()


def _may_pass(error: Exception) -> bool:
    import openai

    status = status_of(error)
    if status is None:
        return isinstance(error, TimeoutError | openai.APIConnectionError)
    # OpenAI also answers 429 when the account has no credit, which waiting does not change.
    if getattr(error, "code", None) == "insufficient_quota" or says_too_large(error):
        return False
    return status in {408, 409, 429} or status >= 500


def _retry_after(error: Any) -> float:
    """The seconds that the server asks the client to wait; 0 if it does not say."""
    headers = error.response.headers if status_of(error) else {}
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for read in readings:
        with suppress(KeyError, ValueError):
            return max(0.0, read())
    return 0.0


def _still_busy(error: Exception, paused: float, asked: float, allowed: float) -> WaitedTooLongError:
    waited_for = f"it was still rate-limited or overloaded after {paused:.0f} s of waiting"
    if asked >= 1:
        waited_for += f", and asked for {asked:.0f} s more"
    return WaitedTooLongError(waited_for, f"To wait longer than {allowed:g} s, set MEMDB_LLM_BACKOFF.", error)
