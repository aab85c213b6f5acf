"""An AI agent's memory in PostgreSQL, found again by BM25, by meaning, or both."""

from memdb.client import Database, Handle, connect
from memdb.collection import Collection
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
from memdb.kinds.knowledge.answers import Answer
from memdb.kinds.knowledge.ingestion import IngestFailure, IngestReport
from memdb.kinds.search_space.claims import Claim
from memdb.managers.cache.context_builders import (
    ActionNodeContextBuilder,
    BaseContextBuilder,
    RoleZeroContextBuilder,
    SimpleContextBuilder,
)
from memdb.managers.cache.decorator import exp_cache
from memdb.managers.cache.judges import BasePerfectJudge, SimplePerfectJudge
from memdb.managers.cache.scorers import BaseScorer, SimpleScorer
from memdb.managers.cache.serializers import ActionNodeSerializer, BaseSerializer, RoleZeroSerializer, SimpleSerializer
from memdb.managers.experiences.config import ExperiencePoolConfig
from memdb.managers.experiences.manager import ExperienceManager, get_exp_manager
from memdb.managers.retrievers.interfaces import (
    DeletableRAGRetriever,
    ModifiableRAGRetriever,
    PersistableRAGRetriever,
    QueryableRAGRetriever,
    RAGRetriever,
    SimpleHybridRetriever,
)
from memdb.managers.retrievers.nodes import NodeWithScore, TextNode
from memdb.managers.retrievers.retriever import MemdbRetriever
from memdb.managers.search_engine import SearchEngine
from memdb.managers.search_space import SearchSpace
from memdb.managers.skills.manager import SkillManager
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

__all__ = [
    "DEFAULT_SIMILARITY_TOP_K",
    "MAX_SCORE",
    "ActionNodeContextBuilder",
    "ActionNodeSerializer",
    "Answer",
    "BaseContextBuilder",
    "BasePerfectJudge",
    "BaseScorer",
    "BaseSerializer",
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
    "ExperienceManager",
    "ExperiencePoolConfig",
    "ExperienceType",
    "Handle",
    "Hit",
    "IngestFailure",
    "IngestReport",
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
    "RoleZeroContextBuilder",
    "RoleZeroSerializer",
    "SchemaError",
    "Score",
    "SearchEngine",
    "SearchSpace",
    "ServerError",
    "SimpleContextBuilder",
    "SimpleHybridRetriever",
    "SimplePerfectJudge",
    "SimpleScorer",
    "SimpleSerializer",
    "Skill",
    "SkillManager",
    "Text",
    "TextNode",
    "Trajectory",
    "connect",
    "exp_cache",
    "get_exp_manager",
]
