"""`memdb history`, `sessions` and `pop`."""

from __future__ import annotations

import click

import memdb
from memdb.cli.input.options import Target, example, json_option, target_argument, url_option
from memdb.cli.output import note, print_json, print_table, say
from memdb.errors import NotFoundError

_REFUSAL = "has no sessions. Name a collection of messages"
_session_argument = click.argument("session", default="default")


@click.command(epilog=example("history messages chat-7 --limit 20", "history facts home"))
@target_argument
@click.argument("session", metavar="[SESSION | TOPIC]", default="default")
@click.option("--limit", "-n", type=click.IntRange(min=0), metavar="N", help="Only the last N.")
@json_option
@url_option
def history(target: Target, session: str, limit: int | None, as_json: bool) -> None:
    """Print a session's messages, in the order of adding, or a topic's facts."""
    if isinstance(facts := target.open(), memdb.Facts):
        _print_facts(facts.history(session)[::-1][:limit][::-1], as_json)
        return
    messages = target.open_as(memdb.Messages, _REFUSAL).history(session, limit=limit, exact=True)
    if as_json:
        print_json([message.model_dump(mode="json") for message in messages])
    elif messages:
        rows = ([f"{m.created_at:%Y-%m-%d %H:%M}", m.speaker or m.role, m.text] for m in messages)
        print_table(["time (UTC)", "from", "text"], rows)
    if not messages and limit != 0:
        note(_nothing_in(target, session))


@click.command(epilog=example("sessions messages"))
@target_argument
@json_option
@url_option
def sessions(target: Target, as_json: bool) -> None:
    """List the sessions of a collection of messages."""
    names = target.open_as(memdb.Messages, _REFUSAL).sessions()
    if as_json:
        print_json(names)
    for name in [] if as_json else names:
        say(name)
    if not names:
        target.warn_if_absent()


@click.command(epilog=example("pop messages chat-7"))
@target_argument
@_session_argument
@url_option
def pop(target: Target, session: str) -> None:
    """Remove a session's last message, and print it as JSON."""
    message = target.open_as(memdb.Messages, _REFUSAL).pop(session)
    if message is None:
        raise NotFoundError(_nothing_in(target, session))
    print_json(message.model_dump(mode="json"))


def _print_facts(facts: list[memdb.Fact], as_json: bool) -> None:
    if as_json:
        print_json([fact.model_dump(mode="json") for fact in facts])
    elif facts:
        rows = (
            [f"{f.created_at:%Y-%m-%d %H:%M}", f"{f.replaced_at:%Y-%m-%d %H:%M}" if f.replaced_at else "now", f.text]
            for f in facts
        )
        print_table(["from (UTC)", "until", "fact"], rows)
    else:
        note("No fact has that topic.")


def _nothing_in(target: Target, session: str) -> str:
    return target.absence() or f"{target} has no messages in session {session!r}. `memdb sessions` lists the others."
