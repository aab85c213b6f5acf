"""One `search`: settle what the mode means for this collection, embed the query, run it, rerank."""

import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, get_args

from memdb.arguments import Mode, Where
from memdb.engine import values
from memdb.engine.catalog import Catalog
from memdb.engine.filters import Filter, compile_filter
from memdb.engine.reference import Reference, StaleCatalog
from memdb.engine.search.exact import search_exact
from memdb.engine.search.ranked import Query, latin_share, search_ranked
from memdb.engine.vectors import copies
from memdb.engine.vectors.embedding import Vector, embed_query, unit_vector
from memdb.errors import EmbedderMismatchError, InvalidInputError
from memdb.inference.embedders import DEFAULT_MODEL
from memdb.inference.rerankers import Reranker, as_reranker
from memdb.records import Hit, R
from memdb.retrying import after, retry
from memdb.settings import MAX_K

RerankerArgument = str | os.PathLike[str] | Reranker | None

_MODES = get_args(Mode)
# A reranker reads three candidates for each hit that is wanted, and at least this many.
_RERANKED = 20
_ATTEMPTS = 10


@dataclass(frozen=True)
class _Request:
    text: str
    k: int
    mode: Mode
    where: Filter | None
    min_similarity: float | None
    vector: Vector | None
    half_life: float | None


def search(
    ref: Reference[R],
    query: str,
    k: int,
    mode: Mode,
    where: Where | None,
    min_similarity: float | None,
    vector: Any,
    rerank: RerankerArgument,
    half_life: timedelta | None = None,
) -> list[Hit[R]]:
    if not isinstance(mode, str) or mode not in _MODES:
        raise InvalidInputError(f"Unknown mode {mode!r}. The modes are: {', '.join(_MODES)}.")
    if mode in {"keyword", "exact"} and min_similarity is not None:
        raise InvalidInputError(
            f"min_similarity cuts by vector, and mode {mode!r} compares none. Use hybrid or vector."
        )
    if half_life is not None:
        if not isinstance(half_life, timedelta) or half_life <= timedelta(0):
            raise InvalidInputError(f"half_life must be a timedelta above 0, not {half_life!r:.60}.")
        if mode == "exact":
            raise InvalidInputError('half_life changes scores, and mode "exact" has none. It gives the newest first.')
    k = values.clean_integer(k, "k", 1, MAX_K)
    reranker = None if rerank is None else as_reranker(rerank)
    request = _Request(
        text=values.clean_text(query, "query"),
        k=k if reranker is None else min(MAX_K, max(_RERANKED, 3 * k)),
        mode=mode,
        where=compile_filter(ref.kind, where),
        min_similarity=None if min_similarity is None else values.clean_float(min_similarity, "min_similarity"),
        vector=None if vector is None else unit_vector(vector, "vector"),
        half_life=None if half_life is None else half_life.total_seconds(),
    )
    if mode == "exact":
        hits = ref.provider.read(
            lambda c: search_exact(c, ref.kind, ref.address, request.text, request.k, request.where)
        )
    else:
        hits = _search_current(ref, request)
    if reranker is None or not hits:
        return hits
    scores = reranker.rerank(request.text, [ref.kind.text_of(hit.item) for hit in hits])
    rescored = [hit.model_copy(update={"score": score}) for hit, score in zip(hits, scores, strict=True)]
    return sorted(rescored, key=lambda hit: -hit.score)[:k]


def _search_current(ref: Reference[R], request: _Request) -> list[Hit[R]]:
    """Search with the remembered catalog. No hits, or a refusal, may only mean that it was stale."""

    def attempt(number: int) -> list[Hit[R]]:
        if (used := ref.remembered() or ref.refresh()) is None:
            return []
        refusal = None
        try:
            query = _query(ref, used, request)
        except (EmbedderMismatchError, InvalidInputError) as error:
            query, refusal = None, error
        if query and (hits := _run(ref, used, query)):
            return hits
        current = ref.refresh()
        if current is not None and (current.identity, current.language) == (used.identity, used.language):
            if refusal is not None:
                raise refusal
        elif current is not None and (current.entries or number < _ATTEMPTS):
            raise StaleCatalog(f"{ref.label} kept being replaced during this search. Run it again.")
        return []

    return retry(attempt, after(StaleCatalog, attempts=_ATTEMPTS))


def _run(ref: Reference[R], catalog: Catalog, query: Query) -> list[Hit[R]]:
    shortlist = None
    if query.vector is not None and query.where is None:
        shortlist = copies.shortlist(ref, catalog, query.vector, query.candidates)
    return ref.provider.read(lambda c: search_ranked(c, ref.kind, catalog.identity, query, shortlist))


def _query(ref: Reference[R], catalog: Catalog, request: _Request) -> Query | None:
    """What to ask of the server, or None if nothing can match."""
    ref.check_language(catalog)
    choice, text, vector = ref.choice, request.text, request.vector
    source = catalog.source
    wants_vector = request.mode == "vector" or vector is not None or request.min_similarity is not None
    has_embedder, hybrid = source is not None and choice.can_embed(source), request.mode == "hybrid"
    rescoring = ref.kind.hooks.rescoring(ref.provider.read, catalog.id, text) if hybrid else None
    if request.mode == "keyword" or not (wants_vector or has_embedder):
        return Query(
            text, None, request.k, request.where, hybrid=hybrid, half_life=request.half_life, rescoring=rescoring
        )
    if source is None:
        raise choice.no_vectors(ref.label)
    whole = None
    if vector is None:
        embedder = choice.embedder_for(source, ref.label)
        if values.is_blank(text):
            return None
        vector = embed_query(embedder, text, source.dimensions)
        if rescoring and rescoring.text != text:
            whole, vector = vector, embed_query(embedder, rescoring.text, source.dimensions)
    else:
        choice.check(source, ref.label)
        if len(vector) != source.dimensions:
            raise EmbedderMismatchError(
                f"vector has {len(vector)} dimensions, but those of {ref.label} have {source.dimensions}."
            )
    weight = 0.5 * latin_share(text) if source.embedder == DEFAULT_MODEL else 0.5
    keywords = text if hybrid else None
    return Query(
        keywords,
        vector,
        request.k,
        request.where,
        request.min_similarity,
        weight,
        hybrid,
        request.half_life,
        rescoring,
        whole,
    )
