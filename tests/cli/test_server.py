import psycopg
import pytest

from memdb.embedded import default_server
from tests.support.commands import memdb_command as run
from tests.support.servers import programs_cache


@pytest.fixture
def server():
    server = default_server()
    server.home.mkdir()
    programs_cache().mkdir(parents=True, exist_ok=True)
    (server.home / "programs").symlink_to(programs_cache())
    yield server
    server.stop()


def test_the_embedded_server_starts_reports_and_stops(server):
    assert run("server", "status").status == 3
    started = run("server", "start")
    assert (started.status, f"The data is in {server.data}" in started.err) == (0, True)
    status = run("server", "status", "--json")
    assert (status.status, status.json["running"], status.json["data"]) == (0, True, str(server.data))
    with psycopg.connect(run("server", "url").out.strip()) as connection:
        assert connection.info.server_version // 10_000 == status.json["version"] == 18
        assert connection.execute("select count(*) from memdb_report.collections").fetchone() == (0,)
    assert [run("server", "stop").out for _ in range(2)] == ["Stopped.\n", "It was not running.\n"]
    assert "not running" in run("server", "url").err


def test_it_does_not_pretend_to_control_another_server(monkeypatch):
    assert run("--url", "postgresql:///other", "server", "stop").status == 2
    monkeypatch.setenv("MEMDB_URL", "postgresql:///other")
    assert "MEMDB_URL is set" in run("server", "status").err
