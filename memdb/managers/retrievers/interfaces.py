"""MetaGPT's retriever interfaces, without LlamaIndex."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from memdb.concurrency.bridge import run_sync
from memdb.errors import InvalidInputError
from memdb.managers.retrievers.nodes import NodeWithScore, QueryBundle, query_text


class RAGRetriever(ABC):
    """Finds nodes for a query. A subclass defines `_aretrieve`, and may define `_retrieve` too."""

    def retrieve(self, query: Any) -> list[NodeWithScore]:
        """The nodes for a string or a QueryBundle, best first."""
        return self._retrieve(_as_bundle(query))

    async def aretrieve(self, query: Any) -> list[NodeWithScore]:
        """`retrieve`, for `await`."""
        return await self._aretrieve(_as_bundle(query))

    def _retrieve(self, query: QueryBundle) -> list[NodeWithScore]:
        return run_sync(lambda: self._aretrieve(query))

    @abstractmethod
    async def _aretrieve(self, query: QueryBundle) -> list[NodeWithScore]: ...

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        method = _CAPABILITIES.get(cls)
        return True if method and callable(getattr(other, method, None)) else NotImplemented


class ModifiableRAGRetriever(RAGRetriever):
    """Any object with `add_nodes` is an instance."""

    @abstractmethod
    def add_nodes(self, nodes: Iterable[Any], **kwargs: Any) -> None:
        """Store the nodes."""


class PersistableRAGRetriever(RAGRetriever):
    """Any object with `persist` is an instance."""

    @abstractmethod
    def persist(self, persist_dir: Any, **kwargs: Any) -> None:
        """Save the added nodes, so that they outlive the process."""


class QueryableRAGRetriever(RAGRetriever):
    """Any object with `query_total_count` is an instance."""

    @abstractmethod
    def query_total_count(self) -> int:
        """How many nodes there are."""


class DeletableRAGRetriever(RAGRetriever):
    """Any object with `clear` is an instance."""

    @abstractmethod
    def clear(self, **kwargs: Any) -> int:
        """Remove every node, and return how many there were."""


_CAPABILITIES: dict[type, str] = {
    ModifiableRAGRetriever: "add_nodes",
    PersistableRAGRetriever: "persist",
    QueryableRAGRetriever: "query_total_count",
    DeletableRAGRetriever: "clear",
}


class SimpleHybridRetriever(RAGRetriever):
    """The results of several retrievers, one after another, with each node only where it first occurs."""

    def __init__(self, *retrievers: Any) -> None:
        for retriever in retrievers:
            if not hasattr(retriever, "aretrieve"):
                raise InvalidInputError(
                    f"Pass each retriever as an argument of its own; this {type(retriever).__name__} has no aretrieve."
                )
        self.retrievers = retrievers

    async def _aretrieve(self, query: QueryBundle) -> list[NodeWithScore]:
        found: dict[str, NodeWithScore] = {}
        for retriever in self.retrievers:
            # LlamaIndex's retrievers refuse memdb's QueryBundle, and change their own, so each gets a copy.
            own_query = query.query_str if type(query) is QueryBundle else copy.deepcopy(query)
            for hit in await retriever.aretrieve(own_query):
                found.setdefault(hit.node.node_id, hit)
        return list(found.values())

    def add_nodes(self, nodes: Iterable[Any], **kwargs: Any) -> None:
        """Add the nodes to each retriever that takes nodes."""
        takers = [retriever for retriever in self.retrievers if isinstance(retriever, ModifiableRAGRetriever)]
        if not takers:
            raise InvalidInputError("None of these retrievers has add_nodes, so the nodes would be stored nowhere.")
        nodes = list(nodes)
        for retriever in takers:
            retriever.add_nodes(nodes, **kwargs)

    def persist(self, persist_dir: Any, **kwargs: Any) -> None:
        """Persist each retriever that can."""
        for retriever in self.retrievers:
            if isinstance(retriever, PersistableRAGRetriever):
                retriever.persist(persist_dir, **kwargs)


def _as_bundle(query: Any) -> QueryBundle:
    text = query_text(query)
    return QueryBundle(text) if isinstance(query, str) else query
