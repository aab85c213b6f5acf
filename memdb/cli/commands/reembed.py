"""`memdb reembed`."""

import click

from memdb.cli.input.options import Target, all_scopes_option, covered_targets, example, target_argument, url_option
from memdb.cli.output import say
from memdb.cli.progress import progress_bar
from memdb.formats.display import counted


@click.command(epilog=example("reembed texts/notes --embedder intfloat/e5-small-v2"))
@target_argument
@click.option("--embedder", metavar="MODEL", required=True, help="The new model's name or folder.")
@all_scopes_option
@url_option
def reembed(target: Target, embedder: str, all_scopes: bool) -> None:
    """Change a collection's embedder.

    The collection stays in use meanwhile. If the command is interrupted, run it again and it resumes.
    """
    if embedder.lower() == "none":
        raise click.UsageError("reembed needs a model. To search without one, use --mode keyword.")
    for each in covered_targets(target, all_scopes):
        collection = each.open()
        with progress_bar() as report:
            collection.reembed(embedder, progress=report)
        say(f"{each} now uses {embedder}, for {counted(collection.count())}.")
