"""How often `recall` is empty for a set's own questions and for unrelated ones, and what it finds within its budget.

    python -m benchmarks.recall SET... [--unrelated FILE...] [--embedder MODEL|none] [--conversations N] [--url URL]

Each SET is a folder as benchmarks/conversations.py reads it. Each FILE has questions about something else: one on each
line, or JSON Lines with them in `text` or `req`. unrelated_questions.txt is always asked.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Mapping
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import Any

import memdb
from benchmarks.conversations import message_of
from benchmarks.servers import own_database, server_url
from memdb.inference.embedders import DEFAULT_MODEL

OWN_QUESTIONS = Path(__file__).with_name("unrelated_questions.txt")
MOST_FROM_A_FILE = 200


def read(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def unrelated_in(file: Path) -> list[str]:
    if file.suffix == ".jsonl":
        questions = [row.get("text") or row["req"] for row in read(file)]
    else:
        questions = file.read_text("utf-8").splitlines()
    return random.Random(0).sample(questions, min(len(questions), MOST_FROM_A_FILE))


def load(db: memdb.Handle, folder: Path, most: int | None) -> dict[str, memdb.Handle]:
    """A scope for each conversation."""
    turns = defaultdict(list)
    for row in read(folder / "messages.jsonl"):
        turns[row["conversation"]].append(message_of(row))
    scopes = {name: db.scope(folder.name, name) for name in islice(turns, most)}
    for name, scope in scopes.items():
        scope.messages().add(turns[name])
    return scopes


def measure(
    scopes: Mapping[str, memdb.Handle], questions: list[dict[str, Any]], unrelated: Mapping[str, list[str]]
) -> dict[str, float]:
    asked = [row for row in questions if row["conversation"] in scopes]

    def recalled(**options: Any) -> list[set[str]]:
        return [{hit.key for hit in scopes[q["conversation"]].recall(q["question"], **options).hits} for q in asked]

    def evidence_in(found: list[set[str]]) -> float:
        return fmean(len(keys & {*q["evidence"]}) / len({*q["evidence"]}) for q, keys in zip(asked, found, strict=True))

    found = recalled()
    figures = {
        "evidence in 1,000 tokens": evidence_in(found),
        "the same with nothing cut as unrelated": evidence_in(recalled(min_similarity=-1)),
        "empty for its own questions": fmean(not keys for keys in found),
    }
    for name, texts in unrelated.items():
        figures[f"empty for {name}"] = fmean(not s.recall(text) for text, s in zip(texts, cycle(scopes.values())))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--unrelated", type=Path, nargs="+", default=[])
    parser.add_argument("--embedder", default=DEFAULT_MODEL)
    parser.add_argument("--conversations", type=int, help="use only this many of each set")
    parser.add_argument("--url")
    options = parser.parse_args()
    unrelated = {f"{file.parent.name}/{file.name}": unrelated_in(file) for file in (OWN_QUESTIONS, *options.unrelated)}
    embedder = None if options.embedder == "none" else options.embedder
    with server_url(options.url) as url, own_database(url, embedder) as db:
        for folder in options.sets:
            figures = measure(load(db, folder, options.conversations), read(folder / "questions.jsonl"), unrelated)
            print(folder.name, *(f"  {name}: {value:.3f}" for name, value in figures.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
