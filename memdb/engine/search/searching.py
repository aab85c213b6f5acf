"""One `search`: check its arguments, read the query, run its statement, rerank."""

import json
import os
from datetime import timedelta
from typing import Any, get_args

from memdb.arguments import Mode, Where
from memdb.engine import values
from memdb.engine.catalog import Catalog
from memdb.engine.filters import compile_filter
from memdb.engine.reference import Reference, StaleCatalog
from memdb.engine.search.candidates import Candidate
from memdb.engine.search.exact import search_exact
from memdb.engine.search.excerpts import best_piece
from memdb.engine.search.query import QueryVectors, Request, read_query
from memdb.engine.search.running import Search, run
from memdb.engine.vectors.embedding import unit_vector
from memdb.errors import EmbedderMismatchError, InvalidInputError
from memdb.inference.rerankers import Reranker, as_reranker
from memdb.records import Hit, R
from memdb.retrying import after, retry
from memdb.settings import MAX_K

RerankerArgument = str | os.PathLike[str] | Reranker | None

_MODES = get_args(Mode)
# A reranker reads three candidates for each hit that is wanted, and at least this many.
_RERANKED = 20
_ATTEMPTS = 10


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
    request = Request(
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
    rescored = [
        hit.model_copy(update={"score": score, "signals": {"reranker": score}})
        for hit, score in zip(hits, scores, strict=True)
    ]
    return sorted(rescored, key=lambda hit: -hit.score)[:k]


def _search_current(ref: Reference[R], request: Request) -> list[Hit[R]]:
    """Search with the remembered catalog, and with a fresh one if that turns out to be stale."""
    vectors = QueryVectors()

    def attempt(number: int) -> list[Hit[R]]:
        known = ref.remembered() if number == 1 else None
        if (catalog := known or ref.refresh()) is None:
            return []
        try:
            query = read_query(ref, catalog, request, _look_up(ref, catalog, request), vectors)
        except (EmbedderMismatchError, InvalidInputError):
            if known is None:
                raise
        else:
            if query is None:
                return []
            if (result := run([Search(ref, catalog, query)])[0]) is not None:
                return [_hit(candidate, request.text, result.terms) for candidate in result.candidates]
        if number == _ATTEMPTS and not catalog.entries:
            return []
        raise StaleCatalog(f"{ref.label} kept being replaced during this search. Run it again.")

    return retry(attempt, after(StaleCatalog, attempts=_ATTEMPTS))


def _look_up(ref: Reference[Any], catalog: Catalog, request: Request) -> Any:
    if request.mode != "hybrid" or ref.kind.ranking is None:
        return None
    value, parameters = ref.kind.ranking.look_up(request.text)
    sql = f"select ({value})::text from (select :collection::bigint id) c"
    return json.loads(ref.provider.read(lambda c: c.rows(sql, collection=catalog.id, **parameters))[0][0])


def _hit(candidate: Candidate[R], query: str, terms: dict[str, float]) -> Hit[R]:
    start, stop = best_piece(candidate.text, candidate.piece, query, terms)
    return Hit(
        item=candidate.record,
        score=candidate.score,
        keyword_score=candidate.keyword,
        vector_score=candidate.similarity,
        signals=candidate.signals,
        excerpt=candidate.text[start:stop],
    )
