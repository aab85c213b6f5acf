"""`memdb reindex`."""

import click

from memdb.cli.input.options import (
    Target,
    all_scopes_option,
    example,
    open_covered,
    optional_target_argument,
    url_option,
)
from memdb.cli.output import say
from memdb.cli.progress import progress_bar
from memdb.formats.display import counted


@click.command(epilog=example("reindex texts/notes --language german"))
@optional_target_argument
@click.option("--language", metavar="NAME", help="Another text search configuration, such as german.")
@all_scopes_option
@url_option
def reindex(target: Target | None, language: str | None, all_scopes: bool) -> None:
    """Index a collection's words anew, or change its language.

    It gets the newest analyzer, and nothing is embedded. The collection stays in use meanwhile. If the command is
    interrupted, run it again and it resumes. With no collection named, it does this for each one.
    """
    if target is None and language is not None:
        raise click.UsageError("--language needs a collection, as in: memdb reindex texts/notes --language german")
    for each, collection in open_covered(target, all_scopes):
        with progress_bar() as report:
            collection.reindex(language, progress=report)
        say(f"Reindexed {each}: {counted(collection.count())}.")
