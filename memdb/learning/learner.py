"""`learn`: one pass over the work that is due."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field

from memdb.connections.long_calls import long_call
from memdb.connections.provider import Provider
from memdb.engine import values
from memdb.engine.catalog import Scope
from memdb.errors import ErasedError, InvalidInputError, MemdbError, SchemaError, ServerError
from memdb.inference.llms import LLM, as_llm
from memdb.learning.failures import Fault, failure_of
from memdb.learning.leases import Lease
from memdb.learning.queue import Job, forgive, read_due
from memdb.learning.steps import Steps

logger = logging.getLogger("memdb")

# A pass ends after this many failures in a row that show a model to be down, or this many that may.
_MOST_OUTAGES, _MOST_UNCLEAR = 2, 10
# What is due is listed again, so that new work gets its turn, once the steps have taken this many times as long.
_WORK_FOR_A_LISTING = 10


@dataclass(frozen=True)
class Learned:
    """How many facts and lessons were written, and how many sessions or batches of experiences failed."""

    facts: int = 0
    lessons: int = 0
    failed: int = 0
    # The calls of the LLM that were made or, in a dry run, would be.
    calls: int = field(default=0, compare=False)


def learn(
    provider: Provider,
    scope: Scope,
    steps: Steps,
    llm: object | None,
    *,
    max_calls: int | None,
    dry_run: bool,
    retry: bool,
    backoff: bool,
) -> Learned:
    if provider.joined:
        raise InvalidInputError("learn() runs transactions of its own. Call it outside transaction() and using().")
    most = float("inf") if max_calls is None else values.clean_integer(max_calls, "max_calls", 0)
    if dry_run:
        due = provider.read(lambda c: read_due(c, scope, backoff=backoff and not retry, set_aside=retry), primary=True)
        return Learned(calls=int(min(most, sum(map(steps.calls_due, due.jobs)))))
    if (model := as_llm(llm)) is None:
        raise InvalidInputError("learn has no LLM. Pass llm=, or set MEMDB_LLM_MODEL to use an endpoint.")
    if retry:
        provider.write(lambda connection: forgive(connection, scope))
    return _Pass(provider, steps, _Counted(model), most).run(scope, backoff)


class _Counted(LLM):
    def __init__(self, model: LLM) -> None:
        self._model = model
        self.calls = self.answers = 0

    def ask(self, prompt: str) -> str:
        self.calls += 1
        reply = self._model.ask(prompt)
        self.answers += 1
        return reply


class _Pass:
    def __init__(self, provider: Provider, steps: Steps, llm: _Counted, most_calls: float) -> None:
        self._provider, self._steps, self._llm, self._most_calls = provider, steps, llm, most_calls
        self._facts = self._lessons = self._failed = 0
        # The jobs that this pass leaves alone, since they have failed or cannot go on.
        self._given_up: set[Job] = set()
        # The jobs on which the LLM has answered, and the failures since its last answer.
        self._answered: set[Job] = set()
        self._outages = 0
        self._unclear: list[Job] = []

    def run(self, scope: Scope, backoff: bool) -> Learned:
        """It ends with the work that was due at its start, however much is added meanwhile."""
        horizon = None
        while self._goes_on():
            began = time.monotonic()
            due = self._provider.read(lambda c: read_due(c, scope, backoff=backoff), primary=True)
            stale_at = began + (1 + _WORK_FOR_A_LISTING) * (time.monotonic() - began)
            horizon = horizon or max((job.newest for job in due.jobs), default=0)
            closed = set(self._given_up)
            if not any(job.oldest <= horizon and job not in closed for job in due.jobs):
                break
            for job in due.turns(closed):
                if not self._step(job):
                    closed.add(job)
                if not self._goes_on() or time.monotonic() > stale_at:
                    break
        # A job that fails alone is at fault if the LLM has answered on another, or it was at fault before.
        if len(self._unclear) == 1 and (self._answered - set(self._unclear) or self._unclear[0].strikes):
            self._strike_unclear()
        return Learned(self._facts, self._lessons, self._failed, self._llm.calls)

    def _goes_on(self) -> bool:
        is_down = self._outages >= _MOST_OUTAGES or len(self._unclear) >= _MOST_UNCLEAR
        return self._llm.calls < self._most_calls and not is_down

    # The call begins before the lease is taken, so an erase either leaves nothing to lease or refuses the write.
    @long_call()
    def _step(self, job: Job) -> bool:
        """Returns whether the job has more to do."""
        lease, llm = Lease(self._provider, job), self._llm
        if not lease.take():
            self._given_up.add(job)
            return False
        calls, answers = llm.calls, llm.answers
        try:
            with lease.renewed():
                step = self._steps.take(job, llm)
        except BaseException as error:
            self._given_up.add(job)
            if not isinstance(error, MemdbError) or isinstance(error, ServerError | SchemaError):
                with suppress(MemdbError):
                    lease.release()
                raise
            if llm.answers > answers:
                self._note_answer(job)
            if not isinstance(error, ErasedError):
                self._note_failure(job, lease, error, in_llm=llm.calls - calls > llm.answers - answers)
            return False
        self._facts += step.facts
        self._lessons += step.lessons
        if not lease.finish(step.marks) and llm.calls == calls:
            # A writer's open transaction holds its marks.
            self._given_up.add(job)
            return False
        if llm.answers > answers:
            self._note_answer(job)
        # After a success the job has no failures, so one that had some must be listed again.
        return not step.last and not job.failures

    def _note_answer(self, job: Job) -> None:
        self._answered.add(job)
        self._outages = 0
        self._strike_unclear()

    def _strike_unclear(self) -> None:
        while self._unclear:
            Lease(self._provider, self._unclear.pop()).strike()

    def _note_failure(self, job: Job, lease: Lease, error: MemdbError, *, in_llm: bool) -> None:
        fault, reason = failure_of(error, in_llm=in_llm)
        if fault in (Fault.SESSION, Fault.UNCLEAR) and (batch := self._steps.split(job)):
            lease.finish({})
            self._given_up.remove(job)
            self._given_up.add(job := batch)
            (lease := Lease(self._provider, job)).take()
        lease.fail(reason)
        self._failed += 1
        logger.warning("Learning from %s/%s failed. %s", job.address.kind, job.address.name, reason)
        logger.debug("Its whole error follows.", exc_info=error)
        if fault is Fault.SESSION:
            lease.strike()
        elif fault is Fault.OUTAGE:
            self._outages += 1
        elif fault is Fault.UNCLEAR:
            self._unclear.append(job)
