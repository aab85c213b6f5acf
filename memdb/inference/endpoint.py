"""The OpenAI-compatible endpoint that the environment names, for embeddings and for chat."""

import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from memdb import settings
from memdb.concurrency.once import OncePerProcess
from memdb.errors import ModelError
from memdb.inference import retries
from memdb.inference.failures import model_errors
from memdb.inference.loading import import_extra

OPENAI_URL = "https://api.openai.com/v1"


def chat(model: str, prompt: str) -> object:
    """The reply of the endpoint's `model` to one user message, for `final_answer` to read."""
    messages = [{"role": "user", "content": prompt}]
    with calling(f'The LLM "{model}"') as client:
        reply = retries.send(lambda: client.chat.completions.create(model=model, messages=messages))
        choice = reply.choices[0]
        if choice.message.content is None and not (choice.finish_reason or choice.message.refusal):
            raise ValueError("the reply holds no text")
        return {"choices": [choice]}


@contextmanager
def calling(what: str) -> Iterator[Any]:
    """The client of the endpoint. A failure in the block becomes a `ModelError` that begins with `what`."""
    url, key = (os.environ.get(variable, "").strip() for variable in ("OPENAI_BASE_URL", "OPENAI_API_KEY"))
    if not url and not key:
        raise ModelError(f"{what} has no endpoint. Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server.")
    openai = import_extra("openai", what)
    url = url or OPENAI_URL
    advice = "Check OPENAI_BASE_URL, OPENAI_API_KEY and the model's name."
    with model_errors(f"{what} failed", advice):
        client = _client((openai, url, key, settings.endpoint_timeout()))
    failed = f"{what} at {client.base_url} failed"
    with model_errors(failed, advice):
        try:
            yield client
        except retries.WaitedTooLongError as error:
            # Wrapped here so that the advice is the setting which bounds this wait.
            with model_errors(f"{failed}: {error}", error.advice):
                raise error.last_failure from None
        except (AttributeError, LookupError, TypeError) as error:
            # The client does not validate replies, so a wrong shape shows only when it is read.
            raise ValueError("the reply is not shaped like the OpenAI API's") from error


def _connect(configuration: tuple[Any, str, str, float]) -> Any:
    openai, url, key, timeout = configuration
    parts = urlsplit(url)
    if parts.scheme not in {"http", "https"} or "@" in parts.path + parts.query + parts.fragment:
        raise ModelError("OPENAI_BASE_URL must look like http://localhost:11434/v1, with any password percent-encoded.")
    credentials, _, host = parts.netloc.rpartition("@")
    # The HTTP client logs every URL, so credentials travel in a header instead.
    headers = {"Authorization": f"Basic {b64encode(unquote(credentials).encode()).decode()}"} if credentials else {}
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    if key and "api-version" in query:
        # Azure's versioned API reads a key from this header, and expects an Entra ID token in Authorization.
        headers["api-key"] = key
    return openai.OpenAI(
        # The client appends each path to the end of base_url, so the query is given apart.
        base_url=parts._replace(netloc=host, query="", fragment="").geturl(),
        default_query=query,
        # The client insists on a key, which a local server ignores.
        api_key=key or "unused",
        default_headers=headers,
        timeout=timeout,
        # retries.send repeats requests, within a bound that the client does not have.
        max_retries=0,
    )


_client = OncePerProcess(_connect, survives_fork=False)
