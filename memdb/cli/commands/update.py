"""`memdb update` and `memdb expire`."""

from __future__ import annotations

import re
from datetime import timedelta, tzinfo
from typing import Any

import click

import memdb
from memdb.arguments import Where
from memdb.cli.input.columns import types_of
from memdb.cli.input.options import Target, example, target_argument, url_option, where_option
from memdb.cli.input.records import with_times
from memdb.cli.input.times import timezone_option, ttl_option
from memdb.cli.output import say
from memdb.errors import InvalidInputError
from memdb.formats.display import counted
from memdb.formats.strict_json import NotJSONError, parse_json

# A key in brackets may hold an equals sign.
_ASSIGNMENT = re.compile(r"""((?:\["(?:[^"\\]|\\.)*+"\]|\['[^']*+'\]|[^=])++)=(.*)""", re.DOTALL)


@click.command(
    epilog=example(
        "update texts/notes join --set metadata.team=db --increment metadata.views=1",
        """update experiences/coder --where '{"tag": "sql"}' --set '{"score": 9}'""",
    )
)
@target_argument
@click.argument("keys", metavar="[KEY]...", nargs=-1)
@where_option
@click.option("--set", "assigned", metavar="FIELD=VALUE", multiple=True, help="Give a field a value.")
@click.option("--increment", "added", metavar="FIELD=NUMBER", multiple=True, help="Add to a number, atomically.")
@timezone_option
@url_option
def update(
    target: Target,
    keys: tuple[str, ...],
    where: Where | None,
    assigned: tuple[str, ...],
    added: tuple[str, ...],
    timezone: tzinfo | None,
) -> None:
    """Change fields of records, by key, by filter, or by both.

    A FIELD is any but the key and the searched text, or a path such as metadata.team. A VALUE is JSON if it can be read
    so, and otherwise text. Both options may be repeated, or be given one JSON object of fields.
    """
    if where == {} or not (keys or where):
        raise click.UsageError("Give keys, or a --where filter that is not empty.")
    collection = target.open()
    record = collection.kind.record
    values, amounts = _by_field(record, assigned, "--set"), _by_field(record, added, "--increment")
    if not values and not amounts:
        raise click.UsageError("Give --set FIELD=VALUE or --increment FIELD=NUMBER.")
    updated = collection.update(keys or None, where=where, set=with_times(record, values, timezone), increment=amounts)
    say(f"Updated {counted(updated)} in {target}.")
    if updated == 0:
        target.warn_if_absent()


@click.command(epilog=example("expire texts/notes join --ttl 30d"))
@target_argument
@click.argument("keys", metavar="[KEY]...", nargs=-1)
@where_option
@ttl_option
@url_option
def expire(target: Target, keys: tuple[str, ...], where: Where | None, ttl: timedelta | None) -> None:
    """Make records expire some time from now, by key, by filter, or by both."""
    if where == {} or not (keys or where) or ttl is None:
        raise click.UsageError("Give --ttl, and keys or a --where filter that is not empty.")
    matched = target.open().expire(keys or None, where=where, ttl=ttl)
    say(f"Set the expiry of {counted(matched)} in {target}.")
    if matched == 0:
        target.warn_if_absent()


def _by_field(record: type[memdb.Record], given: tuple[str, ...], option: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for argument in given:
        try:
            more = _fields_in(record, argument)
        except InvalidInputError as error:
            raise click.BadParameter(str(error), param_hint=option) from None
        for name in more.keys() & fields:
            raise click.BadParameter(f"{name} is given twice.", param_hint=option)
        fields |= more
    return fields


def _fields_in(record: type[memdb.Record], argument: str) -> dict[str, Any]:
    if argument.lstrip().startswith("{"):
        return dict(parse_json(argument))
    if (parts := _ASSIGNMENT.fullmatch(argument)) is None:
        raise InvalidInputError(f"{argument[:60]!r} is not FIELD=VALUE, such as metadata.views=1.")
    name, spelt = parts.groups()
    if name != name.strip():
        raise InvalidInputError(f"{argument[:60]!r} has a space beside the field's name. Write FIELD=VALUE without it.")
    if name in record.model_fields and types_of(record, name) == {str}:
        return {name: spelt}
    try:
        return {name: parse_json(spelt)}
    except NotJSONError as error:
        if spelt.startswith(("{", "[")):
            raise InvalidInputError(f"{name}: {error} If it is text, put it in double quotes.") from None
        return {name: spelt}
