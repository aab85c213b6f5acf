import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from memdb.concurrency.once import OncePerProcess


def test_threads_share_one_load():
    loads = []

    def load(key):
        loads.append(key)
        time.sleep(0.05)
        return key.upper()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(OncePerProcess(load), "a" * 8)) == ["A"] * 8
    assert loads == ["a"]


def test_a_failed_load_is_tried_again():
    divisors = [2, 0]
    once = OncePerProcess(lambda key: key / divisors.pop())
    with pytest.raises(ZeroDivisionError):
        once(6)
    assert once(6) == 3


def test_a_fork_during_a_load_does_not_hang_the_child(in_forked_child):
    started, finish = threading.Event(), threading.Event()

    def load(key):
        if not started.is_set():
            started.set()
            finish.wait()
        return key

    once = OncePerProcess(load)
    threading.Thread(target=once, args=("a",), daemon=True).start()
    started.wait()
    assert in_forked_child(lambda: once("a")) == "a"
    finish.set()
