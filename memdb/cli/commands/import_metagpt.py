"""`memdb import-metagpt`."""

from pathlib import Path

import click

from memdb.cli.input.options import (
    Target,
    database,
    embedder_option,
    language_option,
    optional_target_argument,
    url_option,
)
from memdb.cli.output import counted, say
from memdb.engine.vectors.choice import EmbedderArgument
from memdb.managers.experiences.config import DEFAULT_COLLECTION
from memdb.managers.experiences.metagpt_pools import import_pool


@click.command("import-metagpt")
@click.argument("folder", type=click.Path(path_type=Path))
@optional_target_argument
@click.option("--chroma-collection", metavar="NAME", help="Which collection to read, if a Chroma file holds several.")
@embedder_option
@language_option
@url_option
def import_metagpt(
    folder: Path, target: Target | None, chroma_collection: str | None, embedder: EmbedderArgument, language: str | None
) -> None:
    """Copy a MetaGPT experience pool, BM25 or Chroma, into memdb.

    FOLDER is the pool's persist_path, and is not changed. The default collection is experiences/experience_pool.
    Running it again adds only what is missing.
    """
    target = target or Target("experiences", DEFAULT_COLLECTION)
    if target.kind != "experiences":
        raise click.UsageError(f"A pool holds experiences, not {target.kind}. Write experiences/{target.name}.")
    pool = database().experiences(target.name, embedder=embedder, language=language)
    added, read = import_pool(folder, pool, chroma_collection)
    say(f"Added {added:,} of {counted(read, 'experience')} to {target}; {read - added:,} were there already.")
