"""`memdb import-metagpt`."""

from pathlib import Path

import click

import memdb
from memdb.cli.input.options import (
    EmbedderArgument,
    Target,
    embedder_option,
    example,
    language_option,
    optional_target_argument,
    url_option,
)
from memdb.cli.output import say
from memdb.formats.display import counted


@click.command("import-metagpt", epilog=example("import-metagpt .chroma_exp_data experiences/coder"))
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
    target = target or Target(f"{memdb.Experiences.kind.name}/{memdb.ExperiencePoolConfig().collection_name}")
    refusal = "cannot hold a pool. Name a collection of experiences"
    pool = target.open_as(memdb.Experiences, refusal, embedder=embedder, language=language)
    added, read = memdb.import_metagpt_pool(folder, pool, chroma_collection)
    say(f"Added {added:,} of {counted(read, 'experience')} to {target}; {read - added:,} were there already.")
