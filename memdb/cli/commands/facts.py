"""`memdb remember`, `about` and `extract`."""

from __future__ import annotations

from datetime import tzinfo
from typing import Any

import click

import memdb
from memdb.cli.input.options import Target, example, json_option, json_value, parse_target, target_argument, url_option
from memdb.cli.input.times import read_time, timezone_option, ttl_option
from memdb.cli.output import note, print_json, say

_REFUSAL = "holds no facts. Name a collection of them"


@click.command(epilog=example('remember facts "Lives in Lisbon" --topic home --scope acme/alice'))
@target_argument
@click.argument("text")
@click.option("--topic", help="What it is about. It replaces the current fact of that topic.")
@click.option(
    "--at", metavar="TIME", help="When it became true, such as 2026-05-01T00:00Z, not in the future. Default: now."
)
@click.option("--pin", "pinned", is_flag=True, help="Recall it whatever the query.")
@click.option("--entity", "entities", multiple=True, metavar="NAME", help="Whom or what it is about. Repeatable.")
@timezone_option
@ttl_option
@click.option("--metadata", metavar="JSON", callback=json_value, help="A JSON object to store with it.")
@url_option
def remember(target: Target, text: str, at: str | None, timezone: tzinfo | None, **options: Any) -> None:
    """Store a fact, and print it as JSON."""
    moment: Any = read_time("--at", at, timezone) or at
    print_json(target.open_as(memdb.Facts, _REFUSAL).remember(text, at=moment, **options).model_dump(mode="json"))


@click.command(epilog=example("about facts Tom --scope acme/alice"))
@target_argument
@click.argument("name")
@json_option
@url_option
def about(target: Target, name: str, as_json: bool) -> None:
    """List the facts about a person, place or thing."""
    facts = target.open_as(memdb.Facts, _REFUSAL)
    target.warn_if_absent()
    _print(facts.about(name), as_json, "No fact has that entity.")


@click.command(epilog=example("extract facts messages chat-7 --scope acme/alice"))
@target_argument
@click.argument("source", metavar="messages[/NAME]")
@click.argument("session", default="default")
@click.option("--limit", "-n", type=click.IntRange(min=0), metavar="N", help="Only the session's last N messages.")
@click.option("--instructions", metavar="TEXT", help="What is worth keeping for this application.")
@json_option
@url_option
def extract(
    target: Target, source: str, session: str, limit: int | None, instructions: str | None, as_json: bool
) -> None:
    """Have an LLM draw facts from a session's messages.

    The LLM is MEMDB_LLM_MODEL, at OPENAI_BASE_URL. Messages that it has read before are passed over.
    """
    facts, conversation = target.open_as(memdb.Facts, _REFUSAL), parse_target(source)
    messages = conversation.open_as(memdb.Messages, "has no sessions. Name a collection of messages")
    conversation.require()
    stated = facts.extract(messages.history(session, limit=limit), instructions=instructions)
    _print(stated, as_json, "No fact was added.")


def _print(facts: list[memdb.Fact], as_json: bool, if_none: str) -> None:
    if as_json:
        print_json([fact.model_dump(mode="json") for fact in facts])
    elif not facts:
        note(if_none)
    for fact in [] if as_json else facts:
        say(f"{fact.topic}: {fact.text}" if fact.topic else fact.text)
