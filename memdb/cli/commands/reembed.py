"""`memdb reembed`."""

import click

from memdb.cli.input.options import Target, example, target_argument, url_option
from memdb.cli.output import say
from memdb.cli.progress import progress_bar
from memdb.formats.display import counted


@click.command(epilog=example("reembed texts/notes --embedder intfloat/e5-small-v2"))
@target_argument
@click.option("--embedder", metavar="MODEL", required=True, help="The new model's name or folder.")
@url_option
def reembed(target: Target, embedder: str) -> None:
    """Change a collection's embedder.

    The collection stays in use meanwhile. If the command is interrupted, run it again and it resumes.
    """
    if embedder.lower() == "none":
        raise click.UsageError("reembed needs a model. To search without one, use --mode keyword.")
    target.require()
    collection = target.open()
    with progress_bar() as report:
        collection.reembed(embedder, progress=report)
    say(f"{target} now uses {embedder}, for {counted(collection.count())}.")
