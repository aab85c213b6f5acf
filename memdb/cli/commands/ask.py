"""`memdb ask` and `memdb sources`."""

from __future__ import annotations

from typing import Any

import click

import memdb
from memdb.cli.input.options import Target, example, json_option, target_argument, url_option, where_option
from memdb.cli.output import note, print_json, say
from memdb.errors import NotFoundError
from memdb.formats.display import counted


def _knowledge(target: Target) -> memdb.Knowledge:
    knowledge = target.open_as(memdb.Knowledge, "holds no documents. Name a knowledge base")
    target.require()
    return knowledge


@click.command(epilog=example('ask knowledge/handbook "How many days of leave do I get?"'))
@target_argument
@click.argument("question")
@click.option("-k", type=int, default=5, show_default=True, help="How many passages to answer from.")
@where_option
@click.option("--min-similarity", type=float, help="Leave out passages whose cosine similarity is lower.")
@click.option("--rerank", metavar="MODEL", help="A cross-encoder that orders the passages.")
@json_option
@url_option
def ask(target: Target, question: str, as_json: bool, **options: Any) -> None:
    """Answer a question from a knowledge base, with citations.

    The LLM is MEMDB_LLM_MODEL, at OPENAI_BASE_URL. Without one, the answer is the best passages.
    """
    answer = _knowledge(target).ask(question, **options)
    if as_json:
        print_json(answer.model_dump(mode="json"))
        return
    say(answer)
    if answer.generated and not any(f"[{number}]" in answer.text for number in range(1, len(answer.sources) + 1)):
        note("The answer cites no passage. Check it against the sources.")


@click.command(epilog=example("sources knowledge/handbook"))
@target_argument
@click.option("--remove", metavar="SOURCE", multiple=True, help="Remove this document instead. May be repeated.")
@json_option
@url_option
def sources(target: Target, remove: tuple[str, ...], as_json: bool) -> None:
    """List the documents of a knowledge base, or remove some."""
    knowledge = _knowledge(target)
    listed = knowledge.sources()
    if unknown := sorted(set(remove).difference(listed)):
        raise NotFoundError(
            f"{target} has no document {unknown[0]!r}, so nothing was removed. `memdb sources {target}` lists them."
        )
    removed = {source: knowledge.remove(source) for source in dict.fromkeys(remove)}
    if as_json:
        print_json(removed or listed)
    else:
        for line in [f"Removed {source} ({counted(count, 'passage')})." for source, count in removed.items()] or listed:
            say(line)
