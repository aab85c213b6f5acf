"""Making a running MetaGPT keep its memory in memdb. The other modules here import MetaGPT; this one does not."""

import logging

from memdb import ExperienceManager, Handle, MemdbError

__all__ = ["install"]

logger = logging.getLogger("memdb")


def install(db: Handle | None = None, *, role_memory: bool = False, tool_recall: bool = False) -> ExperienceManager:
    """Put a memdb manager in the place of MetaGPT's default one, and return it.

    It follows MetaGPT's `exp_pool` settings. Functions that were decorated earlier use it too. `role_memory` also puts
    `RoleZeroLongTermMemory` on memdb, and `tool_recall` the recall of `BM25ToolRecommender`.
    """
    try:
        from memdb.integrations.metagpt import pool
    except ImportError as error:
        raise MemdbError(
            f"install() needs the package metagpt, version 1.0 ({error}). Install it from its git repository: "
            "release 0.8 has no experience pool."
        ) from error
    manager = pool.install(db)
    if role_memory:
        from memdb.integrations.metagpt import long_term_memory

        long_term_memory.install(db)
    if tool_recall:
        from memdb.integrations.metagpt import tools

        tools.install(db)
    if not (manager.is_readable or manager.is_writable or role_memory or tool_recall):
        logger.warning(
            "MetaGPT's experience pool is switched off, so it will not use memdb. "
            "Set enabled, enable_read and enable_write under exp_pool in its config."
        )
    return manager
