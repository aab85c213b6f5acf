"""Runs the `memdb` command, in this process or in one of its own."""

import json
import subprocess
import sys
from dataclasses import dataclass

from click.testing import CliRunner

from memdb.cli import main

COMMAND = [sys.executable, "-m", "memdb.cli"]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def memdb_command(*arguments, stdin=b"", terminal=False):
    """With `terminal`, standard input claims to be one."""
    runner = CliRunner()
    runner.mix_stderr = False  # click 8.1 would give one stream for both
    with runner.isolation(input=stdin) as streams:
        sys.stdin.isatty = lambda: terminal
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as end:
            status = end.code
        sys.stdout.flush()
        sys.stderr.flush()
        return Ran(status, streams[0].getvalue().decode(), streams[1].getvalue().decode())


def start_memdb(*arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes | options)


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)
