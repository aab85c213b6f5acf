"""`memdb scopes`, `erase` and `sweep`."""

import click

from memdb.cli.input.options import (
    confirm,
    example,
    given_scope,
    handle,
    json_option,
    scope_option,
    url_option,
    yes_option,
)
from memdb.cli.output import note, print_json, say
from memdb.formats.display import counted
from memdb.formats.scope_path import spell_scope


@click.command(epilog=example("scopes --scope acme"))
@scope_option
@json_option
@url_option
def scopes(as_json: bool) -> None:
    """List the scopes that have a collection.

    Each is printed whole, as --scope takes it. With --scope, only those below that one are listed.
    """
    found = [given_scope() + names for names in handle().scopes()]
    if as_json:
        print_json(found)
    elif not found:
        note("There are no scopes here.")
    for names in [] if as_json else found:
        say(spell_scope(names))


@click.command(epilog=example("erase --scope acme/alice"))
@scope_option
@yes_option
@url_option
def erase(yes: bool) -> None:
    """Remove a scope and those below it."""
    if not (path := spell_scope(given_scope())):
        raise click.UsageError("Give --scope. The root scope cannot be erased.")
    if not handle().collections() and not any(handle().scopes()):
        note(f"Nothing was erased: there is no scope {path}. `memdb scopes` lists those that there are.")
        return
    confirm(f"Erase scope {path}, and all scopes below it?", yes)
    say(f"Erased scope {path}, with {counted(handle().erase())}.")


@click.command(epilog=example("sweep", "sweep --scope acme"))
@scope_option
@click.option("--all-scopes", is_flag=True, expose_value=False, help="Changes nothing: it covers them anyway.")
@url_option
def sweep() -> None:
    """Delete the expired records, in a scope and all below it."""
    say(f"Deleted {counted(handle().sweep(), 'expired record')}.")
