"""What an embedder is, and which one a name stands for."""

import os
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from memdb.inference import minilm
from memdb.inference.endpoint_embedder import EMBEDDER_PREFIX, EndpointEmbedder
from memdb.inference.loading import model_name
from memdb.inference.sentence_models import SentenceEmbedder

DEFAULT_MODEL = minilm.NAME
DEFAULT_DIMENSIONS = minilm.DIMENSIONS


@runtime_checkable
class Embedder(Protocol):
    """Turns text into vectors: lists of numbers, or arrays."""

    @property
    def name(self) -> str:
        """Stored with a collection, so that vectors of different embedders are never compared."""

    @property
    def dimensions(self) -> int:
        """The length of each vector."""

    def embed_documents(self, texts: list[str], /) -> Any:
        """One vector for each text, in order."""

    def embed_query(self, text: str, /) -> Any:
        """The vector to search with."""


def load_embedder(name: str | os.PathLike[str]) -> Embedder:
    """The embedder for a model's name or folder. The model itself is loaded on first use, once per process."""
    if name == DEFAULT_MODEL:
        return minilm.MiniLM()
    if isinstance(name, str) and name.startswith(EMBEDDER_PREFIX):
        return EndpointEmbedder(name.removeprefix(EMBEDDER_PREFIX))
    return SentenceEmbedder(model_name(name))


def token_window(embedder: Embedder) -> tuple[int, Callable[[str], int]] | None:
    """How many tokens of a document the embedder reads, and a function that counts them; `None` if unknown."""
    if isinstance(embedder, minilm.MiniLM | SentenceEmbedder | EndpointEmbedder):
        return embedder.token_window()
    return None
