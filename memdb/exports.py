"""Every name that `memdb` offers. The package imports this module when the first of them is used."""

from memdb.admin.diagnosis import Finding
from memdb.admin.distribution import distribution_sql
from memdb.admin.grants import grants_sql
from memdb.admin.schema import migrate, migration_sql
from memdb.arguments import Mode, Where
from memdb.client import Database, connect
from memdb.collection import Collection
from memdb.errors import (
    ClaimLostError,
    ConflictError,
    CycleError,
    DatabaseError,
    DocumentError,
    EmbedderMismatchError,
    ErasedError,
    FileError,
    InvalidInputError,
    MemdbError,
    ModelError,
    NotFoundError,
    SchemaError,
    ServerError,
)
from memdb.handle import Handle
from memdb.importing.storing import ImportReport
from memdb.inference.embedders import Embedder
from memdb.inference.rerankers import LLMReranker, Reranker
from memdb.kinds.experiences.collection import Experiences
from memdb.kinds.facts.collection import Facts
from memdb.kinds.knowledge.answers import Answer
from memdb.kinds.knowledge.collection import Knowledge
from memdb.kinds.knowledge.report import IngestFailure, IngestReport
from memdb.kinds.messages.collection import Messages
from memdb.kinds.records.collection import Records
from memdb.kinds.search_space.claims import Claim
from memdb.kinds.search_space.collection import Nodes
from memdb.kinds.skills.collection import Skills
from memdb.kinds.texts.collection import Texts
from memdb.learning.learner import Learned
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
from memdb.managers.experiences.metagpt_pools import import_metagpt_pool
from memdb.managers.retrievers.interfaces import (
    DeletableRAGRetriever,
    ModifiableRAGRetriever,
    PersistableRAGRetriever,
    QueryableRAGRetriever,
    RAGRetriever,
    SimpleHybridRetriever,
)
from memdb.managers.retrievers.nodes import NodeWithScore, QueryBundle, TextNode
from memdb.managers.retrievers.retriever import MemdbRetriever
from memdb.managers.search_engine import SearchEngine
from memdb.managers.search_space import SearchSpace
from memdb.managers.skills.manager import SkillManager
from memdb.recall.recalling import Recall, RecallHit
from memdb.records import (
    DEFAULT_SIMILARITY_TOP_K,
    MAX_SCORE,
    CollectionInfo,
    EntryType,
    Experience,
    ExperienceType,
    Fact,
    Hit,
    Message,
    Metric,
    Node,
    Page,
    Passage,
    QueryType,
    Record,
    Score,
    Skill,
    Text,
    Trajectory,
    Usage,
)
from memdb.reports.report import Report
from memdb.tokens import Token, Tokens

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
    "ErasedError",
    "Experience",
    "ExperienceManager",
    "ExperiencePoolConfig",
    "ExperienceType",
    "Experiences",
    "Fact",
    "Facts",
    "FileError",
    "Finding",
    "Handle",
    "Hit",
    "ImportReport",
    "IngestFailure",
    "IngestReport",
    "InvalidInputError",
    "Knowledge",
    "LLMReranker",
    "Learned",
    "MemdbError",
    "MemdbRetriever",
    "Message",
    "Messages",
    "Metric",
    "Mode",
    "ModelError",
    "ModifiableRAGRetriever",
    "Node",
    "NodeWithScore",
    "Nodes",
    "NotFoundError",
    "Page",
    "Passage",
    "PersistableRAGRetriever",
    "QueryBundle",
    "QueryType",
    "QueryableRAGRetriever",
    "RAGRetriever",
    "Recall",
    "RecallHit",
    "Record",
    "Records",
    "Report",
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
    "Skills",
    "Text",
    "TextNode",
    "Texts",
    "Token",
    "Tokens",
    "Trajectory",
    "Usage",
    "Where",
    "connect",
    "distribution_sql",
    "exp_cache",
    "get_exp_manager",
    "grants_sql",
    "import_metagpt_pool",
    "migrate",
    "migration_sql",
]

# Pickles and tracebacks then name the public module, so files can move. Records and errors are in public modules.
for _value in map(globals().get, __all__):
    if isinstance(_value, type) and _value.__module__ not in {"memdb.records", "memdb.errors"}:
        _value.__module__ = "memdb"
