"""Random verbs from several clients, against a plain dict. The verbs are in tests/model/operations.py."""

import pytest

import memdb
from tests.model.clients import run_clients
from tests.support.thresholds import SMALL


def test_the_database_agrees_with_the_model(url, thresholds):
    thresholds(**SMALL)
    tally = run_clients(url, seed=1, turns=lambda: range(70))
    assert {"alone", "transaction", "atransaction", "using", "using async", "cancelled", "add"} <= tally.keys()
    assert {"extract", "correct", "overtaken_extract", "erase", "learn", "forget"} <= tally.keys()


def test_the_model_notices_a_write_that_is_lost(url, monkeypatch):
    add = memdb.Texts.add
    monkeypatch.setattr(memdb.Texts, "add", lambda self, items, **options: add(self, items[:3], **options))
    with pytest.raises(AssertionError):
        run_clients(url, seed=1, turns=lambda: range(70))
