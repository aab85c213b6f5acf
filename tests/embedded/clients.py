"""Other parties that use a server: a connection, and another Python process."""

import subprocess
import sys
from pathlib import Path

import psycopg


def query(server, statement):
    with psycopg.connect(server.url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def python(code, home, **options):
    """Start a process that runs `code` with `server` bound to the scratch server in `home`."""
    preamble = (
        "import os, sys; from tests.support.servers import scratch_server; server = scratch_server(sys.argv[1])\n"
    )
    return subprocess.Popen(
        [sys.executable, "-c", preamble + code, home],
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def output(process):
    out, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return out.strip()
