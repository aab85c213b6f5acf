"""The OpenAI-compatible endpoint that the environment names, for embeddings and for chat."""

import os
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
from numpy.typing import NDArray

from memdb import settings
from memdb.errors import InvalidInputError, ModelError
from memdb.inference.failures import model_errors
from memdb.inference.loading import OncePerProcess, import_extra

EMBEDDER_PREFIX = "openai:"
OPENAI_URL = "https://api.openai.com/v1"
# The API's limits are 2,048 inputs, 8,191 tokens in each, and 300,000 in all. A token is at least one byte of UTF-8,
# so counting bytes keeps within them without a tokenizer.
MAX_INPUTS = 2_048
MAX_INPUT_BYTES = 8_191
MAX_REQUEST_BYTES = 300_000
# The usual size of a token in English.
BYTES_PER_TOKEN = 4
# After a timeout, a 429 or a server error. The client backs off, and honours Retry-After.
RETRIES = 2


class EndpointEmbedder:
    """An embedding model behind the endpoint."""

    def __init__(self, model: str) -> None:
        if not model:
            raise InvalidInputError('The embedder "openai:" names no model. Try "openai:text-embedding-3-small".')
        self.name = EMBEDDER_PREFIX + model
        self._model = model
        self._dimensions: int | None = None

    @property
    def dimensions(self) -> int:
        # The API has no way to ask, other than to embed something.
        return self._dimensions or len(self.embed_query("dimensions"))

    def embed_documents(self, texts: list[str]) -> NDArray[np.float32]:
        if not texts:
            return np.empty((0, self._dimensions or 0), dtype=np.float32)
        with _calling(f'The embedder "{self.name}"') as client:
            vectors = np.concatenate([self._request(client, batch) for batch in _batches(texts)])
        self._dimensions = vectors.shape[1]
        return vectors

    def embed_query(self, text: str) -> NDArray[np.float32]:
        vector: NDArray[np.float32] = self.embed_documents([text])[0]
        return vector

    def token_window(self) -> tuple[int, Callable[[str], int]]:
        return MAX_INPUT_BYTES // BYTES_PER_TOKEN, lambda text: -(-len(text.encode()) // BYTES_PER_TOKEN)

    def _request(self, client: Any, batch: list[str]) -> NDArray[np.float32]:
        reply = client.embeddings.create(model=self._model, input=batch)
        # Some servers leave out the index, and answer in order.
        by_index = {at if row.index is None else row.index: row.embedding for at, row in enumerate(reply.data)}
        if set(by_index) != set(range(len(batch))):
            raise ValueError(f"the reply has {len(by_index)} vectors that do not match the {len(batch)} texts sent")
        vectors = np.array([by_index[at] for at in range(len(batch))], dtype=np.float32)
        if vectors.ndim != 2 or not vectors.size:
            raise ValueError("the reply's embeddings are not lists of numbers")
        return vectors


def chat(model: str, prompt: str) -> str:
    """The reply of the endpoint's `model` to one user message."""
    with _calling(f'The LLM "{model}"') as client:
        reply = client.chat.completions.create(model=model, messages=[{"role": "user", "content": prompt}])
        text = reply.choices[0].message.content
        if not isinstance(text, str):
            raise ValueError("the reply holds no text")
        return text


def _batches(texts: list[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        # The API refuses an empty input.
        cut = text[:MAX_INPUT_BYTES].encode()[:MAX_INPUT_BYTES] or b" "
        if len(batch) == MAX_INPUTS or size + len(cut) > MAX_REQUEST_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(cut.decode(errors="ignore"))
        size += len(cut)
    yield batch


@contextmanager
def _calling(what: str) -> Iterator[Any]:
    url, key = (os.environ.get(variable, "").strip() for variable in ("OPENAI_BASE_URL", "OPENAI_API_KEY"))
    if not url and not key:
        raise ModelError(f"{what} has no endpoint. Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server.")
    openai = import_extra("openai", what)
    url = url or OPENAI_URL
    advice = "Check OPENAI_BASE_URL, OPENAI_API_KEY, the model's name and MEMDB_LLM_TIMEOUT."
    with model_errors(f"{what} failed", advice):
        client = _client((openai, url, key, settings.endpoint_timeout()))
    with model_errors(f"{what} at {client.base_url} failed", advice):
        try:
            yield client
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
    return openai.OpenAI(
        base_url=parts._replace(netloc=host).geturl(),
        # The client insists on a key, which a local server ignores.
        api_key=key or "unused",
        default_headers=headers,
        timeout=timeout,
        max_retries=RETRIES,
    )


_client = OncePerProcess(_connect, survives_fork=False)
