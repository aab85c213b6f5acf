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
