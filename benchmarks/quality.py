"""Prints nDCG@10 for each search mode, through the public API and with its defaults.

FOLDER is one data set in the BEIR layout (corpus.jsonl, queries.jsonl, qrels.tsv), or a folder of them. Each is stored
in the collection texts/quality-NAME of MEMDB_URL or the embedded server, and is dropped again unless --keep is given.

With --feedback, a seeded half of the queries is given as feedback, and hybrid search is scored on the other half.
"""

import argparse
import csv
import importlib.util
import json
import math
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import memdb

K = 10
MODES = ("keyword", "vector", "hybrid")
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"

# A query, and the grade of each relevant document.
Judged = tuple[str, dict[str, int]]


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8-sig") as lines:
        yield from (json.loads(line) for line in lines if line.strip())


def judgements(folder: Path) -> dict[str, dict[str, int]]:
    """For each query, the grade of each relevant document."""
    path = folder / "qrels.tsv" if (folder / "qrels.tsv").exists() else folder / "qrels" / "test.tsv"
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    with path.open(encoding="utf-8-sig", newline="") as lines:
        for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
            if int(row["score"]) > 0:
                grades[row["query-id"]][row["corpus-id"]] = int(row["score"])
    return grades


def ndcg(keys: list[str], grades: dict[str, int]) -> float:
    def gain(ranked: list[int]) -> float:
        return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(ranked[:K]))

    return gain([grades.get(key, 0) for key in keys]) / gain(sorted(grades.values(), reverse=True))


def load(texts: memdb.Collection[memdb.Text], folder: Path) -> list[Judged]:
    """Store the corpus, and return the queries that have a relevant document."""
    texts.add(
        memdb.Text(key=str(row["_id"]), text=f"{row.get('title', '')} {row['text']}".strip())
        for row in json_lines(folder / "corpus.jsonl")
    )
    grades = judgements(folder)
    return [
        (row["text"], grades[id_]) for row in json_lines(folder / "queries.jsonl") if (id_ := str(row["_id"])) in grades
    ]


def mean_ndcg(texts: memdb.Collection[memdb.Text], asked: list[Judged], **how: Any) -> float:
    scores = [ndcg([hit.item.key for hit in texts.search(text, K, **how)], grades) for text, grades in asked]
    return fmean(scores) if scores else math.nan


def measure_feedback(texts: memdb.Collection[memdb.Text], queries: list[Judged], seed: int) -> dict[str, float]:
    chance = random.Random(seed)
    shuffled = chance.sample(queries, len(queries))
    taught, test = shuffled[: len(queries) // 2], shuffled[len(queries) // 2 :]
    keys = [text.key for text in texts.scan()]
    half = set(chance.sample(keys, len(keys) // 2))
    others = [(text, grades) for text, grades in test if half.isdisjoint(grades)]

    def after(asked: list[Judged], named: Callable[[list[str]], list[str]]) -> float:
        """The score after feedback in which `named` gives the keys that helped, from the relevant ones."""
        try:
            for text, grades in taught:
                texts.feedback(named(list(grades)), helped=True, query=text)
            return mean_ndcg(texts, asked)
        finally:
            texts.unlearn(where={"helped": {"$gt": 0}})

    return {
        "no feedback": mean_ndcg(texts, test),
        "all taught": after(test, lambda relevant: relevant),
        "a fifth wrong": after(
            test, lambda relevant: [chance.choice(keys) if chance.random() < 0.2 else key for key in relevant]
        ),
        "the untaught, before": mean_ndcg(texts, others),
        "the untaught, half taught": after(others, lambda relevant: [key for key in relevant if key in half]),
    }


def measure(texts: memdb.Collection[memdb.Text], folder: Path, options: argparse.Namespace) -> dict[str, float]:
    queries, score = load(texts, folder), partial(mean_ndcg, texts)
    if options.feedback:
        runs = [measure_feedback(texts, queries, seed) for seed in options.seeds]
        return {column: fmean(run[column] for run in runs) for column in runs[0]}
    scores = {mode: score(queries, mode=mode) for mode in options.modes}
    if options.rerank_queries:
        sample = random.Random(0).sample(queries, min(options.rerank_queries, len(queries)))
        scores["hybrid, sample"] = score(sample)
        scores["reranked, sample"] = score(sample, rerank=options.rerank)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--rerank", default=CROSS_ENCODER, metavar="MODEL", help="needs sentence-transformers")
    parser.add_argument(
        "--rerank-queries", type=int, default=50, metavar="N", help="size of the reranked sample; 0 leaves it out"
    )
    parser.add_argument("--keep", action="store_true", help="keep the collections, so that a later run embeds nothing")
    parser.add_argument("--feedback", action="store_true", help="measure what feedback gains, and what it costs others")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="with --feedback, the splits to average over")
    options = parser.parse_args()
    folders = sorted(path.parent for pattern in ("", "*/") for path in options.folder.glob(pattern + "corpus.jsonl"))
    if not folders:
        parser.error(f"there is no corpus.jsonl in {options.folder}, or in a folder directly under it")
    if options.rerank_queries and importlib.util.find_spec("sentence_transformers") is None:
        print("The reranked column is left out: it needs the package sentence-transformers.", file=sys.stderr)
        options.rerank_queries = 0

    with memdb.connect() as db:
        for number, folder in enumerate(folders):
            name = folder.resolve().name
            texts = db.texts(f"quality-{name}")
            try:
                scores = measure(texts, folder, options)
            finally:
                if not options.keep:
                    texts.drop()
            if number == 0:
                print(f"| nDCG@{K} | {' | '.join(scores)} |\n|{'---|' * (len(scores) + 1)}")
            print(f"| {name} | {' | '.join(f'{value:.4f}' for value in scores.values())} |", flush=True)


if __name__ == "__main__":
    main()
