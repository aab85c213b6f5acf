"""Making vectors and checking them, whoever made them."""

from typing import Any

import numpy as np
import numpy.typing as npt

from memdb.concurrency.cancellation import check_cancelled
from memdb.engine.catalog import VectorSource
from memdb.engine.values import is_blank
from memdb.errors import InvalidInputError, ModelError
from memdb.inference.embedders import Embedder
from memdb.inference.failures import model_errors
from memdb.settings import MAX_DIMENSIONS

Vector = npt.NDArray[np.float32]
# How many texts an embedder is given at once.
EMBEDDING_BATCH = 128


class MadeVectors(list[list[float] | None]):
    """What `embed` returns. It knows its embedder, so that `add` can refuse it after a `reembed`."""

    def __init__(self, source: VectorSource, vectors: list[list[float] | None]) -> None:
        super().__init__(vectors)
        self.source = source


def unit_vector(value: Any, field: str) -> Vector:
    """The vector scaled to length 1, which keeps its direction within the range of half precision."""
    try:
        numbers = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InvalidInputError(f"{field} must be a flat list of numbers.") from error
    if numbers.ndim != 1 or numbers.dtype.kind not in "fiu":
        raise InvalidInputError(f"{field} must be a flat list of numbers.")
    if not 1 <= len(numbers) <= MAX_DIMENSIONS:
        raise InvalidInputError(f"{field} has {len(numbers):,} dimensions; the limits are 1 and {MAX_DIMENSIONS:,}.")
    numbers = numbers.astype(np.float64)
    largest = np.abs(numbers).max()
    if not largest < np.inf:
        raise InvalidInputError(f"{field} holds NaN or infinity.")
    if largest == 0:
        raise InvalidInputError(f"{field} is a zero vector, which has no direction to compare.")
    numbers /= largest
    return np.asarray(numbers / np.sqrt(numbers @ numbers), dtype=np.float32)


def _checked(embedder: Embedder, value: Any, dimensions: int) -> Vector:
    try:
        vector = unit_vector(value, f'The vector from embedder "{embedder.name}"')
    except InvalidInputError as error:
        raise ModelError(str(error)) from None
    if len(vector) != dimensions:
        raise ModelError(f'Embedder "{embedder.name}" gave a vector of {len(vector)} dimensions, not {dimensions}.')
    return vector


def embed_texts(embedder: Embedder, texts: list[str], dimensions: int) -> list[Vector | None]:
    """A vector for each text, or None for a blank one. A repeated text is embedded once."""
    distinct = [text for text in dict.fromkeys(texts) if not is_blank(text)]
    if not distinct:
        return [None] * len(texts)
    check_cancelled()
    with model_errors(f'Embedder "{embedder.name}" failed'):
        made = list(embedder.embed_documents(list(distinct)))
    if len(made) != len(distinct):
        raise ModelError(f'Embedder "{embedder.name}" gave {len(made)} vectors for {len(distinct)} texts.')
    by_text = {text: _checked(embedder, value, dimensions) for text, value in zip(distinct, made, strict=True)}
    return [by_text.get(text) for text in texts]


def embed_query(embedder: Embedder, text: str, dimensions: int) -> Vector:
    check_cancelled()
    with model_errors(f'Embedder "{embedder.name}" failed'):
        made = embedder.embed_query(text)
    return _checked(embedder, made, dimensions)
