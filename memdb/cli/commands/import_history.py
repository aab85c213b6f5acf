"""`memdb import`."""

import click

import memdb
from memdb.cli.input.options import (
    EmbedderArgument,
    embedder_option,
    example,
    handle,
    in_scope,
    json_option,
    language_option,
    scope_option,
    url_option,
)
from memdb.cli.output import print_json, say
from memdb.cli.progress import progress_bar
from memdb.formats.display import counted, some


@click.command("import", epilog=example("import chatgpt-export.zip --scope alice", "import ~/.claude/projects"))
@click.argument("file", type=click.Path())
@click.option("--name", default="default", metavar="NAME", help="Store in messages/NAME or facts/NAME.")
@click.option("--tool-output", is_flag=True, help="Keep what tools returned, too.")
@scope_option
@embedder_option
@language_option
@json_option
@url_option
def import_history(
    file: str, name: str, tool_output: bool, embedder: EmbedderArgument, language: str | None, as_json: bool
) -> None:
    """Bring in an export of ChatGPT, Claude, Open WebUI, Claude Code or mem0.

    FILE is a zip archive, a JSON file or a folder, as it was downloaded. Chats become messages, and mem0's memories
    become facts, in a scope for each user. Running it again, or on a newer export, adds nothing twice.
    """
    with progress_bar() as progress:
        report = handle().import_history(
            file, name=name, tool_output=tool_output, embedder=embedder, language=language, progress=progress
        )
    if as_json:
        print_json(report.model_dump())
    else:
        _print(report, name)


def _print(report: "memdb.ImportReport", name: str) -> None:
    added = [
        f"{counted(count, noun)} to {noun}s/{name}"
        for noun, count in (("message", report.messages), ("fact", report.facts))
        if count
    ]
    origin = f" from {' and '.join(report.sources)}" if report.sources else ""
    say(f"Added {' and '.join(added) or 'nothing'}{in_scope()}{origin}.")
    if report.users:
        say(f"Each user has a scope{' below it' if in_scope() else ''}: {some(report.users)}.")
    for what, count in (
        ("There already", report.unchanged),
        ("Updated", report.updated),
        ("Removed, since they were edited or regenerated", report.removed),
    ):
        if count:
            say(f"{what}: {count:,}.")
    if report.left_out:
        say("Left out:")
    for reason, count in report.left_out.items():
        say(f"  {reason}: {count:,}")
