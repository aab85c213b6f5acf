"""Without its library, an adapter names the extra that brings it."""

import importlib
import sys
import tomllib
from pathlib import Path

import pytest

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]


@pytest.mark.parametrize(
    ("adapter", "library", "extra"),
    [
        ("langgraph", "langgraph.store.base", "langgraph"),
        ("openai_agents", "agents", "openai-agents"),
        ("langchain_agents", "langchain.agents.middleware", "langchain-agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("google_adk", "google.adk.events", "google-adk"),
        ("anthropic", "anthropic.lib.tools", "anthropic"),
    ],
)
def test_the_error_names_the_extra(monkeypatch, adapter, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"memdb.integrations.{adapter}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=f'extra "{extra}"'):
        importlib.import_module(f"memdb.integrations.{adapter}")
    assert extra in PROJECT["optional-dependencies"]
