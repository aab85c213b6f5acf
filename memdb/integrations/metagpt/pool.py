"""MetaGPT's default experience manager, on memdb."""

from typing import Any, Self, cast

from metagpt.config2 import config as global_config
from metagpt.exp_pool import manager as metagpt_manager
from metagpt.exp_pool import schema
from pydantic import AwareDatetime, Field

from memdb import Experience, ExperienceManager, ExperiencePoolConfig, Handle, MemdbError
from memdb.integrations.metagpt.llm import ask_metagpt

_FLAGS = ("enabled", "enable_read", "enable_write")


class StoredExperience(schema.Experience):  # type: ignore[misc]
    """MetaGPT's `Experience`, with two of memdb's fields. It equals, and dumps as, the one that was stored."""

    metadata: dict[str, Any] = Field(default_factory=dict, exclude=True)
    created_at: AwareDatetime | None = Field(default=None, exclude=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, schema.Experience) and self.model_dump() == other.model_dump()


class _SharedFlags:
    """A manager's settings, with the three flags kept in MetaGPT's global config, where its decorator reads them."""

    _own: ExperiencePoolConfig

    def __init__(self, own: ExperiencePoolConfig) -> None:
        vars(self)["_own"] = own

    @property
    def exp_pool(self) -> Self:
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._current(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._own, name, value)
        if name in _FLAGS:
            setattr(global_config.exp_pool, name, getattr(self._own, name))

    def __repr__(self) -> str:
        return repr(self._current())

    def _current(self) -> ExperiencePoolConfig:
        return self._own.model_copy(update={flag: getattr(global_config.exp_pool, flag) for flag in _FLAGS})


class _Manager(ExperienceManager):
    """Takes MetaGPT's settings, and returns MetaGPT's records."""

    @property
    def config(self) -> ExperiencePoolConfig:
        return cast(ExperiencePoolConfig, _SharedFlags(super().config))

    async def query_exps(self, *args: Any, **kwargs: Any) -> list[Any]:
        found = await super().query_exps(*args, **kwargs)
        # A storage that the caller assigned gives MetaGPT's records already.
        return [_for_metagpt(exp) if isinstance(exp, Experience) else exp for exp in found]


class InstalledManager(_Manager, metagpt_manager.ExperienceManager):  # type: ignore[misc]
    """Also an instance of MetaGPT's class, which its `exp_cache` requires of `manager=`. Every method is memdb's."""

    # MetaGPT's class is a pydantic model, which would refuse memdb's attributes and compare managers by their fields.
    __setattr__ = object.__setattr__
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, db: Handle | None) -> None:
        metagpt_manager.ExperienceManager.__init__(self, config=global_config)
        # The field is hidden by the property `config`. Left in place, it would put the LLM's key in a repr.
        del self.__dict__["config"]
        ExperienceManager.__init__(self, global_config, db=db, llm=ask_metagpt)


def install(db: Handle | None) -> ExperienceManager:
    if not hasattr(metagpt_manager, "_exp_manager"):
        raise MemdbError("This MetaGPT has no metagpt.exp_pool.manager._exp_manager to replace. Use version 1.0.")
    manager = metagpt_manager._exp_manager = InstalledManager(db)
    return manager


def _for_metagpt(exp: Experience) -> StoredExperience:
    fields = {name: getattr(exp, name) for name in StoredExperience.model_fields}
    # MetaGPT refuses a score of None, and a cost that was never set must stay unset, so that it is stored as unknown.
    metric = exp.metric and exp.metric.model_dump(exclude_none=True, exclude_unset=True)
    parts = {"metric": metric, "traj": exp.traj and exp.traj.model_dump()}
    return StoredExperience(**fields | parts | {"exp_type": exp.exp_type.value, "entry_type": exp.entry_type.value})
