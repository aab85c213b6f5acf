"""Memory for LangChain's `create_agent`, as middleware."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

try:
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
    from langgraph.runtime import Runtime
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{__name__} needs memdb\'s extra "langchain-agents" ({error}). Install that, or run: pip install langchain'
    ) from error

from langgraph.config import get_config

from memdb import Handle
from memdb.integrations.agent_runs import Run, ScopeNames, Turn, checked_handle, scope_of, user_id_in

__all__ = ["MemdbMiddleware"]

_ADVICE = 'Invoke the agent with context={"user_id": ...}, or give MemdbMiddleware a scope= that finds the user.'


class MemdbMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Recalls before each call of the model, and stores what was said, in the user's scope below `db`.

    The user is the `user_id` of the run's context or `configurable`, unless `scope` reads the names from the runtime.
    """

    def __init__(
        self,
        db: Handle,
        *,
        scope: Callable[[Runtime[Any]], ScopeNames] | None = None,
        collection_name: str = "default",
        max_tokens: int = 1000,
    ) -> None:
        self._db = checked_handle(db)
        self._scope = scope or _user_id
        self._collection_name = collection_name
        self._max_tokens = max_tokens

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        run = self._run(request.state["messages"], request.runtime)
        response = handler(_with_memory(request, run.recall(self._max_tokens)))
        if _goes_on(response):
            run.store()
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        run = self._run(request.state["messages"], request.runtime)
        response = await handler(_with_memory(request, await run.arecall(self._max_tokens)))
        if _goes_on(response):
            await run.astore()
        return response

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        self._run(state["messages"], runtime).store()

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await self._run(state["messages"], runtime).astore()

    def _run(self, messages: Sequence[BaseMessage], runtime: Runtime[Any]) -> Run:
        turns = [
            Turn("user" if isinstance(message, HumanMessage) else "assistant", str(message.text), str(message.id))
            for message in messages
            # LangChain marks what its own middleware writes in the user's name, such as a summary.
            if isinstance(message, HumanMessage | AIMessage) and "lc_source" not in message.additional_kwargs
        ]
        scope = scope_of(self._db, self._scope(runtime), _ADVICE)
        return Run(scope, self._collection_name, _configurable().get("thread_id"), turns)


def _configurable() -> dict[str, Any]:
    return get_config().get("configurable", {})


def _user_id(runtime: Runtime[Any]) -> list[Any]:
    user_id = user_id_in(runtime.context)
    return [_configurable().get("user_id") if user_id is None else user_id]


def _goes_on(response: ModelResponse[Any]) -> bool:
    """Whether tools run next. The question is then stored at once, since a summary may replace it before the end."""
    return any(isinstance(message, AIMessage) and message.tool_calls for message in response.result)


def _with_memory(request: ModelRequest[Any], recalled: str) -> ModelRequest[Any]:
    """Only this request has the recalled text, so it reaches neither the agent's state nor a checkpoint."""
    if not recalled:
        return request
    system = request.system_message or SystemMessage("")
    if isinstance(system.content, str):
        content: object = f"{system.content}\n\n{recalled}".lstrip()
    else:
        content = [*system.content, {"type": "text", "text": f"\n\n{recalled}"}]
    return request.override(system_message=system.model_copy(update={"content": content}))
