"""One call of a function under `exp_cache`: what happens before the function runs, and after."""

import copy
import inspect
import json
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from memdb.concurrency.threads import in_thread
from memdb.connections.long_calls import long_call
from memdb.engine import values
from memdb.managers.cache.context_builders import BaseContextBuilder
from memdb.managers.cache.judges import BasePerfectJudge, SimplePerfectJudge
from memdb.managers.cache.scorers import BaseScorer, SimpleScorer
from memdb.managers.cache.serializers import BaseSerializer
from memdb.managers.experiences.manager import ExperienceManager, count_uses, every_answer
from memdb.records import MAX_SCORE, Experience, ExperienceType, Metric, QueryType, Score

logger = logging.getLogger("memdb")

# The lowest score in the upper half of the scale.
_PASSING = MAX_SCORE // 2 + 1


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
    serializer: InstanceOf[BaseSerializer]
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
        self.req = self.serializer.serialize_req(**self.kwargs)
        # Exact first: a call that the pool answers embeds nothing, and asks no reranker.
        exps = await self._query(QueryType.EXACT)
        with self._logged("could not reuse an answer"):
            async for exp in self._candidates(exps):
                if exp.req == self.req and await self._accepted(exp):
                    return StoredResult(self.serializer.deserialize_resp(exp.resp))
        builder = copy.copy(self.context_builder)
        builder.exps = exps if self.query_type is QueryType.EXACT else await self._query(self.query_type)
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
        resp = self.serializer.serialize_resp(result)
        metric = Metric(time_cost=seconds * 1000)
        with self._logged("stores no cost"):
            if self.cost is not None and (cost := self.cost(result)) is not None:
                metric.money_cost = values.clean_float(float(cost), "cost")
        with self._logged("stores no score"):
            scorer = self.scorer or (SimpleScorer(self.manager.llm) if self.manager.llm else None)
            if scorer is not None:
                metric.score = Score.model_validate(await scorer.evaluate(self.req, resp), from_attributes=True)
        with self._logged("stored nothing"), long_call():
            exp = Experience(req=self.req, resp=resp, tag=self.tag, metric=metric, metadata=self.metadata or {})
            if self.failure_below is not None and metric.score and metric.score.val < self.failure_below:
                exp.exp_type = ExperienceType.FAILURE
            await in_thread(lambda: self.manager.create_exp(exp), "create_exp", id(self.manager))
            if logger.isEnabledFor(logging.DEBUG):
                line = {"uuid": str(exp.uuid), "req": exp.req, "resp": exp.resp, "tag": exp.tag}
                logger.debug("New experience: %s", json.dumps(line))
        if self.feedback and metric.score is not None:
            with self._logged("gave no feedback"):
                passing = _PASSING if self.failure_below is None else self.failure_below
                await count_uses(self.manager, self.shown, helped=metric.score.val >= passing)

    async def _query(self, query_type: QueryType) -> list[Experience]:
        # Left out when unused, since a subclass written for MetaGPT has no such parameter.
        scope = {} if self.metadata is None else {"metadata": self.metadata}
        with self._logged("read nothing"):
            return await self.manager.query_exps(self.req, query_type=query_type, tag=self.tag, **scope)
        return []

    async def _candidates(self, best: list[Experience]) -> AsyncIterator[Experience]:
        for exp in best:
            yield exp
        # What the default judge accepts is sorted first. Another judge may want any answer.
        if type(self.perfect_judge) is not SimplePerfectJudge and len(best) >= self.manager.config.top_k:
            seen = {exp.uuid for exp in best}
            async for exp in every_answer(self.manager, self.req, self.tag, self.metadata):
                if exp.uuid not in seen:
                    yield exp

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
