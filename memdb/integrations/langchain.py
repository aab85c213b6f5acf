"""A collection of texts as a LangChain vector store."""

import os
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Self, TypeVar
from uuid import uuid4

import numpy as np

try:
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import VectorStore
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{__name__} needs the package langchain-core ({error}). Run: pip install langchain-core"
    ) from error

from memdb import Database, Handle, Hit, InvalidInputError, Mode, Text, Texts, Where, connect
from memdb.concurrency.shares import owner_of
from memdb.concurrency.threads import in_thread
from memdb.integrations.langchain_embedder import LangChainEmbedder
from memdb.settings import MAX_NESTING

__all__ = ["MemdbVectorStore"]

T = TypeVar("T")


def _twin(method: Callable[..., T]) -> Callable[..., Coroutine[Any, Any, T]]:
    async def run(self: "MemdbVectorStore", /, *args: Any, **kwargs: Any) -> T:
        bound: Callable[..., T] = getattr(self, method.__name__)  # by name, so that a subclass's override is called
        owner = owner_of(self._db._scope if self._db else ())
        return await in_thread(lambda: bound(*args, **kwargs), method, *owner, self.collection_name)

    return run


class MemdbVectorStore(VectorStore):
    """The collection `db.texts(collection_name)`. Without `embedding`, memdb's own embedder makes the vectors.

    Each search takes `filter`, a Mongo-style filter on metadata, and the `mode`, `min_similarity` and `rerank` of
    `Collection.search`.
    """

    def __init__(
        self,
        embedding: Embeddings | None = None,
        *,
        collection_name: str = "default",
        db: Handle | None = None,
        mode: Mode = "hybrid",
        embedder_name: str | None = None,
    ) -> None:
        if embedding is not None and not (hasattr(embedding, "embed_documents") and hasattr(embedding, "embed_query")):
            raise InvalidInputError(
                f"embedding must be a LangChain Embeddings or None, not {type(embedding).__name__}."
            )
        if not isinstance(db, Handle | None):
            raise InvalidInputError(f"db must be what memdb.connect() or its scope() returns, not {type(db).__name__}.")
        self._embedder = None if embedding is None else LangChainEmbedder(embedding, embedder_name)
        self._db = db
        self.collection_name = collection_name
        self.mode = mode

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings | None = None,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        """A store, made with the other arguments, to which the texts have been added."""
        store = cls(embedding, **kwargs)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    @property
    def embeddings(self) -> Embeddings | None:
        return None if self._embedder is None else self._embedder.embedding

    @property
    def collection(self) -> Texts:
        """The collection behind the store, opened with its embedder."""
        return self._database().texts(self.collection_name, embedder=self._embedder or ...)

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        """Store the texts, all or none, and return their ids. A text replaces the one with its id."""
        texts = _listed(texts, "texts")
        for name, given in (("ids", ids), ("metadatas", metadatas)):
            if given and len(_listed(given, name)) != len(texts):
                raise InvalidInputError(f"There are {len(texts)} texts but {len(given)} {name}. Give one for each.")
        keys = [str(uuid4() if key is None else key) for key in ids or [None] * len(texts)]
        self.collection.add(
            Text(key=key, text=text, metadata=metadata or {})
            for key, text, metadata in zip(keys, texts, metadatas or [{}] * len(texts), strict=True)
        )
        return keys

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        """The documents that exist, in the order of `ids`."""
        keys = [str(key) for key in _listed(ids, "ids")]
        found = {text.key: text for text in self._rows().scan({"key": {"$in": keys}})}
        return [_document(found[key]) for key in dict.fromkeys(keys) if key in found]

    def delete(self, ids: list[str] | None = None, *, filter: Where | None = None) -> bool:  # type: ignore[override]
        """Remove the documents that have one of the ids and pass the filter. Giving neither is an error."""
        if ids is None and not filter:
            raise InvalidInputError("Give ids or a filter. To remove everything, use the store's collection.clear().")
        self._rows().delete(None if ids is None else map(str, _listed(ids, "ids")), where=_on_metadata(filter))
        return True

    def similarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        return [_document(hit.item) for hit in self._search(query, k, **kwargs)]

    def similarity_search_with_score(self, query: str, k: int = 4, **kwargs: Any) -> list[tuple[Document, float]]:
        """Documents with the mode's own score, of which a higher one is better."""
        return [(_document(hit.item), hit.score) for hit in self._search(query, k, **kwargs)]

    def similarity_search_by_vector(self, embedding: list[float], k: int = 4, **kwargs: Any) -> list[Document]:
        return self.similarity_search("", k, **kwargs | {"mode": "vector", "vector": embedding})

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        """Near documents that differ from each other. The `fetch_k` candidates are embedded again."""
        kwargs["mode"] = "vector"
        hits = self._search(query, max(k, fetch_k), **kwargs)
        if not hits or k < 1:
            return []
        vectors = self.collection.embed([hit.item for hit in hits])
        return [_document(hits[position].item) for position in _most_diverse(hits, vectors, k, lambda_mult)]

    def max_marginal_relevance_search_by_vector(
        self, embedding: list[float], k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        return self.max_marginal_relevance_search("", k, fetch_k, lambda_mult, **kwargs | {"vector": embedding})

    def _similarity_search_with_relevance_scores(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        scored = [(_document(hit.item), _relevance(hit)) for hit in self._search(query, k, **kwargs)]
        return sorted(scored, key=lambda pair: -pair[1])

    # LangChain's own would run in the loop's default executor, and go on writing after they were cancelled.
    aadd_texts = _twin(add_texts)
    aget_by_ids = _twin(get_by_ids)
    adelete = _twin(delete)
    asimilarity_search = _twin(similarity_search)
    asimilarity_search_with_score = _twin(similarity_search_with_score)
    asimilarity_search_by_vector = _twin(similarity_search_by_vector)
    amax_marginal_relevance_search = _twin(max_marginal_relevance_search)
    amax_marginal_relevance_search_by_vector = _twin(max_marginal_relevance_search_by_vector)
    _asimilarity_search_with_relevance_scores = _twin(_similarity_search_with_relevance_scores)

    @classmethod
    async def afrom_texts(cls, *args: Any, **kwargs: Any) -> Self:
        return await in_thread(lambda: cls.from_texts(*args, **kwargs), cls)

    def _database(self) -> Handle:
        if self._db is None:
            self._db = _default_database(os.environ.get("MEMDB_URL"))
        return self._db

    def _rows(self) -> Texts:
        """The collection, for work that needs no vector and so should cost no call of the model."""
        return self._database().texts(self.collection_name)

    def _search(
        self, query: str, k: int, *, filter: Where | None = None, mode: Mode | None = None, **options: Any
    ) -> list[Hit[Text]]:
        # Ignoring a misspelt `filter` would return documents that the caller meant to hide.
        if unknown := options.keys() - {"min_similarity", "rerank", "vector"}:
            raise InvalidInputError(
                f"Unknown search argument {min(unknown)!r}. The arguments are: k, filter, mode, min_similarity, rerank."
            )
        mode = mode or self.mode
        texts = self._rows() if mode in {"keyword", "exact"} else self.collection
        return texts.search(query, k, mode=mode, where=_on_metadata(filter), **options)


@cache
def _default_database(url: str | None) -> Database:
    """One for each value of MEMDB_URL, so that stores which were given no database share a pool."""
    return connect(url)


def _listed(items: Iterable[Any], name: str) -> list[Any]:
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise InvalidInputError(f"{name} must be a list, not {type(items).__name__}.")
    return list(items)


def _document(text: Text) -> Document:
    return Document(id=text.key, page_content=text.text, metadata=text.metadata)


def _relevance(hit: Hit[Text]) -> float:
    """A score from 0 to 1 for `score_threshold`. Not the hybrid score, which is high for any search's best hit."""
    if hit.vector_score is not None:
        return min(1.0, max(0.0, hit.vector_score))
    return 1.0 if hit.keyword_score is None else hit.keyword_score / (1 + hit.keyword_score)


def _most_diverse(hits: list[Hit[Text]], vectors: Any, k: int, lambda_mult: float) -> list[int]:
    """The positions that maximal marginal relevance picks. LangChain's own function needs the query's vector."""
    to_query = np.array([hit.vector_score for hit in hits])
    to_each_other = np.array(vectors) @ np.array(vectors).T
    chosen = [int(to_query.argmax())]
    while len(chosen) < min(k, len(hits)):
        merit = lambda_mult * to_query - (1 - lambda_mult) * to_each_other[chosen].max(axis=0)
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
    return chosen


def _on_metadata(filter: Any, depth: int = 0) -> Any:
    """LangChain's filters name metadata keys bare. What is malformed passes through, for the collection to refuse."""
    if depth > 2 * MAX_NESTING:
        return filter
    if isinstance(filter, list | tuple):
        return [_on_metadata(part, depth + 1) for part in filter]
    if not isinstance(filter, Mapping):
        return filter
    return dict(
        (name, _on_metadata(value, depth + 1)) if str(name).startswith("$") else (f"metadata.{name}", value)
        for name, value in filter.items()
    )
