"""constraints-dev.txt, which pins the development environment."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PINS = [line for line in (ROOT / "constraints-dev.txt").read_text().splitlines() if not line.startswith("#")]


def test_the_lock_has_only_names_and_versions():
    assert [line for line in PINS if not re.fullmatch(r"[\w.-]+==[\w.!]+", line)] == []


def test_the_lock_pins_every_dependency_within_its_range():
    locked = {canonicalize_name(name): version for name, version in (line.split("==") for line in PINS)}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    unmet = []
    for needed in (Requirement(line) for group in groups for line in group):
        version = locked.get(canonicalize_name(needed.name))
        if needed.name != project["name"] and (version is None or version not in needed.specifier):
            unmet.append(str(needed))
    assert unmet == [], "Install these, then run `make lock`."
