"""Writes that wait for a lock never take every connection or thread."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy

import memdb
from tests.support.waiting import PATIENCE, auntil, lock_waiters

WAITERS = 60


@pytest.fixture(params=["url", "engine"])
def pooled(request, url):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with memdb.connect(url if request.param == "url" else engine, embedder=None) as db:
        yield db
    engine.dispose()


def in_a_transaction(scope):
    with scope.transaction() as tx:
        return tx.messages().add("more", session="s")


@pytest.mark.parametrize("caller", ["threads", "tasks", "transactions"])
@pytest.mark.parametrize("users", [1, 30])
async def test_one_tenants_waiters_hold_up_no_other(pooled, url, caller, users):
    blocked = [("acme", f"user {number % users}") for number in range(WAITERS)]
    # With one user blocked, the rest of the same tenant go on too.
    others = [("zeta", "bob"), ("bob",), *[("acme", "bob"), ("acme",)] * (users == 1)]
    loop = asyncio.get_running_loop()
    with ThreadPoolExecutor(WAITERS) as threads, memdb.connect(url, embedder=None) as holder:
        with holder.transaction() as tx:
            for names in set(blocked):
                tx.scope(*names).messages().add("first", session="s")
            start = {
                "threads": lambda scope: loop.run_in_executor(threads, lambda: scope.messages().add("x", session="s")),
                "tasks": lambda scope: scope.messages().aadd("more", session="s"),
                "transactions": lambda scope: loop.run_in_executor(threads, in_a_transaction, scope),
            }[caller]
            waiters = asyncio.gather(*(start(pooled.scope(*names)) for names in blocked))
            await auntil(lambda: len(lock_waiters(url)) >= 3)
            await asyncio.sleep(0.5)  # for the other waiters to take all that they can
            for scope in [pooled, *(pooled.scope(*names) for names in others)]:
                assert await asyncio.wait_for(scope.messages().aadd("hello", session="s"), PATIENCE / 4) == 1
            assert not waiters.done()
        assert await waiters == [1] * WAITERS
