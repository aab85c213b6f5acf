"""`memdb feedback`, `usage` and `unlearn`."""

import click

from memdb.arguments import Where
from memdb.cli.input.options import (
    EmbedderArgument,
    Target,
    confirm,
    embedder_option,
    example,
    json_option,
    target_argument,
    url_option,
    where_option,
    yes_option,
)
from memdb.cli.output import print_json, print_table, say
from memdb.formats.display import counted


@click.command(epilog=example('feedback texts/notes join --helped --query "why is my report slow"'))
@target_argument
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
@click.option("--helped", is_flag=True, help="The records helped.")
@click.option("--failed", is_flag=True, help="They did not.")
@click.option("--query", metavar="TEXT", help="What was asked. Records that helped learn to be found by it.")
@embedder_option
@url_option
def feedback(
    target: Target, keys: tuple[str, ...], helped: bool, failed: bool, query: str | None, embedder: EmbedderArgument
) -> None:
    """Count a use of records, and say how it went."""
    if helped == failed:
        raise click.UsageError("Give either --helped or --failed.")
    target.open(embedder=embedder).feedback(keys, helped=helped, query=query)
    say(f"Counted a use that {'helped' if helped else 'failed'} for {counted(len(set(keys)))} of {target}.")


@click.command(epilog=example("usage texts/notes join"))
@target_argument
@click.argument("key")
@json_option
@url_option
def usage(target: Target, key: str, as_json: bool) -> None:
    """Print a record's feedback, and the queries that it keeps."""
    found = target.open().usage(key)
    if as_json:
        print_json(found.model_dump(mode="json"))
        return
    say(f"Helped {found.helped:,}, failed {found.failed:,}, utility {found.utility:.2f}.")
    if found.queries:
        print_table(["kept query"], ([query] for query in found.queries))


@click.command(epilog=example("unlearn texts/notes join --yes"))
@target_argument
@click.argument("keys", metavar="[KEY]...", nargs=-1)
@where_option
@click.option("--query", metavar="TEXT", help="Forget only this kept query.")
@yes_option
@url_option
def unlearn(target: Target, keys: tuple[str, ...], where: Where | None, query: str | None, yes: bool) -> None:
    """Forget the feedback of records, or one kept query."""
    if where == {} or not (keys or where or query):
        raise click.UsageError("Give keys, a --where filter that is not empty, or --query.")
    confirm(f"Forget {'the feedback of these records' if query is None else 'this query'} in {target}?", yes)
    changed = target.open().unlearn(keys or None, where=where, query=query)
    say(f"Made {counted(changed)} of {target} forget.")
    if changed == 0:
        target.warn_if_absent()
