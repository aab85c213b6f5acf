"""`memdb recall`."""

from typing import Any

import click

from memdb.cli.input.options import example, handle, json_option, scope_option, url_option
from memdb.cli.output import note, print_json, say


@click.command(epilog=example('recall "Where do I live?" --scope acme/alice'))
@click.argument("query")
@click.option("--max-tokens", type=int, default=1000, show_default=True, help="The most that the text may take.")
@click.option("--collection", "labels", metavar="KIND[/NAME]", multiple=True, help="Only this one. May be repeated.")
@click.option("--min-similarity", type=float, metavar="COSINE", help="Replaces the default floor of relatedness.")
@scope_option
@json_option
@url_option
def recall(query: str, max_tokens: int, labels: tuple[str, ...], min_similarity: float | None, as_json: bool) -> None:
    """Print what a scope's collections hold about a query, as text for a prompt."""
    floor: Any = ... if min_similarity is None else min_similarity
    found = handle().recall(query, max_tokens=max_tokens, collections=labels or None, min_similarity=floor)
    if as_json:
        hits = [
            hit.model_dump(mode="json") | {"collection": f"{hit.collection.kind.name}/{hit.collection.name}"}
            for hit in found.hits
        ]
        print_json({"text": found.text, "hits": hits})
    elif found.text:
        say(found.text)
    else:
        note("Nothing related was found.")
