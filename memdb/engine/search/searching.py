"""One `search`: settle what the mode means for this collection, embed the query, run it, rerank."""

import os
from dataclasses import dataclass
from typing import Any, Literal, get_args

from memdb.engine import values
from memdb.engine.catalog import Catalog
from memdb.engine.filters import Filter, Where, compile_filter
from memdb.engine.reference import Scope
from memdb.engine.search.exact import search_exact
from memdb.engine.search.ranked import Query, latin_share, search_ranked
from memdb.engine.vectors.embedding import Vector, embed_query, unit_vector
from memdb.errors import ConflictError, EmbedderMismatchError, InvalidInputError
from memdb.inference.embedders import DEFAULT_MODEL
from memdb.inference.rerankers import Reranker, as_reranker
from memdb.records import Hit, R
from memdb.settings import MAX_K

Mode = Literal["hybrid", "keyword", "vector", "exact"]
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


def search(
    scope: Scope[R],
    query: str,
    k: int,
    mode: Mode,
    where: Where | None,
    min_similarity: float | None,
    vector: Any,
    rerank: RerankerArgument,
) -> list[Hit[R]]:
    if not isinstance(mode, str) or mode not in _MODES:
        raise InvalidInputError(f"Unknown mode {mode!r}. The modes are: {', '.join(_MODES)}.")
    if mode in {"keyword", "exact"} and min_similarity is not None:
        raise InvalidInputError(
            f"min_similarity cuts by vector, and mode {mode!r} compares none. Use hybrid or vector."
        )
    k = values.clean_integer(k, "k", 1, MAX_K)
    reranker = None if rerank is None else as_reranker(rerank)
    request = _Request(
        text=values.clean_text(query, "query"),
        k=k if reranker is None else min(MAX_K, max(_RERANKED, 3 * k)),
        mode=mode,
        where=compile_filter(scope.kind, where),
        min_similarity=None if min_similarity is None else values.clean_float(min_similarity, "min_similarity"),
        vector=None if vector is None else unit_vector(vector, "vector"),
    )
    if mode == "exact":
        hits = scope.provider.read(
            lambda c: search_exact(c, scope.kind, scope.name, request.text, request.k, request.where)
        )
    else:
        hits = _search_current(scope, request)
    if reranker is None or not hits:
        return hits
    scores = reranker.rerank(request.text, [scope.kind.text_of(hit.item) for hit in hits])
    rescored = [hit.model_copy(update={"score": score}) for hit, score in zip(hits, scores, strict=True)]
    return sorted(rescored, key=lambda hit: -hit.score)[:k]


def _search_current(scope: Scope[R], request: _Request) -> list[Hit[R]]:
    """Search with the remembered catalog. No hits, or a refusal, may only mean that it was stale."""
    catalog = scope.remembered() or scope.refresh()
    for _ in range(_ATTEMPTS):
        if catalog is None:
            return []
        refusal = None
        try:
            query = _query(scope, catalog, request)
        except (EmbedderMismatchError, InvalidInputError) as error:
            refusal = error
        else:
            if query is not None and (hits := _run(scope, catalog, query)):
                return hits
        used, catalog = catalog, scope.refresh()
        if catalog is not None and catalog.identity == used.identity:
            if refusal is not None:
                raise refusal
            return []
    if catalog is None or catalog.entries == 0:
        return []
    raise ConflictError(f"{scope.label} kept being replaced during this search. Run it again.")


def _run(scope: Scope[R], catalog: Catalog, query: Query) -> list[Hit[R]]:
    return scope.provider.read(lambda c: search_ranked(c, scope.kind, catalog.identity, query))


def _query(scope: Scope[R], catalog: Catalog, request: _Request) -> Query | None:
    """What to ask of the server, or None if nothing can match."""
    scope.check_language(catalog)
    choice, text, vector = scope.choice, request.text, request.vector
    source = catalog.source
    wants_vector = request.mode == "vector" or vector is not None or request.min_similarity is not None
    has_embedder = source is not None and not choice.keyword_only and (source.embedder or choice.embedder)
    if request.mode == "keyword" or not (wants_vector or has_embedder):
        return Query(text, None, request.k, request.where)
    if source is None:
        raise choice.no_vectors(scope.label)
    if vector is None:
        embedder = choice.embedder_for(source, scope.label)
        if values.is_blank(text):
            return None
        vector = embed_query(embedder, text, source.dimensions)
    else:
        choice.check(source, scope.label)
        if len(vector) != source.dimensions:
            raise EmbedderMismatchError(
                f"vector has {len(vector)} dimensions, but those of {scope.label} have {source.dimensions}."
            )
    weight = 0.5 * latin_share(text) if source.embedder == DEFAULT_MODEL else 0.5
    keywords = text if request.mode == "hybrid" else None
    return Query(keywords, vector, request.k, request.where, request.min_similarity, weight)
