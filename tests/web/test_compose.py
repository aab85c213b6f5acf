"""The services of docker-compose.yml, as Compose reads them. No image is built."""

import click
import pytest

from memdb.cli import cli
from tests.test_compose import compose_config

pytestmark = pytest.mark.system


def test_web_and_learn_run_commands_that_exist_after_the_migration():
    services = compose_config(COMPOSE_PROFILES="web,learn", MEMDB_LLM_MODEL="small")["services"]
    for name in ("migrate", "web", "learn"):
        verb, *arguments = services[name]["command"]
        assert cli.get_command(click.Context(cli), verb).make_context(verb, arguments).info_name == name
        assert services[name]["environment"]["PGPASSWORD"] == services["postgres"]["environment"]["POSTGRES_PASSWORD"]
    for name in ("web", "learn"):
        assert services[name]["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
    assert [(port["host_ip"], port["target"]) for port in services["web"]["ports"]] == [("127.0.0.1", 8765)]
    assert services["learn"]["environment"]["MEMDB_LLM_MODEL"] == "small"
