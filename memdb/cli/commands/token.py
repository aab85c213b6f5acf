"""`memdb token`."""

import click

from memdb.cli.input.options import example, given_scope, handle, json_option, scope_option, url_option
from memdb.cli.output import note, print_json, print_table, say
from memdb.formats.scope_path import spell_scope


@click.group(epilog=example("token create --scope acme"))
def token() -> None:
    """Manage the tokens that `memdb web` accepts."""


@token.command(epilog=example("token create --scope acme", "token create --scope acme/alice --read-only"))
@scope_option
@click.option("--read-only", is_flag=True, help="It can read and export, and change nothing.")
@url_option
def create(read_only: bool) -> None:
    """Print a new token, which reaches a scope and those below it."""
    made = handle().tokens().create(read_only=read_only)
    say(made.secret)
    reach = f"scope {spell_scope(given_scope())} and those below it" if given_scope() else "every scope"
    note(f"It {'reads' if read_only else 'reads and writes'} {reach}, and is not shown again. Its id is {made.id}.")


@token.command("list", epilog=example("token list"))
@scope_option
@json_option
@url_option
def list_tokens(as_json: bool) -> None:
    """List the tokens of a scope and of those below it, without their secrets."""
    tokens = [each.model_copy(update={"scope": given_scope() + each.scope}) for each in handle().tokens().list()]
    if as_json:
        print_json([each.model_dump(mode="json") for each in tokens])
    elif not tokens:
        note("There are no tokens. `memdb token create` makes one.")
    else:
        rows = [
            (t.id, spell_scope(t.scope) or "(all)", "read-only" if t.read_only else "read, write", t.created_at.date())
            for t in tokens
        ]
        print_table(["id", "scope", "access", "created"], rows)


@token.command(epilog=example("token revoke 3f9c2a71b0de"))
@click.argument("id_", metavar="ID")
@scope_option
@url_option
def revoke(id_: str) -> None:
    """Remove a token. A running server refuses it from the next request on."""
    handle().tokens().revoke(id_)
    say(f"Revoked token {id_}.")
