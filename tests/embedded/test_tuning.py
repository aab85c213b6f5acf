import os

import pytest

from memdb.embedded import tuning


@pytest.mark.parametrize(
    ("gigabytes", "limit", "expected"), [(8, "max", "2048MB"), (64, "max", "4096MB"), (64, 2**30, "256MB")]
)
def test_buffers_take_a_quarter_of_the_memory_at_hand_up_to_a_cap(tmp_path, monkeypatch, gigabytes, limit, expected):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(tuning, "MEMORY_LIMITS", [tmp_path / "memory.max", tmp_path / "missing"])
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": gigabytes * 2**18}.get)
    assert tuning.tuned_settings()["shared_buffers"] == expected
