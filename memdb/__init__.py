"""An AI agent's memory in PostgreSQL, found again by BM25, by meaning, or both."""

from memdb.client import Database, Handle, connect
from memdb.collections.collection import Collection
from memdb.errors import (
    ClaimLostError,
    ConflictError,
    CycleError,
    DatabaseError,
    DocumentError,
    EmbedderMismatchError,
    InvalidInputError,
    MemdbError,
    ModelError,
    NotFoundError,
    SchemaError,
    ServerError,
)
from memdb.inference.embedders import Embedder
from memdb.inference.rerankers import LLMReranker, Reranker
from memdb.managers.nodes import NodeWithScore, TextNode
from memdb.managers.rag_retrievers import (
    DeletableRAGRetriever,
    ModifiableRAGRetriever,
    PersistableRAGRetriever,
    QueryableRAGRetriever,
    RAGRetriever,
    SimpleHybridRetriever,
)
from memdb.managers.retriever import MemdbRetriever
from memdb.managers.skill_manager import SkillManager
from memdb.records import (
    DEFAULT_SIMILARITY_TOP_K,
    MAX_SCORE,
    CollectionInfo,
    EntryType,
    Experience,
    ExperienceType,
    Hit,
    Metric,
    Node,
    Passage,
    QueryType,
    Record,
    Score,
    Skill,
    Text,
    Trajectory,
)
from memdb.storage.claims import Claim

__all__ = [
    "DEFAULT_SIMILARITY_TOP_K",
    "MAX_SCORE",
    "Claim",
    "ClaimLostError",
    "Collection",
    "CollectionInfo",
    "ConflictError",
    "CycleError",
    "Database",
    "DatabaseError",
    "DeletableRAGRetriever",
    "DocumentError",
    "Embedder",
    "EmbedderMismatchError",
    "EntryType",
    "Experience",
    "ExperienceType",
    "Handle",
    "Hit",
    "InvalidInputError",
    "LLMReranker",
    "MemdbError",
    "MemdbRetriever",
    "Metric",
    "ModelError",
    "ModifiableRAGRetriever",
    "Node",
    "NodeWithScore",
    "NotFoundError",
    "Passage",
    "PersistableRAGRetriever",
    "QueryType",
    "QueryableRAGRetriever",
    "RAGRetriever",
    "Record",
    "Reranker",
    "SchemaError",
    "Score",
    "ServerError",
    "SimpleHybridRetriever",
    "Skill",
    "SkillManager",
    "Text",
    "TextNode",
    "Trajectory",
    "connect",
]
