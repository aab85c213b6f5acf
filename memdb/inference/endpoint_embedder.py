"""An embedding model behind the endpoint, and fitting texts and batches to that server's limits."""

import logging
from bisect import bisect_right
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, urlencode

import numpy as np
from numpy.typing import NDArray

from memdb import settings
from memdb.errors import InvalidInputError
from memdb.inference import endpoint, retries

logger = logging.getLogger("memdb")

EMBEDDER_PREFIX = "openai:"
# OpenAI's limits are 2,048 inputs, 8,191 tokens in each, and 300,000 in all. A token is at least one byte of UTF-8,
# so counting bytes keeps within them without a tokenizer.
MAX_INPUTS = 2_048
MAX_INPUT_BYTES = 8_191
MAX_REQUEST_BYTES = 300_000
# The usual size of a token in English.
ASCII_CHARACTERS_PER_TOKEN = 4
# BERT models add a token at each end of a text.
_SPECIAL_TOKENS = 2
# Servers have no common way to say "too many" or "too long", so any of these may mean it.
_REFUSAL_STATUSES = {400, 413, 422}
# Any model reads this much, so a text this short was refused for another reason.
_SHORTEST_CUT_BYTES = 64

_Request = Callable[[list[str]], NDArray[np.float32]]


class EndpointEmbedder:
    """An embedding model behind the endpoint, named as MODEL or MODEL?query=PREFIX&document=PREFIX.

    The prefixes are part of the name, so a collection remembers them, and never mixes vectors made with and without.
    """

    def __init__(self, name: str) -> None:
        model, _, options = name.partition("?")
        if not (model := model.strip()):
            raise InvalidInputError('The embedder "openai:" names no model. Try "openai:text-embedding-3-small".')
        prefixes = _prefixes_in(options)
        self.name = EMBEDDER_PREFIX + model + (f"?{urlencode(prefixes, safe=':')}" if prefixes else "")
        self._model = model
        self._query_prefix, self._document_prefix = prefixes.get("query", ""), prefixes.get("document", "")
        self._dimensions: int | None = None
        # Lowered when the server refuses a batch and then takes both its halves.
        self._accepted_inputs: int | None = None
        self._warned_of_cuts = False

    @property
    def dimensions(self) -> int:
        # The API has no way to ask, other than to embed something.
        return self._dimensions or len(self.embed_documents(["dimensions"])[0])

    def embed_documents(self, texts: list[str]) -> NDArray[np.float32]:
        # A busy server is retried for longer, since failing would lose the vectors that this write has paid for.
        return self._embed([self._document_prefix + text for text in texts], patient=True)

    def embed_query(self, text: str) -> NDArray[np.float32]:
        vector: NDArray[np.float32] = self._embed([self._query_prefix + text], patient=False)[0]
        return vector

    def token_window(self) -> tuple[int, Callable[[str], int]]:
        window = settings.embedding_window() or MAX_INPUT_BYTES // ASCII_CHARACTERS_PER_TOKEN
        left = window - (_estimated_tokens(self._document_prefix) - _SPECIAL_TOKENS)
        return max(left, window // 2), _estimated_tokens

    def _embed(self, texts: list[str], *, patient: bool) -> NDArray[np.float32]:
        if not texts:
            return np.empty((0, self._dimensions or 0), dtype=np.float32)
        window = settings.embedding_window()
        # The API refuses an empty input.
        inputs = [_within(window, text) or " " for text in texts]
        with endpoint.calling(f'The embedder "{self.name}"') as client:

            def request(batch: list[str]) -> NDArray[np.float32]:
                reply = retries.send(lambda: client.embeddings.create(model=self._model, input=batch), patient=patient)
                return _vectors_in(reply, len(batch))

            vectors, _ = self._in_batches(request, inputs)
        self._dimensions = vectors.shape[1]
        return vectors

    def _in_batches(self, request: _Request, texts: list[str]) -> tuple[NDArray[np.float32], bool]:
        """The vectors, and whether a text had to be shortened."""
        parts = []
        start = 0
        while start < len(texts):
            most = settings.embedding_batch() or MAX_INPUTS
            batch = _one_request_of(texts[start : start + min(most, self._accepted_inputs or most)])
            parts.append(self._splitting_if_refused(request, batch))
            start += len(batch)
        return np.concatenate([vectors for vectors, _ in parts]), any(shortened for _, shortened in parts)

    def _splitting_if_refused(self, request: _Request, batch: list[str]) -> tuple[NDArray[np.float32], bool]:
        if len(batch) == 1:
            return self._shortening_if_refused(request, batch[0])
        try:
            return request(batch), False
        except Exception as error:
            if not _is_refusal(error):
                raise
        half = -(-len(batch) // 2)
        first, first_shortened = self._in_batches(request, batch[:half])
        second, second_shortened = self._in_batches(request, batch[half:])
        shortened = first_shortened or second_shortened
        if not shortened:
            self._accepted_inputs = min(half, self._accepted_inputs or half)
        return np.concatenate([first, second]), shortened

    def _shortening_if_refused(self, request: _Request, text: str) -> tuple[NDArray[np.float32], bool]:
        """Each text is shortened on its own, so that its vector does not depend on which texts were sent before it."""
        sent = text
        while True:
            try:
                vectors = request([sent])
                break
            except Exception as error:
                if not _is_refusal(error) or len(sent.encode()) <= _SHORTEST_CUT_BYTES:
                    raise
            sent = sent[: len(sent) * 3 // 4]
        if sent != text and not self._warned_of_cuts:
            self._warned_of_cuts = True
            logger.warning(
                'The embedder "%s" refused a text of %d characters, so its vector is made from the first %d. '
                "To save such requests, set MEMDB_EMBEDDING_WINDOW to the model's window in tokens, or lower it.",
                self.name,
                len(text),
                len(sent),
            )
        return vectors, sent != text


def _prefixes_in(options: str) -> dict[str, str]:
    """Those that are not empty, in one order, so that each setting has one name."""
    pairs = parse_qsl(options, keep_blank_values=True)
    given = dict(pairs)
    if len(given) < len(pairs) or given.keys() - {"query", "document"}:
        raise InvalidInputError(
            'After "?", an embedder\'s name takes the prefixes query and document, each once and spelt as in a URL. '
            'Try "openai:nomic-embed-text?query=search_query:+&document=search_document:+".'
        )
    return {use: given[use] for use in ("query", "document") if given.get(use)}


def _estimated_tokens(text: str) -> int:
    """The server's tokenizer is unknown. Outside ASCII, a character is often a whole token."""
    ascii_characters = len(text.encode("ascii", errors="ignore"))
    return _SPECIAL_TOKENS + -(-ascii_characters // ASCII_CHARACTERS_PER_TOKEN) + len(text) - ascii_characters


def _within(window: int | None, text: str) -> str:
    """The start of `text` that fits a window of so many tokens, or else OpenAI's."""
    if window is None:
        return text[:MAX_INPUT_BYTES].encode()[:MAX_INPUT_BYTES].decode(errors="ignore")
    lengths = range(1, min(len(text), window * ASCII_CHARACTERS_PER_TOKEN) + 1)
    return text[: bisect_right(lengths, window, key=lambda length: _estimated_tokens(text[:length]))]


def _one_request_of(texts: list[str]) -> list[str]:
    size = 0
    for count, text in enumerate(texts):
        size += len(text.encode())
        if count and size > MAX_REQUEST_BYTES:
            return texts[:count]
    return texts


def _is_refusal(error: Exception) -> bool:
    return retries.status_of(error) in _REFUSAL_STATUSES or retries.says_too_large(error)


def _vectors_in(reply: Any, count: int) -> NDArray[np.float32]:
    # Some servers leave out the index, and answer in order.
    by_index = {at if row.index is None else row.index: row.embedding for at, row in enumerate(reply.data)}
    if set(by_index) != set(range(count)):
        raise ValueError(f"the reply has {len(by_index)} vectors that do not match the {count} texts sent")
    vectors = np.array([by_index[at] for at in range(count)], dtype=np.float32)
    if vectors.ndim != 2 or not vectors.size:
        raise ValueError("the reply's embeddings are not lists of numbers")
    return vectors
