import multiprocessing

import pytest

from tests.support.mock_openai import MockOpenAI


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between attempts, in seconds. They are recorded instead of slept."""
    recorded = []
    monkeypatch.setattr("memdb.inference.retries.pause", recorded.append)
    return recorded


@pytest.fixture
def endpoint(monkeypatch, pauses):
    with MockOpenAI() as server:
        server.configure(monkeypatch, llm_model="mock-chat")
        yield server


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
