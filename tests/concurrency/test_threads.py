import asyncio
import threading
from pathlib import Path

import pytest

import memdb
from memdb.concurrency import threads
from memdb.concurrency.bridge import run_sync
from memdb.concurrency.threads import in_thread
from memdb.inference import retries
from tests.support.waiting import PATIENCE, auntil


async def test_a_thousand_calls_share_a_lanes_threads_and_leave_other_lanes_free():
    gate, running = threading.Event(), set()

    def work():
        running.add(threading.current_thread())
        return gate.wait(PATIENCE)

    calls = asyncio.gather(*(in_thread(work, "busy") for number in range(1000)))
    await auntil(lambda: len(running) == threads.LANE_THREADS)
    assert await in_thread(lambda: "served", "other") == "served"
    gate.set()
    assert (await calls, len(running)) == ([True] * 1000, threads.LANE_THREADS)


async def test_calls_that_fill_a_lane_may_each_call_into_it_again():
    together = threading.Barrier(threads.LANE_THREADS)

    def outer():
        together.wait(PATIENCE)
        return run_sync(lambda: in_thread(lambda: 1, "lane"))

    calls = asyncio.gather(*(in_thread(outer, "lane") for _ in range(threads.LANE_THREADS)))
    assert sum(await asyncio.wait_for(calls, PATIENCE)) == threads.LANE_THREADS


@pytest.mark.parametrize("wait", ["backoff", "request", "coroutine"])
async def test_a_cancelled_call_leaves_its_wait(wait):
    reached, left, never = threading.Event(), threading.Event(), threading.Event()
    waits = {
        "backoff": lambda: retries.pause(2 * PATIENCE),
        "request": lambda: retries.send(lambda: never.wait(2 * PATIENCE)),
        "coroutine": lambda: run_sync(lambda: asyncio.sleep(2 * PATIENCE)),
    }

    def work():
        reached.set()
        try:
            waits[wait]()
        finally:
            left.set()

    task = asyncio.create_task(in_thread(work, "lane"))
    await auntil(reached.is_set)
    task.cancel()
    await auntil(left.is_set)
    never.set()
    await asyncio.wait([task])
    assert task.cancelled()


def test_nothing_uses_the_loops_default_executor():
    sources = {file: file.read_text("utf-8") for file in Path(memdb.__file__).parent.rglob("*.py")}
    assert [file.name for file, text in sources.items() if "to_thread" in text or "run_in_executor" in text] == []
