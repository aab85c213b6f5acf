"""memdb in a second environment, which holds the versions that MetaGPT 1.0 pins."""

import hashlib
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import filelock
import platformdirs
import pytest

pytestmark = pytest.mark.system

PROJECT = Path(__file__).parents[2]
PINS = {
    "alembic": "1.14.1",
    "llama-index-core": "0.10.15",
    "numpy": "1.26.4",
    "openai": "1.64.0",
    "pydantic": "2.9.2",
    "pydantic-settings": "2.8.1",
    "python-docx": "0.8.11",
    "rich": "13.6.0",
    "typer": "0.9.0",
    "typing-extensions": "4.11.0",
}
TEST_TOOLS = ["hypothesis", "pytest", "pytest-asyncio"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, check=False, **options)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
    return done.stdout


@pytest.fixture(scope="session")
def python():
    """Built once for each set of requirements, which pip must resolve together with the pins."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = sys.version, PINS, TEST_TOOLS, project["dependencies"], extras["llama-index"], extras["openai"]
    name = f"metagpt-{hashlib.sha256(repr(wanted).encode()).hexdigest()[:12]}"
    folder = platformdirs.user_cache_path("memdb", ensure_exists=True) / "test-environments" / name
    python = folder / "bin" / "python"
    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            run(sys.executable, "-m", "venv", "--clear", folder)
            pins = [f"{package}=={version}" for package, version in PINS.items()]
            run(python, "-m", "pip", "install", "--no-compile", f"{PROJECT}[llama-index,openai]", *pins, *TEST_TOOLS)
            # The tests import the checkout, so no stale copy may stay behind.
            run(python, "-m", "pip", "uninstall", "--yes", "memdb")
            (folder / "complete").touch()
    return python


def test_memdb_migrates_embeds_and_searches_beside_the_pins(python, create_database):
    script = """
import sys
from importlib.metadata import version
import memdb, memdb.cli, memdb.documents

with memdb.connect(sys.argv[1]) as db:
    db.migrate()
    manager = memdb.SkillManager(db=db)
    manager.add_skills([memdb.Skill(name="chef", desc="Bake bread"), memdb.Skill(name="vet", desc="Heal animals")])
    print(manager.retrieve_skill("my dog is ill")[0].name, *map(version, sys.argv[2:]))
"""
    assert run(python, "-c", script, create_database(), *PINS, cwd=PROJECT).split() == ["vet", *PINS.values()]


def test_managers_and_the_llama_index_retriever_pass_their_tests_beside_the_pins(python, admin_url):
    files = [
        "tests/test_signatures.py",
        "tests/managers/skills/test_manager.py",
        "tests/managers/retrievers/test_retriever.py",
        "tests/integrations/test_llama_index.py",
    ]
    environment = os.environ | {"MEMDB_TEST_URL": admin_url, "PYTEST_ADDOPTS": ""}
    summary = run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files, cwd=PROJECT, env=environment)
    assert " passed" in summary.splitlines()[-1]
