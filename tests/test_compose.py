import json
import subprocess
from pathlib import Path

import pytest

from memdb.embedded.programs import install
from tests.support.servers import programs_cache

pytestmark = pytest.mark.system
ROOT = Path(__file__).parents[1]


def compose_config(**environment):
    prefix = programs_cache() / "docker-compose"
    install(prefix, ["docker-compose >=2"])
    command = [prefix / "bin" / "docker-compose", "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)


def test_the_service_keeps_its_data_reports_its_health_and_stays_on_loopback():
    config = compose_config()
    service = config["services"]["postgres"]
    assert service["image"] == "pgvector/pgvector:pg18"
    assert [(port["host_ip"], port["published"], port["target"]) for port in service["ports"]] == [
        ("127.0.0.1", "5432", 5432)
    ]
    [volume] = service["volumes"]
    assert (volume["type"], volume["target"]) == ("volume", "/var/lib/postgresql")
    assert volume["source"] in config["volumes"]
    assert service["healthcheck"]["test"][:3] == ["CMD", "pg_isready", "--host=127.0.0.1"]
    assert int(service["shm_size"]) == 2**30


def test_the_documented_url_has_a_role_that_is_not_named_after_a_schema():
    service = compose_config()["services"]["postgres"]
    role, password, database = (service["environment"][f"POSTGRES_{name}"] for name in ("USER", "PASSWORD", "DB"))
    assert role not in {"memdb", "memdb_report"}
    assert f"--username={role}" in service["healthcheck"]["test"]
    for page in ("docker-compose.yml", "docs/embedded-server.md"):
        assert f"MEMDB_URL=postgresql://{role}:{password}@127.0.0.1:5432/{database}" in (ROOT / page).read_text()


def test_port_and_password_can_be_chosen():
    service = compose_config(MEMDB_PORT="6543", MEMDB_PASSWORD="other")["services"]["postgres"]
    assert service["ports"][0]["published"] == "6543"
    assert service["environment"]["POSTGRES_PASSWORD"] == "other"


def test_the_citus_profile_has_a_coordinator_that_adds_two_workers():
    assert list(compose_config()["services"]) == ["postgres"]
    config = compose_config(COMPOSE_PROFILES="citus")
    coordinator = config["services"]["coordinator"]
    assert [(port["host_ip"], port["published"]) for port in coordinator["ports"]] == [("127.0.0.1", "5433")]
    assert list(coordinator["depends_on"]) == ["worker-1", "worker-2"]
    for name in coordinator["depends_on"]:
        worker = config["services"][name]
        assert f"citus_add_node('{name}', 5432)" in config["configs"][coordinator["configs"][0]["source"]]["content"]
        assert "ports" not in worker and "wal_level=logical" in worker["command"]
        assert worker["environment"]["PGPASSWORD"] == coordinator["environment"]["POSTGRES_PASSWORD"]
        assert [volume["source"] for volume in worker["volumes"]] == [name]
