import asyncio
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar, copy_context

import pytest

from memdb.concurrency.bridge import calling_loop, run_sync

request = ContextVar("request")


async def current_loop():
    return asyncio.get_running_loop()


def test_sync_calls_share_one_loop_so_a_client_keeps_working():
    first = run_sync(current_loop)
    assert run_sync(current_loop) is first
    assert first.is_running()


async def test_a_worker_thread_uses_the_callers_loop():
    calling_loop.set(asyncio.get_running_loop())
    assert await asyncio.to_thread(run_sync, current_loop) is asyncio.get_running_loop()


async def test_nested_calls_never_wait_on_a_loop_that_they_block():
    async def nested():
        return asyncio.get_running_loop(), run_sync(current_loop)

    calling_loop.set(asyncio.get_running_loop())
    assert len({asyncio.get_running_loop(), *run_sync(nested)}) == 3


async def test_context_variables_reach_the_coroutine():
    async def read():
        return request.get()

    request.set("abc")
    calling_loop.set(asyncio.get_running_loop())
    assert (run_sync(read), await asyncio.to_thread(run_sync, read)) == ("abc", "abc")


def test_a_finished_calling_loop_is_passed_over():
    context = copy_context()
    context.run(calling_loop.set, asyncio.run(current_loop()))
    assert context.run(run_sync, current_loop) is run_sync(current_loop)


def test_a_worker_is_released_when_the_callers_loop_ends():
    async def abandon(pool):
        started = asyncio.Event()

        async def forever():
            started.set()
            await asyncio.Event().wait()

        calling_loop.set(asyncio.get_running_loop())
        worker = pool.submit(copy_context().run, run_sync, forever)
        await started.wait()
        return worker

    with ThreadPoolExecutor(1) as pool, pytest.raises(CancelledError):
        asyncio.run(abandon(pool)).result(10)


def test_works_on_both_sides_of_a_fork(in_forked_child):
    def call():
        return run_sync(lambda: asyncio.sleep(0.01, "done"))

    assert (call(), in_forked_child(call), call()) == ("done", "done", "done")
