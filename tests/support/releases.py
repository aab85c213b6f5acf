"""Runs Python under the code of a released commit, taken from git, with today's dependencies."""

import ast
import json
import os
import select
import subprocess
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FIRST_RELEASE = "e89043b"
SECOND_RELEASE = "85de25d"
_REPLY_SECONDS = 300


def pytest_configure(config):
    config.addinivalue_line("markers", "released: runs release 0.1.0, which needs PostgreSQL 17 or later")


def pytest_itemcollected(item):
    if "released" in getattr(item, "fixturenames", ()):
        item.add_marker("released")


def unpack(commit, folder, *more_paths):
    archive = subprocess.run(
        ["git", "archive", commit, "memdb", "migrations", *more_paths], cwd=ROOT, capture_output=True
    )
    assert archive.returncode == 0, f"{archive.stderr.decode()}The tests need a clone with its whole history."
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@contextmanager
def python_in(folder):
    """One process that imports memdb from `folder`, as a function `run(code, **variables)`.

    Names last from call to call. The variables, and the value of a last expression, which is returned, pass as JSON.
    """
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}
    command = [sys.executable, "-m", __name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes) as process:

        def run(code, **variables):
            print(json.dumps([code, variables]), file=process.stdin, flush=True)
            assert select.select([process.stdout], [], [], _REPLY_SECONDS)[0], f"The release hangs in: {code}"
            reply = process.stdout.readline()
            assert reply, f"The release's process ended in: {code}"
            value, failure = json.loads(reply)
            assert failure is None, f"The release failed:\n{failure}"
            return value

        try:
            assert Path(run("import memdb; memdb.__file__")).resolve().is_relative_to(folder.resolve())
            yield run
        finally:
            process.kill()


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """The folder with the code of 0.1.0, and with its own `tests.embedders`."""
    return unpack(FIRST_RELEASE, tmp_path_factory.mktemp("release"), "tests/embedders.py")


@pytest.fixture
def released(first_release):
    """Runs code in one process of memdb 0.1.0, as in `released("memdb.connect(url).texts().count()", url=url)`."""
    with python_in(first_release) as run:
        yield run


def _serve():
    replies, sys.stdout = sys.stdout, sys.stderr
    names = {"__name__": "snippet"}
    for line in sys.stdin:
        code, variables = json.loads(line)
        names.update(variables)
        try:
            tree = ast.parse(code)
            last = ast.unparse(tree.body.pop()) if isinstance(tree.body[-1], ast.Expr) else "None"
            exec(compile(tree, "<snippet>", "exec"), names)
            reply = json.dumps([eval(last, names), None])
        except Exception:
            reply = json.dumps([None, traceback.format_exc()])
        print(reply, file=replies, flush=True)


if __name__ == "__main__":
    _serve()
