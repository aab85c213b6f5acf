"""`ExperienceManager`: MetaGPT's experience pool, on a collection."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from memdb import settings
from memdb.arguments import Where
from memdb.concurrency.once import OncePerProcess
from memdb.engine import values
from memdb.errors import InvalidInputError
from memdb.handle import Handle
from memdb.inference.llms import as_llm
from memdb.managers.experiences.config import ExperiencePoolConfig, own_config
from memdb.managers.experiences.storage import ExperienceStorage
from memdb.managers.lazy_database import LazyDatabase
from memdb.records import Experience, QueryType

logger = logging.getLogger("memdb")


class ExperienceManager:
    """Stores and finds experiences. It works on a copy of `config`, and connects on first use.

    `config` is an `ExperiencePoolConfig`, or any object that has one as `.exp_pool`. `llm` reranks if
    `use_llm_ranker` is set, and scores what `exp_cache` stores.
    """

    def __init__(self, config: object | None = None, *, db: Handle | None = None, llm: object | None = None) -> None:
        self._config = own_config(config)
        self.llm = as_llm(llm)
        self._own_storage = ExperienceStorage(self._config, LazyDatabase(db), self.llm)
        self._storage: Any = None

    @property
    def config(self) -> ExperiencePoolConfig:
        """This manager's own settings."""
        return self._config

    @property
    def storage(self) -> Any:
        """Where the experiences are. Assign any object with MetaGPT's engine methods, or None for memdb's own."""
        return self._own_storage if self._storage is None else self._storage

    @storage.setter
    def storage(self, value: Any) -> None:
        self._storage = value

    @property
    def is_readable(self) -> bool:
        return bool(self.config.enabled and self.config.enable_read)

    @is_readable.setter
    def is_readable(self, value: bool) -> None:
        self.config.enable_read = value
        if value:
            self.config.enabled = True

    @property
    def is_writable(self) -> bool:
        return bool(self.config.enabled and self.config.enable_write)

    @is_writable.setter
    def is_writable(self, value: bool) -> None:
        self.config.enable_write = value
        if value:
            self.config.enabled = True

    def create_exp(self, exp: Experience) -> None:
        """Append one experience, if the pool is writable. A failure raises."""
        self.create_exps([exp])

    def create_exps(self, exps: Iterable[Experience]) -> None:
        """Append experiences, if the pool is writable. A failure raises."""
        if hasattr(exps, "req") or not isinstance(exps, Iterable):
            raise InvalidInputError(f"create_exps takes a list, not one {type(exps).__name__}. Use create_exp for one.")
        if self.is_writable:
            self.storage.add_objs(list(exps))
            self.storage.persist(self.config.persist_path)

    async def query_exps(
        self,
        req: str,
        tag: str = "",
        query_type: QueryType = QueryType.SEMANTIC,
        *,
        metadata: Mapping[str, Any] | None = None,
        where: Where | None = None,
    ) -> list[Experience]:
        """The best experiences among those with this `tag` and `metadata`. A failure is logged, and gives `[]`.

        Answers to this very request come first, by score. Among about equally relevant ones, the better scored comes
        first. `where` is a further filter, which a storage that you assigned does not apply.
        """
        if not self.is_readable:
            return []
        try:
            exact = QueryType(getattr(query_type, "value", query_type)) is QueryType.EXACT
            where = scope_filter(tag, metadata, where)
            if isinstance(self.storage, ExperienceStorage):
                return [node.metadata["obj"] for node in await self.storage.aretrieve(req, where=where, exact=exact)]
            # Another engine takes no filter, so its hits can only be filtered afterwards.
            exps = [node.metadata["obj"] for node in await self.storage.aretrieve(req)]
            return [exp for exp in exps if _in_scope(exp, tag, metadata) and (not exact or exp.req == req)]
        except Exception as error:
            logger.warning("The query of pool %r failed, so it found nothing: %s", self.config.collection_name, error)
            return []

    def delete_all_exps(self) -> None:
        """Remove every experience, if the pool is writable. A failure raises."""
        if self.is_writable:
            self.storage.clear(persist_dir=self.config.persist_path)

    def get_exps_count(self) -> int:
        """How many experiences there are, whatever the flags say."""
        count: int = self.storage.count()
        return count


def check_scope(metadata: object) -> dict[str, Any]:
    """A copy of `metadata`, checked to be safe as a tenant's filter: storing changes no value, and no key has a dot."""
    if not isinstance(metadata, Mapping) or not metadata:
        raise InvalidInputError('metadata must be a dict of at least one key, such as {"tenant": "acme"}.')
    copy: dict[str, Any] = values.clean_json(dict(metadata), "metadata")
    if values.to_json(copy) != values.to_json(dict(metadata)):
        raise InvalidInputError("metadata holds a NUL or a lone surrogate, so it could be taken for another's.")
    if any("." in key or not key for key in copy):
        raise InvalidInputError("A key of metadata is empty or has a dot, which would be read as a path. Rename it.")
    return copy


def scope_filter(tag: str, metadata: Mapping[str, Any] | None, where: Where | None) -> Where:
    """The filter for experiences that have the tag and the metadata, and pass `where`."""
    wanted = {} if metadata is None else check_scope(metadata)
    fields = {f"metadata.{key}": value for key, value in wanted.items()} | ({"tag": tag} if tag else {})
    # With an explicit $eq, a value such as {"$ne": 1} is compared, and not read as an operator.
    return {field: {"$eq": value} for field, value in fields.items()} | ({"$and": [where]} if where else {})


def _in_scope(exp: Any, tag: str, metadata: Mapping[str, Any] | None) -> bool:
    held = getattr(exp, "metadata", {})
    return (not tag or exp.tag == tag) and all(key in held and held[key] == v for key, v in (metadata or {}).items())


_default_managers: OncePerProcess[str | None, ExperienceManager] = OncePerProcess(lambda url: ExperienceManager())


def get_exp_manager() -> ExperienceManager:
    """The manager that `exp_cache` uses by default: one for the process and its `MEMDB_URL`, built on first use."""
    return _default_managers(settings.configured_url())
