"""Settings for every test. The shared fixtures are in tests/support."""

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.releases",
    "tests.support.citus",
    "tests.support.databases",
    "tests.support.command_fixtures",
    "tests.support.thresholds",
    "tests.support.forks",
]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No test reaches the developer's own database, embedded server or LLM."""
    for name in ("MEMDB_URL", "MEMDB_EMBEDDED", "MEMDB_LLM_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MEMDB_HOME", str(tmp_path / "memdb-home"))
