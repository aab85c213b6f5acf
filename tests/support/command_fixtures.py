"""Fixtures for tests of the `memdb` command."""

import pytest

import memdb
from tests.support.commands import memdb_command


@pytest.fixture
def run(url, monkeypatch):
    """Runs `memdb` on the test's database."""
    monkeypatch.setenv("MEMDB_URL", url)
    return memdb_command


@pytest.fixture
def notes(db):
    """texts/notes, which is keyword-only."""
    collection = db.texts("notes", embedder=None)
    collection.add(
        [
            memdb.Text(key="join", text="speed up a slow join", metadata={"year": 2024}),
            memdb.Text(key="disk", text="the disk is slow", metadata={"year": 2025}),
            memdb.Text(key="dog", text="a puppy barks at night", metadata={"year": 2026}),
        ]
    )
    return collection
