"""PostgreSQL's and Alembic's own commands, as a deploy runs them."""

import functools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.servers import scratch_server

ROOT = Path(__file__).parents[2]


@functools.cache
def _programs():
    with tempfile.TemporaryDirectory() as folder:
        server = scratch_server(Path(folder))
        server.run("psql", "--version")
        return server.bin


def psql(url, script):
    command = [_programs() / "psql", "--no-psqlrc", "--quiet", "--dbname", url]
    return subprocess.run(command, input=script, capture_output=True, encoding="utf-8")


def schema_of(url):
    command = [_programs() / "pg_dump", "--schema-only", "--restrict-key=same", "--dbname", url]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def sort_columns(dump):
    """ADD COLUMN puts a column last, wherever today's file has it."""

    def in_order(table):
        return "\n".join([table[1], *sorted(line.rstrip(",") for line in table[2].splitlines()), ")"])

    # pg_dump lists a table's statistics targets in the order of its columns too.
    targets = r"^(ALTER TABLE ONLY \S+ ALTER COLUMN .*\n)+"
    dump = re.sub(targets, lambda run: "".join(sorted(run[0].splitlines(keepends=True))), dump, flags=re.MULTILINE)
    return re.sub(r"^(CREATE TABLE \S+ \()\n(.*?)\n\)", in_order, dump, flags=re.MULTILINE | re.DOTALL)


def start_alembic(url, *arguments, folder=ROOT):
    return subprocess.Popen(
        [sys.executable, "-m", "alembic", *arguments],
        cwd=folder,
        env=os.environ | ({} if url is None else {"MEMDB_URL": url}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def alembic(url, *arguments, folder=ROOT):
    """The status and the output."""
    process = start_alembic(url, *arguments, folder=folder)
    output, _ = process.communicate(timeout=300)
    return process.returncode, output
