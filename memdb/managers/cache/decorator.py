"""The `exp_cache` decorator."""

import functools
import inspect
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from memdb.concurrency.bridge import run_sync
from memdb.connections.long_calls import long_call
from memdb.engine import values
from memdb.errors import InvalidInputError, MemdbError
from memdb.managers.cache.cached_call import CachedCall, StoredResult
from memdb.managers.cache.callers import CachedFunction
from memdb.managers.cache.context_builders import BaseContextBuilder, SimpleContextBuilder
from memdb.managers.cache.judges import BasePerfectJudge, SimplePerfectJudge
from memdb.managers.cache.scorers import BaseScorer
from memdb.managers.cache.serializers import BaseSerializer
from memdb.managers.experiences.manager import ExperienceManager, check_scope, get_exp_manager
from memdb.records import QueryType

logger = logging.getLogger("memdb")

F = TypeVar("F", bound=Callable[..., Any])
ManagerArgument = ExperienceManager | Callable[..., ExperienceManager] | None
MetadataArgument = Mapping[str, Any] | Callable[..., Mapping[str, Any]] | None
# From a call's arguments to its state, or to None if the pool plays no part in it.
Begin = Callable[[tuple[Any, ...], dict[str, Any]], CachedCall | None]


@overload
def exp_cache(_func: F, *args: Any, **options: Any) -> F: ...
@overload
def exp_cache(
    _func: None = None,
    query_type: QueryType = ...,
    manager: ManagerArgument = None,
    scorer: BaseScorer | None = None,
    perfect_judge: BasePerfectJudge | None = None,
    context_builder: BaseContextBuilder | None = None,
    serializer: BaseSerializer | None = None,
    tag: str | None = None,
    *,
    metadata: MetadataArgument = None,
    cost: Callable[[Any], float | None] | None = None,
    failure_below: int | None = None,
    feedback: bool = True,
) -> Callable[[F], F]: ...
def exp_cache(
    _func: Callable[..., Any] | None = None,
    query_type: QueryType = QueryType.SEMANTIC,
    manager: ManagerArgument = None,
    scorer: BaseScorer | None = None,
    perfect_judge: BasePerfectJudge | None = None,
    context_builder: BaseContextBuilder | None = None,
    serializer: BaseSerializer | None = None,
    tag: str | None = None,
    *,
    metadata: MetadataArgument = None,
    cost: Callable[[Any], float | None] | None = None,
    failure_below: int | None = None,
    feedback: bool = True,
) -> Any:
    """Answer a repeated request from the pool; else run the function with similar experiences, and store its result.

    The function, sync or async, must be called with the keyword argument `req`. A call reads the experiences of the
    same function with the same other arguments. If a `serializer` is given, it alone says which arguments matter.
    A call that raises is stored as a failure with its error, and never answers another.

    `metadata` is stored with each experience, and limits what is read to experiences that have it. It and `manager` may
    be functions of the call's keyword arguments. `cost` is a function from the result to US dollars. A result that
    scores under `failure_below` is stored as a failure. With `feedback`, the score also counts for the experiences in
    the prompt. With `QueryType.EXACT`, the prompt holds only answers to the identical request.
    """

    if failure_below is not None:
        values.clean_integer(failure_below, "failure_below")

    def decorate(func: Callable[..., Any]) -> Callable[..., Any]:
        if not callable(func):
            raise InvalidInputError(f"exp_cache decorates a function, not {type(func).__name__}. Name its options.")
        name = getattr(func, "__name__", type(func).__name__)
        has_judge = perfect_judge is not None and type(perfect_judge) is not SimplePerfectJudge
        function = CachedFunction(func, has_tag=bool(tag), has_serializer=serializer is not None, has_judge=has_judge)

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> CachedCall | None:
            try:
                chosen = get_exp_manager() if manager is None else _for_call(manager, func, kwargs)
                if isinstance(chosen, ExperienceManager) and not chosen.config.enabled:
                    return None
                scope = None if metadata in (None, {}) else check_scope(_for_call(metadata, func, kwargs))
            except MemdbError as error:
                logger.warning("exp_cache runs %s without the pool. %s", name, error)
                return None
            if "req" not in kwargs:
                raise InvalidInputError(f"exp_cache needs `req` as a keyword argument: call {name}(req=...).")
            return CachedCall(
                manager=chosen,
                scorer=scorer,
                perfect_judge=perfect_judge or SimplePerfectJudge(),
                context_builder=context_builder or SimpleContextBuilder(),
                serializer=serializer,
                caller=function.caller(args, kwargs),
                query_type=getattr(query_type, "value", query_type),
                tag=tag or (f"{type(args[0]).__name__}.{name}" if args else name),
                metadata=scope,
                cost=cost,
                failure_below=failure_below,
                feedback=feedback,
                args=args,
                kwargs=kwargs,
            )

        is_async = inspect.iscoroutinefunction(func) or inspect.iscoroutinefunction(type(func).__call__)
        return functools.wraps(func)((_async_wrapper if is_async else _sync_wrapper)(func, begin))

    return decorate if _func is None else decorate(_func)


def _async_wrapper(func: Callable[..., Any], begin: Begin) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return await func(*args, **kwargs)
        with long_call():
            if isinstance(prepared := await call.prepare(), StoredResult):
                return prepared.value
            started = time.perf_counter()
            try:
                result = await func(*args, **prepared)
            except Exception as error:
                await call.remember_error(error, time.perf_counter() - started)
                raise
            await call.remember(result, time.perf_counter() - started)
        return result

    return wrapper


def _sync_wrapper(func: Callable[..., Any], begin: Begin) -> Callable[..., Any]:
    @long_call()
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return func(*args, **kwargs)
        if isinstance(prepared := run_sync(call.prepare), StoredResult):
            return prepared.value
        # The function stays on the caller's thread, where its thread-locals and open transactions are.
        started = time.perf_counter()
        try:
            result = func(*args, **prepared)
        except Exception as error:
            run_sync(functools.partial(call.remember_error, error, time.perf_counter() - started))
            raise
        run_sync(functools.partial(call.remember, result, time.perf_counter() - started))
        return result

    return wrapper


def _for_call(option: Any, func: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
    """An option's value. A function gets the keyword arguments that it names, or all of them, spread or as a dict."""
    if isinstance(option, ExperienceManager) or not callable(option):
        return option
    parameters = inspect.signature(option).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return option(**kwargs)
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    if len(required) == 1 and required[0] not in {*kwargs, *inspect.signature(func).parameters}:
        return option(dict(kwargs))
    return option(**{name: value for name, value in kwargs.items() if name in parameters})
