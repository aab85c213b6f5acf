"""Making a running MetaGPT keep its experience pool in memdb."""

import importlib
import logging
from typing import Any

from memdb.client import Database
from memdb.errors import MemdbError
from memdb.managers.experiences.manager import ExperienceManager

__all__ = ["install"]

logger = logging.getLogger("memdb")


class _InstalledManager(ExperienceManager):
    """Shares its three flags with MetaGPT's global config, because MetaGPT's decorator reads them there."""

    def __init__(self, config: Any, db: Database | None) -> None:
        super().__init__(config, db=db, llm=_ask_metagpt)
        self._global_config = config

    def _flags(self) -> Any:
        return self._global_config.exp_pool


async def _ask_metagpt(prompt: str) -> Any:
    return await importlib.import_module("metagpt.llm").LLM().aask(prompt, stream=False)


def install(db: Database | None = None) -> ExperienceManager:
    """Put a memdb manager in the place of MetaGPT's default one, and return it.

    It follows MetaGPT's `exp_pool` settings. Functions that were decorated earlier use it too.
    """
    try:
        seam = importlib.import_module("metagpt.exp_pool.manager")
        config = importlib.import_module("metagpt.config2").config
    except ImportError as error:
        raise MemdbError(
            f"install() needs the package metagpt, version 1.0 ({error}). Install it from its git repository: "
            "release 0.8 has no experience pool."
        ) from error
    if not hasattr(seam, "_exp_manager"):
        raise MemdbError("This MetaGPT has no metagpt.exp_pool.manager._exp_manager to replace. Use version 1.0.")
    manager = _InstalledManager(config, db)
    vars(seam)["_exp_manager"] = manager
    if not (manager.is_readable or manager.is_writable):
        logger.warning(
            "MetaGPT's experience pool is switched off, so it will not use memdb. "
            "Set enabled, enable_read and enable_write under exp_pool in its config."
        )
    return manager
