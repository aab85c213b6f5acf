"""Which stored answer `exp_cache` may return in place of running the function."""

from abc import abstractmethod
from typing import Any

from memdb.managers.cache.strategy import CacheStrategy
from memdb.managers.experiences.storage import score_of
from memdb.records import MAX_SCORE, Experience


class BasePerfectJudge(CacheStrategy):
    """Is shown the stored answers to the identical request, until it accepts one. It never sees a similar one."""

    @abstractmethod
    async def is_perfect_exp(self, exp: Experience, serialized_req: str, *args: Any, **kwargs: Any) -> bool:
        """Whether to reuse `exp`. `args` and `kwargs` are those of the call."""


class SimplePerfectJudge(BasePerfectJudge):
    """Accepts an identical request with a score of exactly `MAX_SCORE`."""

    async def is_perfect_exp(self, exp: Experience, serialized_req: str, *args: Any, **kwargs: Any) -> bool:
        return exp.req == serialized_req and score_of(exp) == MAX_SCORE
