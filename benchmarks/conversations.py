"""Recall of the turns that answer a question, for `quality.py`, through the public API and with its defaults.

A set is a folder with messages.jsonl, in spoken order, and questions.jsonl, whose `evidence` has keys of messages.
Rows of both name their `conversation`. A message has `created_at` or, if questions count from today, `days_ago`.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from statistics import fmean
from typing import Any

import memdb

CUTS = (5, 10)


def message_of(row: dict[str, Any]) -> memdb.Message:
    fields = {name: value for name, value in row.items() if name in memdb.Message.model_fields}
    if "days_ago" in row:
        fields["created_at"] = datetime.now(UTC) - timedelta(days=row["days_ago"])
    return memdb.Message(**fields)


def measure(
    db: memdb.Handle, name: str, rows: Iterable[dict[str, Any]], questions: list[dict[str, Any]], *, keep: bool
) -> dict[str, float]:
    """The mean share of a question's evidence among the hits: as texts of "speaker: text", and as messages."""
    conversations = defaultdict(list)
    for row in rows:
        conversations[row["conversation"]].append(message_of(row))
    shares: dict[str, list[float]] = {f"{kind}, top {k}": [] for k in CUTS for kind in ("texts", "messages")}
    for conversation, turns in conversations.items():
        label = f"quality-{name}-{conversation}"
        texts, messages = db.texts(label), db.messages(label)
        try:
            texts.add(memdb.Text(key=m.key, text=f"{m.speaker}: {m.text}" if m.speaker else m.text) for m in turns)
            messages.add(turns)
            for question in (row for row in questions if row["conversation"] == conversation):
                evidence = set(question["evidence"])
                for collection in (texts, messages):
                    keys = [hit.item.key for hit in collection.search(question["question"], max(CUTS))]
                    for k in CUTS:
                        shares[f"{collection.kind.name}, top {k}"].append(len(evidence & {*keys[:k]}) / len(evidence))
        finally:
            if not keep:
                texts.drop()
                messages.drop()
    return {column: fmean(values) for column, values in shares.items()}
