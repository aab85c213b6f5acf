"""Clients that run random operations in every way that memdb offers, and hold each result against their model."""

import asyncio
import itertools
import random
import threading
import time
from collections import Counter
from contextlib import asynccontextmanager, nullcontext, suppress

import asyncpg
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

import memdb
from memdb.concurrency.cancellation import TimedOut
from tests.model.operations import ANYTHING, OPERATIONS, READERS, check_together, set_up
from tests.support.audit import faults
from tests.support.databases import run_sql
from tests.support.embedders import WordEmbedder
from tests.support.waiting import PATIENCE

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
# What the test's own connections raise when the server goes away.
OUTAGES = (memdb.ServerError, sqlalchemy.exc.SQLAlchemyError, asyncpg.PostgresError, asyncpg.InterfaceError, OSError)


class RolledBack(Exception):
    pass


class SlowEmbedder(WordEmbedder):
    """Slow enough for a cancellation to arrive while it runs."""

    def embed_documents(self, texts):
        time.sleep(0.002)
        return [self.embed_query(text) for text in texts]


class Client:
    def __init__(self, name, db, url, seed, outages):
        self.name, self.db, self.outages = name, db, outages
        self.url = sqlalchemy.make_url(url)
        self.seed, self.random = seed, None
        self.embedders = [SlowEmbedder("first"), SlowEmbedder("second", 16)]
        self.model, self.tally, self.trail = {}, Counter(), []
        self.one_snapshot = False

    @property
    def embedder(self):
        return self.embedders[0]

    async def run(self, turns):
        for turn in turns:
            # Seeded anew, so that a collision in one turn does not change what the later ones choose.
            self.random = random.Random(f"{self.seed} {self.name} {turn}")
            await self.take_turn()

    async def take_turn(self):
        way = self.random.choice(["alone"] * 6 + ["transaction", "atransaction", "using", "using async"])
        draft, self.trail = dict(self.model), [way]
        try:
            if way == "alone":
                await self.step(self.db, draft, joined=False, sync=self.random.random() < 0.5)
            elif not await self.maybe_cancelled(self.transaction(way, draft), 0.3 * (way == "atransaction")):
                return self.settle(self.model, draft)
            self.model = draft
            self.tally[way] += 1
        except Exception as error:
            self.settle(self.model, draft if self.may_have_landed(error) else self.model)

    async def transaction(self, way, draft):
        async with self.opened(way) as handle:
            for _ in range(self.random.randint(1, 4)):
                sync = way == "transaction" or (way != "using async" and self.random.random() < 0.5)
                await self.step(handle, draft, joined=True, sync=sync, readable=way != "using async")
            if self.random.random() < 0.2:
                raise RolledBack

    @asynccontextmanager
    async def opened(self, way):
        level, driver = self.random.choice(LEVELS), self.random.choice(["psycopg", "asyncpg"])
        options = {"isolation_level": level, "poolclass": sqlalchemy.NullPool}
        self.trail.append(f"{level}, {driver}")
        self.one_snapshot = way.startswith("using") and level != "READ COMMITTED"
        if way == "transaction":
            with self.db.transaction() as handle:
                yield handle
        elif way == "atransaction":
            async with self.db.atransaction() as handle:
                yield handle
        elif way == "using":
            with sqlalchemy.create_engine(self.url.set(drivername="postgresql+psycopg"), **options).begin() as lent:
                yield self.db.using(lent)
        else:
            async with create_async_engine(self.url.set(drivername=f"postgresql+{driver}"), **options).begin() as lent:
                yield self.db.using(lent)

    async def step(self, handle, model, *, joined, sync, readable=True):
        allowed = [operation for operation in OPERATIONS if operation.in_transactions or not joined]
        if joined and self.one_snapshot:
            # erase refuses such a transaction, whose snapshot could hide a collection from it.
            allowed = [operation for operation in allowed if operation.plan.__name__ != "erase"]
        [operation] = self.random.choices(allowed, [operation.weight for operation in allowed])
        before = dict(model)
        step = operation.plan(self, model)
        self.trail.append((step.verb, "sync" if sync else "async", step.args, step.kwargs))

        async def call():
            verb = getattr(step.target(handle), step.verb if sync else f"a{step.verb}")
            result = verb(*step.args, **step.kwargs) if sync else await verb(*step.args, **step.kwargs)
            assert step.expected is ANYTHING or step.view(result) == step.expected, (step.view(result), step.expected)
            self.tally[operation.plan.__name__] += 1

        if not await self.maybe_cancelled(call(), 0 if sync else 0.3):
            if not readable:
                raise RolledBack  # the readers are sync, which an async session does not allow
            found = self.observe(handle) if joined else self.observe_when_up()
            self.compare(found, before, model)
            model.clear()
            model.update(found)

    async def maybe_cancelled(self, coroutine, chance):
        """Returns whether it ran to its end."""
        cancel, delay = self.random.random() < chance, self.random.expovariate(200)
        if not cancel:
            await coroutine
            return True
        try:
            async with asyncio.timeout(delay) as timer:
                await coroutine
        except TimeoutError:
            if not timer.expired():
                raise
            self.tally["cancelled"] += 1
            self.trail.append("cancelled")
            return False
        return True

    def may_have_landed(self, error):
        """Raises the error again unless it is one that a correct memdb may give here."""
        self.tally[type(error).__name__] += 1
        self.trail.append(repr(error))
        if isinstance(error, TimedOut):
            raise error
        if isinstance(error, memdb.EmbedderMismatchError):
            self.embedders.reverse()  # another client has reembedded
            return False
        collided = getattr(getattr(error, "orig", None), "sqlstate", None) == "40001"
        if collided or isinstance(error, RolledBack | memdb.ConflictError | memdb.ErasedError):
            return False
        if self.outages and isinstance(error, OUTAGES):
            return (
                not isinstance(error, memdb.MemdbError) or "may or may not" in str(error) or "cancelled" in self.trail
            )
        raise error

    def settle(self, before, after):
        found = self.observe_when_up()
        self.compare(found, before, after)
        self.model = found

    def compare(self, found, before, after):
        differences = [sorted(found.items() ^ model.items(), key=str) for model in (before, after)]
        assert not all(differences), f"It is neither absent nor whole: {differences}"

    def observe(self, handle):
        return {(name, key): value for name, read in READERS.items() for key, value in read(self, handle).items()}

    def observe_when_up(self):
        deadline = time.monotonic() + PATIENCE
        while self.outages and time.monotonic() < deadline:
            with suppress(memdb.ServerError):
                return self.observe(self.db)
            time.sleep(0.05)
        return self.observe(self.db)


def run_clients(url, seed, turns, *, count=4, outages=None):
    """Run the clients side by side, each over `turns()`, and check the database. Returns a tally of what they did.

    `outages` is a context manager, inside which the server may go away.
    """
    run_sql(url, f"alter database {sqlalchemy.make_url(url).database} set deadlock_timeout = '50ms'")
    with memdb.connect(url, embedder=SlowEmbedder("first")) as db:
        # Two share a Database, as threads do. The others stand for processes.
        pools = [db, db, *(memdb.connect(url, embedder=SlowEmbedder("first")) for _ in range(count - 2))]
        clients = [Client(f"c{n}", pool, url, seed, outages is not None) for n, pool in enumerate(pools)]
        failures = []

        def run(client):
            try:
                asyncio.run(client.run(itertools.takewhile(lambda _: not failures, turns())))
            except BaseException as error:
                error.add_note(f"Seed {seed}, client {client.name}, in: {client.trail}")
                failures.append(error)

        set_up(db, clients)
        threads = [threading.Thread(target=run, args=[client], daemon=True) for client in clients]
        with outages or nullcontext():
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        for pool in pools[2:]:
            pool.close()
        if failures:
            raise failures[0]
        _check(db, url, clients)
    return sum((client.tally for client in clients), Counter())


def _check(db, url, clients):
    for client in clients:
        assert client.observe(db) == client.model
    check_together(db, clients)
    assert [finding for finding in db.doctor() if finding.is_problem] == []
    # The audit knows of one set of vectors for a collection, and a cancelled reembed leaves a second.
    if run_sql(url, "select 1 from memdb.vector_sets where state = 'building'"):
        db.texts("shared").reembed(SlowEmbedder("last"))
    assert faults(url) == {}
