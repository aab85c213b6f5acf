"""What many scopes cost: a first search in one, the client's memory, and erasing.

    python -m benchmarks.scopes [--scopes 10000] [--records 100] [--url URL]

Without --url it starts a server in a temporary folder. Texts are random words, and vectors are random and supplied.
"""

import argparse
import gc
import random
import statistics
import tracemalloc
from collections.abc import Iterator

import numpy as np

import memdb
from benchmarks.servers import own_database, server_url, timed

DIMENSIONS = 384
WORDS = 8
VISITS = 300


def words(chance: random.Random, count: int) -> str:
    return " ".join(f"w{int(chance.paretovariate(0.5)) % 5000}" for _ in range(count))


def fill(scope: memdb.Handle, records: int, seed: int) -> None:
    chance = random.Random(seed)
    vectors = np.random.default_rng(seed).standard_normal((records, DIMENSIONS), dtype=np.float32)
    scope.texts().add((words(chance, WORDS) for _ in range(records)), vectors=vectors)


def search(db: memdb.Database, user: int, mode: memdb.Mode, seed: int) -> float:
    query, vector = words(random.Random(seed), 3), np.random.default_rng(seed).standard_normal(DIMENSIONS)
    given = None if mode == "keyword" else vector
    return timed(lambda: db.scope("acme", str(user)).texts().search(query, mode=mode, vector=given))[0]


def memory_after(db: memdb.Database, scopes: int) -> Iterator[int]:
    """The most that the client has held, after each half of the scopes."""
    tracemalloc.start()
    for half in (range(scopes // 2), range(scopes // 2, scopes)):
        for user in half:
            search(db, user, "keyword", user)
        gc.collect()
        yield tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scopes", type=int, default=10_000)
    parser.add_argument("--records", type=int, default=100)
    parser.add_argument("--url")
    options = parser.parse_args()
    with server_url(options.url) as url, own_database(url) as alone, own_database(url) as crowded:
        fill(alone.scope("acme", "0"), options.records, 0)
        for user in range(options.scopes):
            fill(crowded.scope("acme", str(user)), options.records, user)
        for db in (alone, crowded):
            db.scope("acme", "0").texts().optimize()

        # Each visit is to a scope that this client has not searched, in turns with the database of one scope.
        unvisited = iter(random.Random(0).sample(range(options.scopes), options.scopes))
        for mode in ("hybrid", "keyword", "vector"):
            visits = range(min(VISITS, options.scopes // 3))
            pairs = [(search(alone, 0, mode, n), search(crowded, next(unvisited), mode, n)) for n in visits]
            one, many = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
            print(
                f"{mode}: {one:.2f} ms alone, {many:.2f} ms in a new scope among {options.scopes:,}: {many / one:.2f}x"
            )

        first, second = memory_after(crowded, options.scopes)
        print(f"client's peak memory: {first >> 10} KiB after half of the scopes, {second >> 10} KiB after all")

        for records in (options.records, 10 * options.records):
            times = []
            for db in (alone, crowded) * 9:
                fill(db.scope("doomed"), records, 0)
                times.append(timed(db.scope("doomed").erase)[0] * 1000)
            one, many = statistics.median(times[::2]), statistics.median(times[1::2])
            print(f"erasing {records:,} records: {one:.1f} ms alone, {many:.1f} ms among {options.scopes:,}")


if __name__ == "__main__":
    main()
