"""What can be tested without MetaGPT. The rest is in tests/inside_metagpt, which `make test-metagpt` runs."""

import sys

import pytest

import memdb
from memdb.integrations.metagpt import install


def test_a_missing_metagpt_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "metagpt", None)
    with pytest.raises(memdb.MemdbError, match="needs the package metagpt"):
        install()
