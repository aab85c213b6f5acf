"""Searching several collections at once, with the query embedded once for each embedder."""

import contextvars
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from memdb.arguments import Mode
from memdb.collection import Collection
from memdb.engine.catalog import Catalog, VectorSource
from memdb.engine.search.ranked import latin_share
from memdb.engine.vectors.embedding import Vector, embed_query
from memdb.errors import EmbedderMismatchError
from memdb.inference.embedders import DEFAULT_MODEL, Embedder, token_window
from memdb.recall import relevance
from memdb.records import Hit

_MOST_THREADS = 4

Sized = tuple[Collection[Any], Catalog]
Ranked = list[tuple[float, Hit[Any]]]


def gather(sized: Sequence[Sized], query: str, k: int, min_similarity: float | None) -> list[Ranked]:
    """The related hits of each collection. With no `min_similarity`, each collection has a floor of its own."""
    searches: dict[int, Callable[[], Ranked]] = {}
    sharing: dict[tuple[str, int], list[tuple[int, Embedder]]] = {}
    for place, (collection, catalog) in enumerate(sized):
        collection._ref.remember(catalog)
        if catalog.source and (embedder := _embedder(collection, catalog.source)):
            sharing.setdefault((embedder.name, catalog.source.dimensions), []).append((place, embedder))
        else:
            searches[place] = partial(_by_words, collection, query, k, "keyword" if catalog.source else "hybrid", None)
    for (_, dimensions), users in sharing.items():
        embedder = users[0][1]
        # A collection that has an embedder to itself embeds the query as its own search does, which may reword it.
        vector = embed_query(embedder, query, dimensions) if len(users) > 1 else None
        rare = relevance.rare_words(query, window[1] if (window := token_window(embedder)) else None)
        # The default model's cosines say nothing of a query in another script. Hybrid search still applies feedback.
        unreadable = embedder.name == DEFAULT_MODEL and latin_share(query) < 0.5
        for place, _ in users:
            if unreadable:
                searches[place] = partial(_by_words, sized[place][0], query, k, "hybrid", vector)
            else:
                searches[place] = partial(_by_meaning, sized[place], query, k, vector, min_similarity, rare)

    ordered = [searches[place] for place in range(len(sized))]
    # A transaction has one connection, and an async session's may be used only from this thread.
    if len(ordered) < 2 or any(collection._provider.joined for collection, _ in sized):
        return [search() for search in ordered]
    with ThreadPoolExecutor(_MOST_THREADS, "memdb-recall") as threads:
        others = [threads.submit(contextvars.copy_context().run, search) for search in ordered[1:]]
        return [ordered[0](), *(future.result() for future in others)]


def _embedder(collection: Collection[Any], source: VectorSource) -> Embedder | None:
    """None if the collection's embedder is not at hand."""
    try:
        return collection._ref.choice.embedder_for(source, collection._ref.label)
    except EmbedderMismatchError:
        return None


def _by_words(collection: Collection[Any], query: str, k: int, mode: Mode, vector: Vector | None) -> Ranked:
    hits = collection.search(query, k, mode=mode, vector=vector)
    return relevance.by_words(collection.kind, hits, query, mode)


def _by_meaning(sized: Sized, query: str, k: int, vector: Vector | None, floor: float | None, rare: set[str]) -> Ranked:
    collection, catalog = sized
    hits = collection.search(query, k, vector=vector)
    floors = (
        relevance.default_floors(collection.kind, catalog.entries, query, hits)
        if floor is None
        else [floor] * len(hits)
    )
    return relevance.by_meaning(collection.kind, hits, floors, rare)
