"""Anthropic's memory tool, whose files are records of a scope, so that `recall` finds them."""

from functools import partial
from typing import Any

from pydantic import ValidationError, validate_call

try:
    from anthropic.lib.tools import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool, ToolError
    from anthropic.types.beta import BetaCacheControlEphemeralParam
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{__name__} needs memdb\'s extra "anthropic" ({error}). Install that, or run: pip install anthropic'
    ) from error

from memdb import Handle, InvalidInputError, NotFoundError
from memdb.concurrency.shares import owner_of
from memdb.concurrency.threads import in_thread
from memdb.integrations.agent_runs import checked_handle
from memdb.integrations.memory_files import MemoryFiles

__all__ = ["AsyncMemdbMemoryTool", "MemdbMemoryTool"]


class MemdbMemoryTool(BetaAbstractMemoryTool):
    """Keeps each file as a record of `db.texts(collection_name)`, under its path. Pass the user's scope as `db`."""

    def __init__(
        self,
        db: Handle,
        *,
        collection_name: str = "memories",
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._files = MemoryFiles(checked_handle(db), collection_name)

    def execute(self, command: Any) -> str:
        return _carry_out(self._files, command)

    view = create = str_replace = insert = delete = rename = execute

    def clear_all_memory(self) -> str:
        return self._files.clear()


class AsyncMemdbMemoryTool(BetaAsyncAbstractMemoryTool):
    """`MemdbMemoryTool`, for `AsyncAnthropic`."""

    def __init__(
        self,
        db: Handle,
        *,
        collection_name: str = "memories",
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._files = MemoryFiles(checked_handle(db), collection_name)
        self._owner = owner_of(db._scope)

    async def execute(self, command: Any) -> str:
        return await in_thread(partial(_carry_out, self._files, command), MemoryFiles, *self._owner)

    view = create = str_replace = insert = delete = rename = execute

    async def clear_all_memory(self) -> str:
        return await in_thread(self._files.clear, MemoryFiles, *self._owner)


_COMMANDS = ("view", "create", "str_replace", "insert", "delete", "rename")


def _carry_out(files: MemoryFiles, command: Any) -> str:
    """The SDK does not check a command's arguments. It hands a `ToolError` to the model, which can then try again."""
    given = dict(command) if hasattr(command, "command") else {}
    if (name := given.pop("command", None)) not in _COMMANDS:
        raise ToolError(f"Unknown command. Use one of: {', '.join(_COMMANDS)}.")
    try:
        return str(validate_call(getattr(files, name))(**{k: v for k, v in given.items() if v is not None}))
    except ValidationError as error:
        problem = error.errors()[0]
        raise ToolError(f"Invalid `{problem['loc'][0]}` parameter: {problem['msg']}.") from None
    except (InvalidInputError, NotFoundError) as error:
        raise ToolError(str(error)) from None
