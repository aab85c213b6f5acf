"""Making vectors and checking them, whoever made them."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from memdb.concurrency.cancellation import check_cancelled
from memdb.engine.catalog import VectorSource
from memdb.engine.kind import text_hash
from memdb.engine.values import is_blank
from memdb.engine.vectors.pieces import Span, piece_spans
from memdb.errors import InvalidInputError, ModelError
from memdb.inference.embedders import Embedder, token_window
from memdb.inference.failures import model_errors
from memdb.settings import MAX_DIMENSIONS

Vector = npt.NDArray[np.float32]
# How many texts an embedder is given at once.
EMBEDDING_BATCH = 128


# The span that stands for a whole text, as memdb.embeddings has it.
WHOLE: Span = (-1, -1)


class TextVector(NamedTuple):
    """The vector of a whole text, or of one of its pieces."""

    text_hash: bytes
    span: Span
    # How many pieces the text has.
    pieces: int
    vector: Vector


class MadeVectors(list[list[float] | None]):
    """What `embed` returns. It knows its embedder, so that `add` can refuse it after a `reembed`."""

    def __init__(self, source: VectorSource, embedder: Embedder, texts: list[str]) -> None:
        hashes = [text_hash(text) for text in texts]
        made = list(embed_with_pieces(embedder, dict(zip(hashes, texts, strict=True)), source.dimensions))
        wholes = {each.text_hash: each.vector for each in made if each.span == WHOLE}
        super().__init__(wholes[hash_].tolist() if hash_ in wholes else None for hash_ in hashes)
        self.source = source
        # The list has the vectors of the whole texts, and these are stored with them.
        self.pieces = [each for each in made if each.span != WHOLE]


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


def embed_texts(embedder: Embedder, texts: list[str], dimensions: int) -> list[Vector]:
    """A vector for each text. None may be blank. A repeated text is embedded once."""
    if not (distinct := list(dict.fromkeys(texts))):
        return []
    check_cancelled()
    with model_errors(f'Embedder "{embedder.name}" failed'):
        made = list(embedder.embed_documents(list(distinct)))
    if len(made) != len(distinct):
        raise ModelError(f'Embedder "{embedder.name}" gave {len(made)} vectors for {len(distinct)} texts.')
    by_text = {text: _checked(embedder, value, dimensions) for text, value in zip(distinct, made, strict=True)}
    return [by_text[text] for text in texts]


def embed_with_pieces(
    embedder: Embedder, texts: Mapping[bytes, str], dimensions: int, *, wholes: bool = True
) -> Iterator[TextVector]:
    """For each text that is not blank, by its hash: its vector if `wholes`, and its pieces' if it has several."""

    def wanted() -> Iterator[tuple[bytes, Span, int]]:
        for hash_, text in texts.items():
            if not is_blank(text):
                spans = pieces_to_embed(embedder, text)
                yield from ((hash_, span, len(spans) or 1) for span in ([WHOLE, *spans] if wholes else spans))

    left = wanted()
    while batch := list(itertools.islice(left, EMBEDDING_BATCH)):
        parts = [texts[hash_] if span == WHOLE else texts[hash_][slice(*span)] for hash_, span, _ in batch]
        for each, vector in zip(batch, embed_texts(embedder, parts, dimensions), strict=True):
            yield TextVector(*each, vector)


def pieces_to_embed(embedder: Embedder, text: str) -> list[Span]:
    """A text's pieces, or none if it is one piece, which the vector of the whole stands for."""
    spans = piece_spans(text, token_window(embedder))
    return spans if len(spans) > 1 else []


def embed_query(embedder: Embedder, text: str, dimensions: int) -> Vector:
    check_cancelled()
    with model_errors(f'Embedder "{embedder.name}" failed'):
        made = embedder.embed_query(text)
    return _checked(embedder, made, dimensions)
