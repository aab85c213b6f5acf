"""How much of a question's evidence a search of messages finds, and how much `recall` puts in the prompt.

    python -m benchmarks.conversations FOLDER... [--unrelated FILE...] [--url URL [--keep]]

A FOLDER has messages.jsonl, in spoken order, and questions.jsonl, whose `evidence` has keys of messages. Rows of both
name their `conversation`. A message has `created_at` or, if questions count from today, `days_ago`.
Each FILE is JSON Lines of questions about something else, in `text` or `req`.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import memdb
from benchmarks.servers import own_database, server_url
from memdb.inference.embedders import DEFAULT_MODEL

UNRELATED_QUESTIONS = 100


class Question(NamedTuple):
    # The scope that holds its conversation.
    scope: memdb.Handle
    text: str
    evidence: frozenset[str]

    def share_in(self, keys: Iterable[str]) -> float:
        return len(self.evidence.intersection(keys)) / len(self.evidence)


def json_lines(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text("utf-8-sig").split("\n") if line.strip()]


def message_of(row: dict[str, Any]) -> memdb.Message:
    fields = {name: value for name, value in row.items() if name in memdb.Message.model_fields}
    if "days_ago" in row:
        fields["created_at"] = datetime.now(UTC) - timedelta(days=row["days_ago"])
    return memdb.Message(**fields)


def conversations_in(folder: Path) -> dict[str, list[memdb.Message]]:
    conversations = defaultdict(list)
    for row in json_lines(folder / "messages.jsonl"):
        conversations[row["conversation"]].append(message_of(row))
    return conversations


def load(db: memdb.Handle, folder: Path) -> list[Question]:
    """Store each conversation in a scope of its own, unless it is there already."""
    scopes = {}
    for name, turns in conversations_in(folder).items():
        scopes[name] = db.scope(folder.resolve().name, name)
        if scopes[name].messages().count() != len(turns):
            scopes[name].messages().add(turns)
    rows = json_lines(folder / "questions.jsonl")
    return [Question(scopes[row["conversation"]], row["question"], frozenset(row["evidence"])) for row in rows]


def in_top(k: int, questions: list[Question]) -> float:
    return fmean(q.share_in(hit.item.key for hit in q.scope.messages().search(q.text, k)) for q in questions)


def measure(questions: list[Question], unrelated: list[Path]) -> dict[str, float]:
    recalls = [question.scope.recall(question.text) for question in questions]
    shares = {
        "evidence in the top 10": in_top(10, questions),
        "in 1,000 tokens": fmean(q.share_in(h.key for h in r.hits) for q, r in zip(questions, recalls, strict=True)),
        "empty": fmean(not recall.text for recall in recalls),
    }
    for file in unrelated:
        chance, rows = random.Random(0), json_lines(file)
        asked = [row.get("text") or row["req"] for row in chance.sample(rows, min(len(rows), UNRELATED_QUESTIONS))]
        shares[f"empty for {file.parent.name}"] = fmean(
            not chance.choice(questions).scope.recall(t).text for t in asked
        )
    return shares


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--url", help="a server on which to make a database; without it, one is started")
    parser.add_argument("--keep", action="store_true", help="use the database of --url, so a later run embeds nothing")
    return parser


@contextmanager
def database(options: argparse.Namespace) -> Iterator[memdb.Database]:
    if options.keep and not options.url:
        raise SystemExit("--keep needs the --url of a migrated database.")
    with ExitStack() as stack:
        url = stack.enter_context(server_url(options.url))
        yield stack.enter_context(memdb.connect(url) if options.keep else own_database(url, DEFAULT_MODEL))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--unrelated", type=Path, nargs="+", default=[], metavar="FILE")
    options = parser.parse_args()
    with database(options) as db:
        for number, folder in enumerate(options.folders):
            shares = measure(load(db, folder), options.unrelated)
            if number == 0:
                print(f"| | {' | '.join(shares)} |\n|---|{'--:|' * len(shares)}")
            print(
                f"| {folder.resolve().name} | {' | '.join(f'{share:.3f}' for share in shares.values())} |", flush=True
            )


if __name__ == "__main__":
    main()
