"""Times memdb and one peer at a time, in turns, and prints a Markdown table of memdb's figures over the peer's."""

import argparse
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial

from benchmarks.speed import recalling
from benchmarks.speed.corpus import FULL_ROWS
from benchmarks.speed.places import running_server
from benchmarks.speed.sizes import Size
from benchmarks.speed.stores import ON_POSTGRESQL
from benchmarks.speed.timing import Pair

# These have stores of their own, whatever the number of rows.
APART = {"recall": recalling.recall, "turn": recalling.whole_turn}
READS = {
    "load": Size.load,
    "keyword": partial(Size.searches, mode="keyword", peer="lancedb"),
    "hybrid": partial(Size.searches, mode="hybrid", peer="lancedb"),
    "filtered": partial(Size.searches, mode="hybrid", peer="lancedb", shares=("1%", "50%")),
    "vector": partial(Size.searches, mode="vector", peer="chroma"),
    "disk": Size.disk,
}
AT_EVERY_SIZE = ("filtered", "vector")
WORKS = [*APART, *READS, "add"]
FEWEST_ROWS = 1_000


def measure(server: str, sizes: list[int], works: Collection[str]) -> Iterator[Pair]:
    yield from (work(server) for name, work in APART.items() if name in works)
    adders = ON_POSTGRESQL
    for rows in sizes if set(works) - set(APART) else ():
        with ExitStack() as cleanup:
            size = Size(server, rows, cleanup)
            for name, work in READS.items():
                if name in works and (rows == sizes[-1] or name in AT_EVERY_SIZE):
                    yield from work(size)
            # Last, so that the searches see each store as it was loaded.
            if "add" in works:
                ratios = {}
                for number, peer in enumerate(adders):
                    yield (pair := size.add(peer, number))
                    ratios[peer] = pair.ratio
                # Each takes minutes to load at full size, so only the fastest goes on.
                adders = (max(ratios, key=ratios.__getitem__),)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument(
        "--rows",
        nargs="+",
        type=int,
        default=[9_000, FULL_ROWS],
        metavar="N",
        help=f"the sizes (default: %(default)s); below the largest, only {', '.join(AT_EVERY_SIZE)} and add are run",
    )
    parser.add_argument("--only", nargs="+", choices=WORKS, default=WORKS, metavar="WORK", help="any of: %(choices)s")
    arguments = parser.parse_args()
    if not all(FEWEST_ROWS <= rows <= FULL_ROWS for rows in arguments.rows):
        parser.error(f"--rows must be from {FEWEST_ROWS} to {FULL_ROWS}")
    with running_server() as server:
        print(Pair.HEAD, flush=True)
        for pair in measure(server, sorted(set(arguments.rows)), arguments.only):
            print(pair, flush=True)


main()
