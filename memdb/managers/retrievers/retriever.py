"""A collection as a MetaGPT retriever."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from pydantic import BaseModel

from memdb.arguments import Mode, Where
from memdb.collection import Collection
from memdb.connections.twins import offload
from memdb.engine import values
from memdb.engine.vectors.queries import mean_query_vector
from memdb.errors import InvalidInputError
from memdb.handle import Handle
from memdb.kinds import parse_label
from memdb.managers.lazy_database import LazyDatabase
from memdb.managers.retrievers.interfaces import (
    DeletableRAGRetriever,
    ModifiableRAGRetriever,
    PersistableRAGRetriever,
    QueryableRAGRetriever,
)
from memdb.managers.retrievers.node_records import to_record
from memdb.managers.retrievers.nodes import NodeWithScore, QueryBundle, to_scored_node
from memdb.settings import MAX_K


class MemdbRetriever(ModifiableRAGRetriever, PersistableRAGRetriever, QueryableRAGRetriever, DeletableRAGRetriever):
    """Retrieves from a collection of any kind, or from the one in `db` that "KIND[/NAME]" names.

    It sees only the records that pass `where`: it retrieves, counts and clears no others.
    """

    def __init__(
        self,
        collection: Collection[Any] | str,
        *,
        mode: Mode = "hybrid",
        similarity_top_k: int = 5,
        where: Where | None = None,
        db: Handle | None = None,
    ) -> None:
        if isinstance(collection, str):
            parse_label(collection)
        elif not isinstance(collection, Collection):
            raise values.wrong_type("collection", 'a collection, such as db.texts(), or "KIND/NAME"', collection)
        elif db is not None:
            raise InvalidInputError(f'{collection!r} already has a database. Leave db out, or pass "KIND/NAME".')
        if mode not in get_args(Mode):
            raise InvalidInputError(f"Unknown mode {mode!r}. The modes are: {', '.join(get_args(Mode))}.")
        # An empty list or string would otherwise pass for "no filter", and let `clear` remove everything.
        if not isinstance(where, Mapping | None):
            raise values.wrong_type("where", "a dict", where)
        self._collection = collection
        self._db = LazyDatabase(db)
        self.mode = mode
        self.similarity_top_k = values.clean_integer(similarity_top_k, "similarity_top_k", 1, MAX_K)
        self.where = where

    @property
    def collection(self) -> Collection[Any]:
        if not isinstance(self._collection, str):
            return self._collection
        return self._db.get().collection(self._collection)

    def _retrieve(self, query: QueryBundle) -> list[NodeWithScore]:
        collection, vector = self.collection, None
        # LlamaIndex's HyDE puts an imagined answer here, to be embedded in place of the query.
        if (texts := getattr(query, "custom_embedding_strs", None)) and self.mode in {"hybrid", "vector"}:
            vector = mean_query_vector(collection._ref, texts)
        hits = collection.search(
            query.query_str, self.similarity_top_k, mode=self.mode, where=self.where, vector=vector
        )
        return [to_scored_node(hit) for hit in hits]

    async def _aretrieve(self, query: QueryBundle) -> list[NodeWithScore]:
        # Not self._retrieve, which a subclass may have made to call this method.
        return await offload(self.collection._ref.provider, lambda: MemdbRetriever._retrieve(self, query))

    def add_nodes(self, nodes: Iterable[Any], **kwargs: Any) -> None:
        """Store nodes or records, all or none. A node replaces the one with its id."""
        if isinstance(nodes, str | Mapping | BaseModel) or hasattr(nodes, "node_id") or not isinstance(nodes, Iterable):
            raise InvalidInputError(f"Pass a list or other iterable of nodes, not one {type(nodes).__name__}.")
        collection = self.collection
        collection.add(to_record(node, collection.kind) for node in nodes)

    def persist(self, persist_dir: Any = None, **kwargs: Any) -> None:
        """Nothing is left to do: `add_nodes` has written to the database."""

    def query_total_count(self) -> int:
        """How many records pass `where`."""
        return self.collection.count(self.where)

    def clear(self, **kwargs: Any) -> int:
        """Remove the records that pass `where`, in one transaction, and return how many there were."""
        # MetaGPT's callers pass persist_dir. Any other argument may be meant to narrow what is removed.
        if unknown := kwargs.keys() - {"persist_dir"}:
            raise InvalidInputError(
                f"clear() takes no {min(unknown)}=. To remove only some records, use the collection's delete()."
            )
        return self.collection.delete(where=self.where) if self.where else self.collection.clear()
