"""A collection as a LlamaIndex retriever."""

from typing import Any

try:
    from llama_index.core import schema
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.storage.docstore.types import RefDocInfo
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{__name__} needs the package llama-index-core ({error}). Run: pip install llama-index-core"
    ) from error

import memdb
from memdb import Collection, Handle, Mode, Where

__all__ = ["MemdbRetriever"]

# Stored data chooses among these and TextNode, and can name no other class.
_NODE_CLASSES: dict[str, type[schema.TextNode]] = {"ImageNode": schema.ImageNode, "IndexNode": schema.IndexNode}


class MemdbRetriever(BaseRetriever):
    """`memdb.MemdbRetriever` as a real `BaseRetriever`, whose other arguments, such as `callback_manager`, it takes."""

    def __init__(
        self,
        collection: Collection[Any] | str,
        *,
        mode: Mode = "hybrid",
        similarity_top_k: int = 5,
        where: Where | None = None,
        db: Handle | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._plain = memdb.MemdbRetriever(collection, mode=mode, similarity_top_k=similarity_top_k, where=where, db=db)

    @property
    def similarity_top_k(self) -> int:
        return self._plain.similarity_top_k

    @similarity_top_k.setter
    def similarity_top_k(self, count: int) -> None:
        self._plain.similarity_top_k = count

    def _retrieve(self, query_bundle: schema.QueryBundle) -> list[schema.NodeWithScore]:
        return [_real_node(hit) for hit in self._plain.retrieve(query_bundle)]

    async def _aretrieve(self, query_bundle: schema.QueryBundle) -> list[schema.NodeWithScore]:
        return [_real_node(hit) for hit in await self._plain.aretrieve(query_bundle)]

    def add_nodes(self, nodes: Any, **kwargs: Any) -> None:
        """Store nodes or records, all or none. A node replaces the one with its id."""
        self._plain.add_nodes(nodes, **kwargs)

    def persist(self, persist_dir: Any = None, **kwargs: Any) -> None:
        """Nothing is left to do: `add_nodes` has written to the database."""

    def query_total_count(self) -> int:
        """How many records pass `where`."""
        return self._plain.query_total_count()

    def clear(self, **kwargs: Any) -> int:
        """Remove the records that pass `where`, in one transaction, and return how many there were."""
        return self._plain.clear(**kwargs)

    @property
    def _index(self) -> "_Files":
        # MetaGPT's SimpleEngine.delete_docs reaches into this private attribute of LlamaIndex's own retrievers.
        return _Files(self._plain.collection, self._plain.where)


class _Files:
    """The two members of a LlamaIndex index that delete documents. Here a document is a file, and its id the path."""

    def __init__(self, collection: Collection[Any], where: Where | None) -> None:
        self._collection = collection
        self._visible = [where] if where else []

    @property
    def ref_doc_info(self) -> dict[str, RefDocInfo]:
        records = self._collection.scan({"$and": [*self._visible, {"metadata.file_path": {"$exists": True}}]})
        paths = {path for record in records if isinstance(path := record.metadata["file_path"], str)}
        return {path: RefDocInfo(metadata={"file_path": path}) for path in paths}

    def delete_ref_doc(self, ref_doc_id: str, **kwargs: Any) -> None:
        self._collection.delete(where={"$and": [*self._visible, {"metadata.file_path": ref_doc_id}]})


def _real_node(hit: memdb.NodeWithScore) -> schema.NodeWithScore:
    fields = hit.node.to_dict()
    # A Document comes back as a TextNode, the only class whose text a NodeWithScore will give.
    fields.pop("text_resource", None)
    node_class = _NODE_CLASSES.get(str(fields.get("class_name")), schema.TextNode)
    return schema.NodeWithScore(node=node_class.from_dict(fields), score=hit.score)
