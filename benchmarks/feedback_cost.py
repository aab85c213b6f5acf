"""Prints what feedback costs in time, on one data set in the BEIR layout, in MEMDB_URL or the embedded server.

Two collections hold the corpus, and one gets half of the queries as feedback. They take turns at the other half.
"""

import argparse
import random
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from quality import K, load

import memdb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--turns", type=int, default=300)
    options = parser.parse_args()
    times: dict[str, list[float]] = defaultdict(list)
    chance = random.Random(0)

    def take_turns(works: dict[str, Callable[[], object]]) -> None:
        for name in chance.sample(list(works), len(works)):
            started = time.perf_counter()
            works[name]()
            times[name].append(1000 * (time.perf_counter() - started))

    with memdb.connect() as db:
        plain, taught = db.texts("feedback-cost-plain"), db.texts("feedback-cost-taught")
        try:
            load(plain, options.folder)
            queries = load(taught, options.folder)
            chance.shuffle(queries)
            for text, grades in queries[::2]:
                taught.feedback(list(grades), helped=True, query=text)
            asked = queries[1::2][: options.turns]
            for text, _ in asked:
                take_turns(
                    {
                        "search, no feedback": partial(plain.search, text, K),
                        "search, with feedback": partial(taught.search, text, K),
                    }
                )
            for text, grades in asked:
                take_turns(
                    {
                        "add the query as a text": partial(plain.add, text),
                        "feedback with the query": partial(taught.feedback, min(grades), helped=True, query=text),
                        "feedback without": partial(taught.feedback, min(grades), helped=True),
                    }
                )
        finally:
            plain.drop()
            taught.drop()
    for name in sorted(times):
        print(f"{name:24} {median(times[name]):6.2f} ms")


if __name__ == "__main__":
    main()
