"""Reading a query: what its mode means for a collection, what the kind makes of it, and its vectors."""

import textwrap
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from memdb.arguments import Mode
from memdb.engine import values
from memdb.engine.catalog import Catalog
from memdb.engine.filters import Filter
from memdb.engine.reference import Reference
from memdb.engine.search import signals
from memdb.engine.search.signals import Ranking, Reading
from memdb.engine.vectors.embedding import Vector, embed_query
from memdb.errors import EmbedderMismatchError
from memdb.inference.embedders import DEFAULT_MODEL, Embedder, token_window

# As much of a query as memdb.analyze reads. Of a longer one, it is given the start and the end.
_MOST_CHARACTERS = 32_000
# A query is embedded in at most this many parts.
_MOST_WINDOWS = 8


@dataclass(frozen=True)
class Request:
    """The checked arguments of a search."""

    text: str
    k: int
    mode: Mode = "hybrid"
    where: Filter | None = None
    min_similarity: float | None = None
    vector: Vector | None = None
    # In seconds.
    half_life: float | None = None
    # Entries that are no candidates.
    excluded: tuple[int, ...] = ()


@dataclass(frozen=True)
class Query:
    """A request as it stands for one collection."""

    request: Request
    ranking: Ranking
    reading: Reading
    # That of the reading's text, and that of the request's.
    vector: Vector | None = None
    asked_vector: Vector | None = None
    # How much of the query the embedder can be expected to understand, from 0 to 1.
    trust: float = 0.0


@dataclass
class QueryVectors:
    """Embeds each text once for each embedder, however many collections are searched for it."""

    made: dict[tuple[str, int, str], Vector] = field(default_factory=dict)

    def of(self, embedder: Embedder, dimensions: int, text: str) -> Vector:
        if (key := (embedder.name, dimensions, text)) not in self.made:
            vectors = [embed_query(embedder, part, dimensions) for part in _windows(embedder, text)]
            self.made[key] = vectors[0] if len(vectors) == 1 else np.mean(vectors, axis=0)
        return self.made[key]


def read_query(
    ref: Reference[Any], catalog: Catalog, request: Request, looked_up: Any, vectors: QueryVectors
) -> Query | None:
    """None if nothing can match. `looked_up` is what the kind's `OwnRanking.look_up` has read."""
    ref.check_language(catalog)
    choice, source, hybrid = ref.choice, catalog.source, request.mode == "hybrid"
    own = ref.kind.ranking if hybrid else None
    reading = own.read(request.text, ref.timezone, looked_up) if own else Reading(request.text, {})
    wants_vector = request.mode == "vector" or request.vector is not None or request.min_similarity is not None
    if request.mode == "keyword" or not (wants_vector or (source is not None and choice.can_embed(source))):
        return Query(request, _ranking(signals.KEYWORD, ref, catalog, request), reading)
    if source is None:
        raise choice.no_vectors(ref.label)
    if (vector := request.vector) is None:
        embedder = choice.embedder_for(source, ref.label)
        if values.is_blank(request.text):
            return None
        vector, asked = (vectors.of(embedder, source.dimensions, text) for text in (reading.text, request.text))
    else:
        choice.check(source, ref.label)
        if len(asked := vector) != source.dimensions:
            raise EmbedderMismatchError(
                f"vector has {len(vector)} dimensions, but those of {ref.label} have {source.dimensions}."
            )
    ranking = _ranking(signals.HYBRID if hybrid else signals.VECTOR, ref, catalog, request)
    trust = _latin_share(request.text) if source.embedder == DEFAULT_MODEL else 1.0
    return Query(request, ranking, reading, vector, asked, trust)


def both_ends(text: str) -> str:
    half = _MOST_CHARACTERS // 2 - 1
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]} {text[-half:]}"


def _ranking(ranking: Ranking, ref: Reference[Any], catalog: Catalog, request: Request) -> Ranking:
    if request.mode == "hybrid" and ref.kind.ranking:
        ranking = ref.kind.ranking.extend(ranking)
    if request.mode == "hybrid" and catalog.has_feedback:
        ranking = signals.with_feedback(ranking)
    return ranking if request.half_life is None else ranking.then(signals.AGE)


def _windows(embedder: Embedder, text: str) -> list[str]:
    """The text in parts that the embedder reads to their end."""
    window = token_window(embedder)
    if window is None or len(text) <= window[0] or (tokens := window[1](text := both_ends(text))) <= window[0]:
        return [text]
    parts = textwrap.wrap(text, 1 + len(text) // (2 + tokens // window[0]))
    half = _MOST_WINDOWS // 2
    return parts if len(parts) <= _MOST_WINDOWS else [*parts[:half], *parts[-half:]]


def _latin_share(text: str) -> float:
    """How much of a text an English model can be expected to understand."""
    if text.isascii():
        return 1.0
    letters = [character for character in both_ends(text) if character.isalpha()]
    return sum("LATIN" in unicodedata.name(letter, "") for letter in letters) / len(letters) if letters else 1.0
