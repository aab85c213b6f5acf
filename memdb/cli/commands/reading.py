"""`memdb get`, `count` and `ls`."""

from __future__ import annotations

import click

import memdb
from memdb.arguments import Where
from memdb.cli.input.options import (
    Target,
    example,
    handle,
    json_option,
    scope_option,
    target_argument,
    url_option,
    where_option,
)
from memdb.cli.output import note, print_json, print_table, say
from memdb.errors import NotFoundError


@click.command(epilog=example("get texts/notes join"))
@target_argument
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
@click.option("--json", is_flag=True, expose_value=False, help="Changes nothing: a record is always JSON.")
@url_option
def get(target: Target, keys: tuple[str, ...]) -> None:
    """Print records as JSON, one after another."""
    records = target.open().get_many(keys)
    for record in filter(None, records):
        print_json(record.model_dump(mode="json"))
    if missing := [repr(key) for key, record in zip(keys, records, strict=True) if record is None]:
        raise NotFoundError(target.absence() or f"{target} has no record with the key {' or '.join(missing)}.")


@click.command(epilog=example('count texts/notes --where \'{"metadata.team": "db"}\''))
@target_argument
@where_option
@url_option
def count(target: Target, where: Where | None) -> None:
    """Print the exact number of records."""
    number = target.open().count(where)
    say(number)
    if number == 0:
        target.warn_if_absent()


@click.command(epilog=example("ls --json"))
@scope_option
@json_option
@url_option
def ls(as_json: bool) -> None:
    """List a scope's collections."""
    found = handle().collections()
    if as_json:
        print_json([info.model_dump(mode="json") for info in found])
    elif found:
        rows = ([f"{i.kind}/{i.name}", f"{i.count:,}", i.language, _embedder(i), i.dimensions] for i in found)
        print_table(
            ["collection", "count", "language", "embedder", "dimensions"], rows, numbers=["count", "dimensions"]
        )
    else:
        note("There are no collections yet. `memdb add` makes one.")


def _embedder(info: memdb.CollectionInfo) -> str:
    return info.embedder or ("none" if info.dimensions is None else "(supplied vectors)")
