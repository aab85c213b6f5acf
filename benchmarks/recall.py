"""What `recall` finds within its budget, and how often it rightly finds nothing.

    python -m benchmarks.recall CONVERSATIONS [UNRELATED...] [--url URL]

CONVERSATIONS is a folder as benchmarks/conversations.py reads it. Each UNRELATED is a JSON Lines file of questions
about something else, in `text` or `req`.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.conversations import message_of
from benchmarks.servers import own_database, server_url
from memdb.inference.embedders import DEFAULT_MODEL

UNRELATED_QUESTIONS = 100


def read(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("unrelated", type=Path, nargs="*")
    parser.add_argument("--url")
    options = parser.parse_args()
    turns, questions = defaultdict(list), read(options.conversations / "questions.jsonl")
    for row in read(options.conversations / "messages.jsonl"):
        turns[row["conversation"]].append(message_of(row))
    with server_url(options.url) as url, own_database(url, DEFAULT_MODEL) as db:
        for name, messages in turns.items():
            db.scope(name).messages().add(messages)
        found = [{hit.key for hit in db.scope(q["conversation"]).recall(q["question"]).hits} for q in questions]
        shares = (
            len(keys & {*q["evidence"]}) / len({*q["evidence"]}) for q, keys in zip(questions, found, strict=True)
        )
        print(f"evidence in 1,000 tokens: {fmean(shares):.3f}, among {fmean(map(len, found)):.1f} turns")
        for file in options.unrelated:
            chance = random.Random(0)
            asked = [row.get("text") or row["req"] for row in chance.sample(read(file), UNRELATED_QUESTIONS)]
            empty = fmean(not db.scope(chance.choice(list(turns))).recall(question).text for question in asked)
            print(f"empty for {file.parent.name}: {empty:.2f}")


if __name__ == "__main__":
    main()
