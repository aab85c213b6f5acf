"""`memdb recall`."""

from typing import Any

import click

from memdb.cli.input.options import example, handle, json_option, scope_option, url_option, where_option
from memdb.cli.output import note, print_json, say


@click.command(epilog=example('recall "Where do I live?" --scope acme/alice'))
@click.argument("query")
@click.option("--session", help="The conversation going on. Its latest turns explain a follow-up, and are left out.")
@where_option
@click.option("--max-tokens", type=int, default=1000, show_default=True, help="The most that the text may take.")
@click.option("--collection", "labels", metavar="KIND[/NAME]", multiple=True, help="Only this one. May be repeated.")
@click.option("--min-similarity", type=float, metavar="COSINE", help="Replaces the judgement of what is related.")
@click.option("--timezone", metavar="ZONE", help="The zone in which days are read and printed. Default: the machine's.")
@click.option("--explain", is_flag=True, help="Print each candidate's signals, and why it is in or was left out.")
@scope_option
@json_option
@url_option
def recall(
    query: str, labels: tuple[str, ...], min_similarity: float | None, explain: bool, as_json: bool, **options: Any
) -> None:
    """Print what a scope's collections hold about a query, as text for a prompt."""
    floor: Any = ... if min_similarity is None else min_similarity
    found = handle().recall(query, collections=labels or None, min_similarity=floor, **options)
    if as_json:
        listed = {"hits": found.hits} | ({"left_out": found.left_out} if explain else {})
        dumped = {
            name: [hit.model_dump(mode="json") | {"collection": hit.collection.label} for hit in hits]
            for name, hits in listed.items()
        }
        print_json({"text": found.text, **dumped})
    elif explain:
        say(found.explain())
    elif found.text:
        say(found.text)
    else:
        note("Nothing related was found.")
