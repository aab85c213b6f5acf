"""An experience pool's settings, with MetaGPT's names."""

import logging
import os
import shlex
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from memdb.engine.kind import named_problems
from memdb.errors import InvalidInputError
from memdb.records import DEFAULT_SIMILARITY_TOP_K
from memdb.settings import MAX_K

logger = logging.getLogger("memdb")

DEFAULT_COLLECTION = "experience_pool"
DEFAULT_PATH = ".chroma_exp_data"
BM25_FILE, CHROMA_FILE = "docstore.json", "chroma.sqlite3"

_announced: dict[Path, object] = {}


class ExperiencePoolConfig(BaseModel):
    """`collection_name` names the pool. Nothing is kept under `persist_path`, which only points at an old pool.

    A pool that a "bm25" manager creates has no vectors, and loads no model. "chroma" means "vector". `min_similarity`
    leaves out similar experiences whose cosine is lower. With `use_llm_ranker`, the manager's LLM reorders them.
    """

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    enabled: bool = True
    enable_read: bool = True
    enable_write: bool = True
    persist_path: str = DEFAULT_PATH
    retrieval_type: Literal["hybrid", "bm25", "vector", "chroma"] = "hybrid"
    use_llm_ranker: bool = False
    collection_name: str = Field(default=DEFAULT_COLLECTION, min_length=1)
    top_k: int = Field(default=DEFAULT_SIMILARITY_TOP_K, ge=1, le=MAX_K)
    min_similarity: float | None = Field(default=None, ge=-1, le=1)

    @field_validator("retrieval_type", "persist_path", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "value", value)

    @model_validator(mode="after")
    def _min_similarity_needs_vectors(self) -> Self:
        if self.min_similarity is not None and self.retrieval_type == "bm25":
            raise ValueError('min_similarity cuts by vector, and "bm25" compares none. Use "hybrid" or "vector"')
        return self

    @property
    def exp_pool(self) -> Self:
        """These same settings, where code written for MetaGPT looks for them: `manager.config.exp_pool`."""
        return self


def own_config(config: object | None) -> ExperiencePoolConfig:
    """A checked copy of the settings in `config` or in its `exp_pool`."""
    if config is None:
        config = ExperiencePoolConfig()
    given = getattr(config, "exp_pool", config)
    fields = {name: getattr(given, name) for name in ExperiencePoolConfig.model_fields if hasattr(given, name)}
    if not fields:
        raise InvalidInputError(
            "config must be a memdb.ExperiencePoolConfig, or an object that has one as .exp_pool, "
            f"not {type(given).__name__}. A database goes in db=."
        )
    with named_problems():
        copy = ExperiencePoolConfig(**fields)
    path = Path(copy.persist_path)
    unnamed = path != Path(DEFAULT_PATH) and copy.collection_name == DEFAULT_COLLECTION
    _announce_old_pool(path, "NAME" if unnamed else copy.collection_name)
    if unnamed:
        raise InvalidInputError(
            f"persist_path is {copy.persist_path!r}, but memdb tells pools apart by collection_name, so this one would "
            f"merge with every other {DEFAULT_COLLECTION!r}. Give it a collection_name of its own, or drop the path."
        )
    return copy


def _announce_old_pool(path: Path, name: str) -> None:
    # Unlike Path.is_file, this does not raise on a folder that is closed to us.
    if not any(os.path.isfile(path / file) for file in (BM25_FILE, CHROMA_FILE)):  # noqa: PTH113
        return
    token = object()
    if _announced.setdefault(path.resolve(), token) is token:
        command = shlex.join(["memdb", "import-metagpt", str(path), f"experiences/{name}"])
        logger.warning(
            "%s holds a MetaGPT pool, which memdb does not read in place. To copy it, run: %s", path, command
        )
