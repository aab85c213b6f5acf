"""Memory for a Pydantic AI agent, as a capability."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

try:
    from pydantic_ai import AgentRunResult, RunContext
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.messages import InstructionPart, ModelMessage, ModelResponse, TextContent, UserPromptPart
    from pydantic_ai.models import ModelRequestContext
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{__name__} needs memdb\'s extra "pydantic-ai" ({error}). Install that, or run: pip install pydantic-ai-slim'
    ) from error

from memdb import Handle
from memdb.integrations.agent_runs import Run, ScopeNames, Turn, checked_handle, scope_of, user_id_in

__all__ = ["MemdbMemory"]

_ADVICE = "Run the agent with user_id=..., or give MemdbMemory a scope= that finds the user."


@dataclass
class MemdbMemory(AbstractCapability[Any]):
    """Recalls before each request to the model, and stores what was said, in the user's scope below `db`.

    The user is the `user_id` of the run or of its `deps`, unless `scope` reads the names from the run's context.
    """

    db: Handle
    _: KW_ONLY
    scope: Callable[[RunContext[Any]], ScopeNames] | None = None
    collection_name: str = "default"
    max_tokens: int = 1000

    def __post_init__(self) -> None:
        checked_handle(self.db)

    @classmethod
    def get_serialization_name(cls) -> None:
        """None, since an agent's spec cannot hold a handle."""

    async def prepare_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> Any:
        # What this hook changes is sent, and stays out of the history, unlike a capability's own instructions.
        if not (recalled := await self._run(ctx, ctx.messages).arecall(self.max_tokens)):
            return request_context
        parameters = request_context.model_request_parameters
        parts = [*(parameters.instruction_parts or []), InstructionPart(recalled, dynamic=True)]
        return replace(request_context, model_request_parameters=replace(parameters, instruction_parts=parts))

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        # The run goes on, and compaction may drop the question before its end.
        if response.tool_calls:
            await self._run(ctx, ctx.messages).astore()
        return response

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await self._run(ctx, result.all_messages()).astore()
        return result

    def _run(self, ctx: RunContext[Any], messages: Sequence[ModelMessage]) -> Run:
        user_id = user_id_in(ctx.deps) if ctx.user_id is None else ctx.user_id
        scope = scope_of(self.db, self.scope(ctx) if self.scope else [user_id], _ADVICE)
        return Run(scope, self.collection_name, ctx.conversation_id, list(_turns(messages, ctx.prompt)))


def _turns(messages: Sequence[ModelMessage], prompt: object) -> Iterator[Turn]:
    for message in messages:
        if isinstance(message, ModelResponse):
            yield Turn("assistant", message.text or "", str(message.timestamp.timestamp()))
            continue
        from_tool = any(part.part_kind == "tool-return" for part in message.parts)
        for part in message.parts:
            # Content that a tool attaches to its result has the type of a prompt too.
            if isinstance(part, UserPromptPart) and (not from_tool or part.content == prompt):
                yield Turn("user", _text(part), str(part.timestamp.timestamp()))


def _text(part: UserPromptPart) -> str:
    items = [part.content] if isinstance(part.content, str) else part.content
    texts = (item.content if isinstance(item, TextContent) else item for item in items)
    return "\n".join(text for text in texts if isinstance(text, str))
