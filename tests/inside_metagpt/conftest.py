"""The real MetaGPT, whose LLM is a mock on loopback. Run with: make test-metagpt METAGPT=<checkout>"""

import json
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest

from tests.support.mock_openai import MockOpenAI


def stay_on_loopback(event, arguments):
    """MetaGPT's dependencies download data when they miss it, and its default LLM is OpenAI's."""
    if event == "socket.getaddrinfo" and arguments[0] not in {None, "localhost", "127.0.0.1", b"127.0.0.1", "::1"}:
        raise OSError(f"These tests reach only loopback, not {arguments[0]!r}.")


sys.addaudithook(stay_on_loopback)
_lasting = ExitStack()
_llm = _lasting.enter_context(MockOpenAI())
_root = Path(_lasting.enter_context(tempfile.TemporaryDirectory()))
_settings = {"api_key": "sk-mock", "base_url": _llm.url, "model": "gpt-4o", "stream": False, "calc_usage": False}
(_root / "config").mkdir()
(_root / "config/config2.yaml").write_text(json.dumps({"llm": _settings}))
os.environ.update(METAGPT_PROJECT_ROOT=str(_root), no_proxy="127.0.0.1")
# MetaGPT reads its config on import, and the developer's own ~/.metagpt would override the mock's.
with mock.patch.object(Path, "home", return_value=_root):
    from metagpt.config2 import config


def pytest_unconfigure():
    _lasting.close()


@pytest.fixture(autouse=True)
def _as_imported(monkeypatch, tmp_path):
    """Undoes `install` after each test, and switches the pool on for it."""
    from metagpt.exp_pool import manager
    from metagpt.memory.role_zero_memory import RoleZeroLongTermMemory
    from metagpt.tools.tool_recommend import BM25ToolRecommender

    flags = {"enabled": True, "enable_read": True, "enable_write": True, "use_llm_ranker": False}
    monkeypatch.setattr(config, "exp_pool", config.exp_pool.model_copy(update=flags))
    monkeypatch.setattr(manager, "_exp_manager", None)
    for patched, name in [(RoleZeroLongTermMemory, "_resolve_rag_engine"), (BM25ToolRecommender, "recall_tools")]:
        monkeypatch.setattr(patched, name, getattr(patched, name))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def llm():
    """The server behind MetaGPT's LLM. It gives every answer a perfect score."""
    _llm.requests.clear()
    _llm.chat = lambda prompt: '```json\n{"val": 10, "reason": "right"}\n```'
    return _llm
