"""Running a function in a forked child."""

import multiprocessing

import pytest


@pytest.fixture
def in_forked_child():
    """Returns what a function returns in a forked child. A child that hangs fails the test."""

    def run(function):
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=lambda: sender.send(function()))
        child.start()
        sender.close()
        try:
            assert receiver.poll(60), "the child hangs"
            return receiver.recv()
        finally:
            child.kill()
            child.join()

    return run
