"""`memdb search`."""

from typing import Any, get_args

import click

from memdb.cli.input.options import (
    Target,
    embedder_option,
    json_option,
    json_value,
    target_argument,
    url_option,
    where_option,
)
from memdb.cli.output import note, print_json, print_table, shorten
from memdb.engine.filters import Where
from memdb.engine.search.searching import Mode
from memdb.engine.vectors.choice import EmbedderArgument
from memdb.inference.rerankers import LLMReranker
from memdb.records import Hit

# For each kind, the table's headers and the fields under them.
_COLUMNS = {
    "texts": {"key": "key", "text": "text"},
    "experiences": {"key": "uuid", "req": "req", "resp": "resp"},
    "skills": {"name": "name", "desc": "desc"},
    "search_space": {"key": "key", "instruction": "instruction", "content": "content"},
    "knowledge": {"passage": "text", "file": "source", "page": "page"},
}
# These are shown whole, to be copied into another command. The others share a row's characters.
_NAMES = {"key", "name", "file", "page"}
_ROW_CHARACTERS = 240


@click.command()
@target_argument
@click.argument("query")
@click.option("-k", "--k", "k", type=int, default=5, show_default=True, help="How many hits to print.")
@click.option("--mode", type=click.Choice(get_args(Mode)), default="hybrid", show_default=True, help="How to match.")
@where_option
@click.option("--min-similarity", type=float, metavar="COSINE", help="Leave out hits whose vector is less similar.")
@click.option("--vector", metavar="JSON", callback=json_value, help="The query's vector, in place of the embedder's.")
@click.option("--rerank", metavar="MODEL", help="A cross-encoder's name or folder, or `llm` for MEMDB_LLM_MODEL.")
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
    embedder: EmbedderArgument,
    as_json: bool,
) -> None:
    """Print the best matches for a query."""
    reranker = LLMReranker() if rerank == "llm" else rerank
    hits = target.open(embedder=embedder).search(
        query, k, mode=mode, where=where, min_similarity=min_similarity, vector=vector, rerank=reranker
    )
    if as_json:
        print_json([hit.model_dump(mode="json") for hit in hits])
    elif hits:
        _print_hits(hits, _COLUMNS[target.kind])
    if not hits and (message := target.absence() or (not as_json and "No hits.")):
        note(message)


def _print_hits(hits: list[Hit[Any]], columns: dict[str, str]) -> None:
    characters = _ROW_CHARACTERS // len(columns.keys() - _NAMES)

    def cell(hit: Hit[Any], header: str) -> object:
        value = getattr(hit.item, columns[header])
        return value if header in _NAMES else shorten(value, characters)

    rows = ([f"{hit.score:.3f}", *(cell(hit, header) for header in columns)] for hit in hits)
    uuids = [header for header, field in columns.items() if field == "uuid"]
    print_table(["score", *columns], rows, numbers=["score", "page"], whole=uuids)
