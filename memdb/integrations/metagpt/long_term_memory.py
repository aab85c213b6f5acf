"""The long-term memory of MetaGPT's roles, as collections of texts."""

from collections.abc import Iterable
from typing import Any

from metagpt.memory.role_zero_memory import RoleZeroLongTermMemory
from metagpt.schema import LongTermMemoryItem

from memdb import Collection, Handle, LLMReranker, MemdbRetriever, NodeWithScore, Text, TextNode
from memdb.integrations.metagpt.llm import ask_metagpt

_DEFAULT_PATH = RoleZeroLongTermMemory.model_fields["persist_path"].default
# It is the record's text, which may be longer than metadata may.
_CONTENT = {"message": {"content"}}


class _Engine:
    """The methods of MetaGPT's `SimpleEngine` that a memory uses. It needs neither LlamaIndex nor Chroma."""

    def __init__(self, memory: RoleZeroLongTermMemory, db: Handle | None) -> None:
        # MetaGPT keeps two roles of one name apart if their persist_path differs, so the collections must too.
        place = "" if memory.persist_path == _DEFAULT_PATH else f"@{memory.persist_path}"
        self.collection: Collection[Text] = MemdbRetriever(
            f"texts/role_zero.{memory.collection_name}{place}", db=db
        ).collection
        self._k = memory.similarity_top_k
        self._reranker = LLMReranker(ask_metagpt) if memory.use_llm_ranker else None

    def add_objs(self, objs: Iterable[LongTermMemoryItem]) -> None:
        self.collection.add(
            Text(key=item.message.id, text=item.rag_key(), metadata=item.model_dump(mode="json", exclude=_CONTENT))
            for item in objs
        )

    def retrieve(self, query: str) -> list[NodeWithScore]:
        return [
            NodeWithScore(TextNode(id_=hit.item.key, text=hit.item.text, metadata={"obj": _item(hit.item)}), hit.score)
            for hit in self.collection.search(query, self._k, rerank=self._reranker)
        ]

    def count(self) -> int:
        return self.collection.count()

    def clear(self, **kwargs: Any) -> int:
        return self.collection.clear()


def install(db: Handle | None) -> None:
    # Patched on the class, since RoleZero creates its memory from a name that it has already imported.
    RoleZeroLongTermMemory._resolve_rag_engine = lambda memory: _Engine(memory, db)


def _item(record: Text) -> LongTermMemoryItem:
    # To restore instruct_content, MetaGPT would import a class or eval a type that the stored row names.
    message = record.metadata.get("message", {}) | {"content": record.text, "instruct_content": None}
    return LongTermMemoryItem(message=message, created_at=record.metadata.get("created_at", 0))
