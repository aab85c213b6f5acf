"""memdb with no extras, in a new environment outside the checkout, from a wheel and from git."""

import json
import os
import pwd
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import json_lines

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[1]
AS_ROOT = os.geteuid() == 0
# Root's own Python may be in root's home, which an ordinary user cannot enter.
PYTHON = "/usr/bin/python3" if AS_ROOT and Path(sys.base_prefix).is_relative_to(Path.home()) else sys.executable
ROWS = json_lines(
    {"req": "Two pipes fill a tank in six hours", "resp": "3", "split": "train"},
    {"req": "Ann buys five apples", "resp": "5", "split": "test"},
)


def call(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran


@pytest.fixture(scope="module", params=["wheel", "git"])
def environment(request):
    with tempfile.TemporaryDirectory(prefix="memdb-install-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        source = f"git+{ROOT.as_uri()}"
        if request.param == "wheel":
            # By way of the source distribution, which shows that it is complete too.
            call(sys.executable, "-m", "build", "--outdir", folder, ROOT)
            [source] = folder.glob("*.whl")
        call(PYTHON, "-m", "venv", "--without-pip", folder / "venv")
        call(sys.executable, "-m", "pip", "--python", folder / "venv/bin/python", "install", source, umask=0o022)
        yield folder / "venv"


@pytest.mark.parametrize("user", ["root", "nobody"] if AS_ROOT else [pwd.getpwuid(os.geteuid()).pw_name])
def test_the_commands_work_from_a_bare_install(environment, user):
    account = pwd.getpwnam(user)
    switch = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if AS_ROOT else {}
    with tempfile.TemporaryDirectory(prefix="memdb-home-") as home:
        os.chown(home, account.pw_uid, account.pw_gid)
        personal = ("MEMDB_", "XDG_", "PYTHON", "HF_HOME", "HF_HUB_CACHE")
        variables = {name: value for name, value in os.environ.items() if not name.startswith(personal)}

        def memdb(*arguments, rows=""):
            program = environment / "bin" / "memdb"
            return call(program, *arguments, input=rows, cwd=home, env=variables | {"HOME": home}, **switch)

        try:
            added = memdb("add", "experiences/math", rows=ROWS)
            assert added.stdout == "Added 2 records to experiences/math.\n"
            assert f"The data is in {Path(home).resolve()}" in added.stderr
            best, other = json.loads(memdb("search", "experiences/math", "hoses and a pool", "--json").stdout)
            assert (best["item"]["resp"], best["item"]["metadata"]) == ("3", {"split": "train"})
            assert best["vector_score"] > other["vector_score"] + 0.1
            assert memdb("count", "experiences/math").stdout == "2\n"
            assert memdb("clear", "experiences/math", "--yes").stdout == "Removed 2 records from experiences/math.\n"
        finally:
            memdb("server", "stop")


def test_a_bare_install_is_typed_and_brings_no_torch(environment):
    [packages] = environment.glob("lib/python*/site-packages")
    assert [(packages / name).exists() for name in ("memdb/py.typed", "torch")] == [True, False]
