"""One call of a function under `exp_cache`: what happens before the function runs, and after."""

import copy
import inspect
import json
import logging
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from memdb.arguments import Where
from memdb.concurrency.threads import in_thread
from memdb.connections.long_calls import long_call
from memdb.engine import values
from memdb.errors import NotFoundError
from memdb.kinds.experiences.lessons import ATTEMPTS, ORIGIN, is_lesson
from memdb.managers.cache.callers import Caller
from memdb.managers.cache.context_builders import BaseContextBuilder
from memdb.managers.cache.judges import BasePerfectJudge, SimplePerfectJudge
from memdb.managers.cache.scorers import BaseScorer, SimpleScorer
from memdb.managers.cache.serializers import BaseSerializer, dump_result
from memdb.managers.experiences.manager import ExperienceManager, scope_filter
from memdb.managers.experiences.storage import ExperienceStorage
from memdb.records import MAX_SCORE, Experience, ExperienceType, Metric, QueryType, Score

logger = logging.getLogger("memdb")

# The lowest score in the upper half of the scale.
_PASSING = MAX_SCORE // 2 + 1
# An error may quote a whole response or page. Its cause is at its start.
_ERROR_CHARACTERS = 2000


@dataclass(frozen=True)
class StoredResult:
    """A result from the pool. It is wrapped because it may be None, or falsy."""

    value: Any


class CachedCall(BaseModel):
    """Holds all of one call's state, so that concurrent calls share none."""

    # A rejected manager may be a database URL, which has a password.
    model_config = ConfigDict(title="exp_cache", hide_input_in_errors=True)

    manager: InstanceOf[ExperienceManager]
    scorer: InstanceOf[BaseScorer] | None
    perfect_judge: InstanceOf[BasePerfectJudge]
    context_builder: InstanceOf[BaseContextBuilder]
    serializer: InstanceOf[BaseSerializer] | None
    caller: InstanceOf[Caller]
    query_type: QueryType
    tag: str
    metadata: dict[str, Any] | None
    cost: Callable[[Any], Any] | None
    failure_below: int | None
    feedback: bool
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    req: str = ""
    # The experiences that went into the prompt.
    shown: list[Any] = Field(default_factory=list)

    async def prepare(self) -> StoredResult | dict[str, Any]:
        """The pool's answer, or else the keyword arguments to run the function with."""
        self.req = self.serializer.serialize_req(**self.kwargs) if self.serializer else str(self.kwargs["req"])
        # Exact first: a call that the pool answers embeds nothing, and asks no reranker.
        with self._logged("could not reuse an answer"):
            async for exp in self._answers():
                if exp.req == self.req and await self._accepted(exp):
                    return StoredResult(self._restored(exp))
        builder = copy.copy(self.context_builder)
        builder.exps = await self._context()
        given, offered = self.kwargs["req"], list(builder.exps)
        built = await builder.build(given)
        # A builder that finds no place for the experiences returns the request, or a copy of it.
        with self._logged("gives no feedback"):
            if offered and built is not given and not (isinstance(built, str | list) and built == given):
                self.shown = offered
        return {**self.kwargs, "req": built}

    async def remember(self, result: object, seconds: float) -> None:
        """Score and store the function's result. Only the serializer's errors reach the caller."""
        if not self.manager.is_writable:
            return
        if inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
            logger.warning(
                "exp_cache stored nothing for %s: a %s is no finished answer.", self.tag, type(result).__name__
            )
            return
        resp, form = (self.serializer.serialize_resp(result), "serializer") if self.serializer else dump_result(result)
        # A result that cannot be restored has no `call`, so it answers none.
        origin = {"group": self.caller.group} | ({"call": self.caller.call, "form": form} if form else {})
        metric = Metric(time_cost=seconds * 1000)
        with self._logged("stores no cost"):
            if self.cost is not None and (cost := self.cost(result)) is not None:
                metric.money_cost = values.clean_float(float(cost), "cost")
        with self._logged("stores no score"):
            scorer = self.scorer or (SimpleScorer(self.manager.llm) if self.manager.llm else None)
            if scorer is not None:
                metric.score = Score.model_validate(await scorer.evaluate(self.req, resp), from_attributes=True)
        failed = self.failure_below is not None and metric.score is not None and metric.score.val < self.failure_below
        await self._store(resp, metric, origin, ExperienceType.FAILURE if failed else ExperienceType.SUCCESS)
        if self.feedback and metric.score is not None and isinstance(self.manager.storage, ExperienceStorage):
            helped = metric.score.val >= (_PASSING if self.failure_below is None else self.failure_below)
            for shown in self.shown:
                with self._logged("gave no feedback"), suppress(NotFoundError):
                    await self.manager.storage.collection.afeedback(shown.uuid, helped=helped)

    async def remember_error(self, error: Exception, seconds: float) -> None:
        """It has no `call`, so it answers none. It is no feedback either: an outage says nothing about the prompt."""
        if self.manager.is_writable:
            resp = "".join(traceback.format_exception_only(error)).strip()[:_ERROR_CHARACTERS]
            metric = Metric(time_cost=seconds * 1000)
            await self._store(resp, metric, {"group": self.caller.group}, ExperienceType.FAILURE)

    async def _store(self, resp: str, metric: Metric, origin: dict[str, str], outcome: ExperienceType) -> None:
        with self._logged("stored nothing"), long_call():
            metadata = (self.metadata or {}) | {ORIGIN: origin}
            exp = Experience(req=self.req, resp=resp, tag=self.tag, metric=metric, metadata=metadata, exp_type=outcome)
            await in_thread(lambda: self.manager.create_exp(exp), "create_exp", id(self.manager))
            if logger.isEnabledFor(logging.DEBUG):
                line = {"uuid": str(exp.uuid), "req": exp.req, "resp": exp.resp, "tag": exp.tag}
                logger.debug("New experience: %s", json.dumps(line))

    async def _context(self) -> list[Experience]:
        """For the prompt: lessons, then experiences, of which those with one request and one answer count once."""
        storage, most = self.manager.storage, self.manager.config.top_k
        distinct: dict[tuple[str, str], Experience] = {}
        where: Where = ATTEMPTS
        while True:
            found, before = await self._query(self.query_type, reusing=False, where=where), len(distinct)
            for exp in found:
                distinct.setdefault((exp.req, exp.resp), exp)
            if not isinstance(storage, ExperienceStorage):
                return sorted(distinct.values(), key=lambda exp: not is_lesson(exp))
            if len(found) < most or len(distinct) >= most or len(distinct) == before:
                break
            where = {**ATTEMPTS, "$not": {"$or": [{"req": req, "resp": resp} for req, resp in distinct]}}
        lessons: list[Experience] = []
        if self.manager.is_readable and self.query_type is not QueryType.EXACT:
            with self._logged("read no lessons"):
                readable = scope_filter(self.tag, self.metadata, self.caller.filter(reusing=False))
                lessons = await storage.lessons(self.req, readable)
        # A subclass's `query_exps` may take no filter, and so give lessons that keep failing.
        return [*lessons, *[exp for exp in distinct.values() if not is_lesson(exp)][:most]]

    async def _query(self, query_type: QueryType, *, reusing: bool, where: Where | None = None) -> list[Experience]:
        options: dict[str, Any] = {} if self.metadata is None else {"metadata": self.metadata}
        # A subclass written for MetaGPT has no `where`, and another storage ignores it, so the hits are tested too.
        if "where" in inspect.signature(self.manager.query_exps).parameters:
            options["where"] = {**self.caller.filter(reusing=reusing), **(where or {})}
        with self._logged("read nothing"):
            found = await self.manager.query_exps(self.req, query_type=query_type, tag=self.tag, **options)
            return [exp for exp in found if self.caller.accepts(exp, reusing=reusing)]
        return []

    async def _answers(self) -> AsyncIterator[Experience]:
        """The stored answers to this call: the best scored, then, for a judge that may want any, the others."""
        best = await self._query(QueryType.EXACT, reusing=True)
        for exp in best:
            yield exp
        storage, seen = self.manager.storage, {exp.uuid for exp in best}
        may_want_more = type(self.perfect_judge) is not SimplePerfectJudge and len(best) >= self.manager.config.top_k
        if may_want_more and isinstance(storage, ExperienceStorage):
            where = scope_filter(self.tag, self.metadata, self.caller.filter(reusing=True))
            async for exp in storage.identical(self.req, where):
                if exp.uuid not in seen:
                    yield exp

    def _restored(self, exp: Experience) -> Any:
        if self.serializer:
            return self.serializer.deserialize_resp(exp.resp)
        is_json = getattr(exp, "metadata", {}).get(ORIGIN, {}).get("form") == "json"
        return json.loads(exp.resp) if is_json else exp.resp

    async def _accepted(self, exp: Experience) -> bool:
        # A keyword argument of the call must not collide with the judge's own parameters.
        kwargs = {name: value for name, value in self.kwargs.items() if name not in {"exp", "serialized_req"}}
        return await self.perfect_judge.is_perfect_exp(exp, self.req, *self.args, **kwargs)

    @contextmanager
    def _logged(self, outcome: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            logger.warning("exp_cache %s for %s. %s: %s", outcome, self.tag, type(error).__name__, error)
