"""A collection of texts as a LangGraph store."""

try:
    import langgraph.store.base  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{__name__} needs memdb\'s extra "langgraph" ({error}). Install that, or run: pip install langgraph'
    ) from error

from memdb.integrations.langgraph.store import MemdbStore

__all__ = ["MemdbStore"]
