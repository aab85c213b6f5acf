"""`memdb learn`."""

from __future__ import annotations

import dataclasses
import time
from typing import Any

import click

import memdb
from memdb.cli.input.options import example, handle, json_option, scope_option, url_option
from memdb.cli.output import note, print_json, say
from memdb.formats.display import counted

_LONGEST_PAUSE_SECONDS = 60


@click.command(
    epilog=example("learn --dry-run", "learn --watch --instructions 'Keep only what is about travel'", "learn --retry")
)
@click.option("--watch", is_flag=True, help="Go on until it is stopped. Any number may run at once.")
@click.option(
    "--interval",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=5,
    metavar="SECONDS",
    help="The pause between the passes of --watch. A longer one puts more turns in each call. Default: 5.",
)
@click.option("--max-calls", type=click.IntRange(min=0), metavar="N", help="Stop after N calls of the LLM in all.")
@click.option("--dry-run", is_flag=True, help="Only count the calls that it would make. It needs no LLM.")
@click.option("--instructions", metavar="TEXT", help="What is worth keeping for this application.")
@click.option("--retry", is_flag=True, help="Try again the sessions that were set aside, too.")
@scope_option
@json_option
@url_option
def learn(watch: bool, interval: float, as_json: bool, **options: Any) -> int:
    """Draw facts from new turns, and lessons from new experiences.

    It covers the scope and all below it. The LLM is MEMDB_LLM_MODEL, at OPENAI_BASE_URL.
    """
    if watch and options["dry_run"]:
        raise click.UsageError("--dry-run counts once. Leave out --watch.")
    if watch:
        return _watch(interval, as_json, **options)
    learned = handle().learn(**options)
    if options["dry_run"] and not as_json:
        say(f"It would make {counted(learned.calls, 'call')} of the LLM.")
    else:
        _print(learned, as_json)
    return 1 if learned.failed else 0


def _watch(interval: float, as_json: bool, max_calls: int | None, retry: bool, **options: Any) -> int:
    pause = interval
    while True:
        try:
            learned = handle().learn(max_calls=max_calls, retry=retry, backoff=True, **options)
        except (memdb.ServerError, memdb.DatabaseError, memdb.ConflictError) as error:
            if max_calls is not None:
                raise  # the calls of this pass were not counted, so going on could exceed the limit
            note(f"Error: {error}")
            is_down = True
        else:
            if learned.calls or learned.failed:
                _print(learned, as_json)
            if max_calls is not None and (max_calls := max_calls - learned.calls) <= 0:
                return 0
            retry, is_down = False, 0 < learned.calls <= learned.failed
        pause = max(interval, min(2 * pause, _LONGEST_PAUSE_SECONDS)) if is_down else interval
        time.sleep(pause)


def _print(learned: memdb.Learned, as_json: bool) -> None:
    if as_json:
        print_json(dataclasses.asdict(learned), indent=None)
        return
    failed = f" {learned.failed:,} failed: `memdb doctor` says why." if learned.failed else ""
    written = f"{counted(learned.facts, 'fact')} and {counted(learned.lessons, 'lesson')}"
    say(f"Learned {written} in {counted(learned.calls, 'call')}.{failed}")
