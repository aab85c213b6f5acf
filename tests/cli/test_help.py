"""What `--help` shows."""

import click

from memdb.cli import cli
from tests.support.commands import memdb_command


def paths(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        below = paths(command) if isinstance(command, click.Group) else [()]
        yield from ((name, *rest) for rest in below)


def test_each_command_shows_an_example_of_itself():
    commands = list(paths(cli))
    shown = {path: memdb_command(*path, "--help").out.partition("Example")[2] for path in commands}
    assert ("server", "start") in commands
    assert [path for path in commands if f"memdb {' '.join(path)}" not in shown[path]] == []
