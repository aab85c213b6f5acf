"""`memdb search`."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, get_args
from uuid import UUID

import click

import memdb
from memdb.arguments import Mode, Where
from memdb.cli.input.options import (
    EmbedderArgument,
    Target,
    embedder_option,
    example,
    json_option,
    json_value,
    target_argument,
    url_option,
    where_option,
)
from memdb.cli.output import note, print_json, print_table
from memdb.formats.display import shorten

# These columns are shown whole, to be copied into another command. The others share a row's characters.
_NAMES = {"key", "name", "file", "page"}
_ROW_CHARACTERS = 240


def _days(context: click.Context, parameter: click.Parameter, days: float | None) -> timedelta | None:
    try:
        return None if days is None else timedelta(days=days)
    except ValueError:
        raise click.BadParameter("it is not a number.") from None


@click.command(epilog=example('search texts/notes "slow join" -k 3'))
@target_argument
@click.argument("query")
@click.option("-k", "--k", "k", type=int, default=5, show_default=True, help="How many hits to print.")
@click.option("--mode", type=click.Choice(get_args(Mode)), default="hybrid", show_default=True, help="How to match.")
@where_option
@click.option("--min-similarity", type=float, metavar="COSINE", help="Leave out hits whose vector is less similar.")
@click.option("--vector", metavar="JSON", callback=json_value, help="The query's vector, in place of the embedder's.")
@click.option("--rerank", metavar="MODEL", help="A cross-encoder's name or folder, or `llm` for MEMDB_LLM_MODEL.")
@click.option(
    "--half-life",
    type=click.FloatRange(0, 365_000, min_open=True),
    metavar="DAYS",
    callback=_days,
    help="Favour recent records: their advantage halves in this many days.",
)
@embedder_option
@json_option
@url_option
def search(
    target: Target,
    query: str,
    k: int,
    mode: Mode,
    where: Where | None,
    min_similarity: float | None,
    vector: Any,
    rerank: str | None,
    half_life: timedelta | None,
    embedder: EmbedderArgument,
    as_json: bool,
) -> None:
    """Print the best matches for a query."""
    reranker = memdb.LLMReranker() if rerank == "llm" else rerank
    collection = target.open(embedder=embedder)
    hits = collection.search(
        query,
        k,
        mode=mode,
        where=where,
        min_similarity=min_similarity,
        vector=vector,
        rerank=reranker,
        half_life=half_life,
    )
    if as_json:
        print_json([hit.model_dump(mode="json") for hit in hits])
    elif hits:
        _print_hits(hits, collection.kind.shown)
    if not hits and (message := target.absence() or (not as_json and "No hits.")):
        note(message)


def _print_hits(hits: list[memdb.Hit[Any]], columns: Mapping[str, str]) -> None:
    characters = _ROW_CHARACTERS // len(columns.keys() - _NAMES)

    def cell(hit: memdb.Hit[Any], header: str) -> object:
        value = getattr(hit.item, columns[header])
        if header in _NAMES:
            return value
        # A long text is shown from its match on, unless that would be in view anyway.
        start = value.find(hit.excerpt) if isinstance(value, str) else 0
        hidden = start > 0 and start + len(hit.excerpt) > characters
        return shorten(f"… {value[start:]}" if hidden else value, characters)

    rows = ([f"{hit.score:.3f}", *(cell(hit, header) for header in columns)] for hit in hits)
    uuids = [header for header, field in columns.items() if isinstance(getattr(hits[0].item, field), UUID)]
    print_table(["score", *columns], rows, numbers=["score", "page"], whole=uuids)
