"""Times a search of messages against a plain hybrid search of the same rows, and an append, as the history grows.

FOLDER is a set of conversations, as conversations.py describes it. Its turns are repeated up to each size, with their
vectors mixed in pairs so that nothing more is embedded. They go in messages/speed-SIZE, on MEMDB_URL or the
embedded server.
"""

import argparse
import itertools
import json
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np

import memdb


def milliseconds(call: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
    return 1000 * (time.perf_counter() - start)


def fill(messages: memdb.Messages, rows: list[dict[str, Any]], size: int) -> None:
    rows = rows[:size]
    vectors = np.array(messages.embed([row["text"] for row in rows]), dtype=np.float32)
    others = np.random.default_rng(0).integers(len(rows), size=size)
    turns = (
        {**row, "key": str(n), "session": f"{n // len(rows)} {row['conversation']} {row['session']}"}
        for n, row in zip(range(size), itertools.cycle(rows), strict=False)
    )
    messages.add(
        ({name: value for name, value in turn.items() if name in memdb.Message.model_fields} for turn in turns),
        vectors=(vectors[n % len(rows)] + 0.5 * vectors[others[n]] for n in range(size)),
    )
    messages.optimize()


def measure(messages: memdb.Messages, questions: list[str]) -> list[float]:
    """Medians of interleaved calls: plain and conversation search, the same with the vector given, and an append."""
    # Without its kind's ranking, this is the search that texts have, and the rows need loading only once.
    plain = patch.object(messages.kind, "ranking", None)
    rounds = []
    for number, (question, vector) in enumerate(zip(questions, messages.embed(questions) or [], strict=True)):
        times = {}
        # Whichever comes second finds the pages warm, so they take turns.
        for is_plain in (True, False) if number % 2 else (False, True):
            with plain if is_plain else nullcontext():
                times[is_plain] = [milliseconds(messages.search, question, 10, vector=v) for v in (None, vector)]
        append = milliseconds(messages.add, question, session="appended", vectors=[vector])
        messages.pop("appended")
        rounds.append([times[True][0], times[False][0], times[True][1], times[False][1], append])
    return [median(column) for column in zip(*rounds[len(rounds) // 10 :], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 100_000], metavar="N")
    parser.add_argument("--keep", action="store_true", help="keep the collections, so that a later run loads nothing")
    options = parser.parse_args()
    rows, questions = (
        [json.loads(line) for line in (options.folder / name).read_text(encoding="utf-8-sig").splitlines() if line]
        for name in ("messages.jsonl", "questions.jsonl")
    )
    print("| messages | plain, ms | conversation | plain, vector given | conversation, vector given | append |")
    print("|--:" * 6 + "|")
    with memdb.connect() as db:
        for size in options.sizes:
            messages = db.messages(f"speed-{size}")
            try:
                if messages.count() != size:
                    fill(messages, rows, size)
                stored = {row["conversation"] for row in rows[:size]}
                times = measure(messages, [q["question"] for q in questions if q["conversation"] in stored][:200])
            finally:
                if not options.keep:
                    messages.drop()
            print(f"| {size:,} | {' | '.join(f'{value:.1f}' for value in times)} |", flush=True)


if __name__ == "__main__":
    main()
