"""Claim, expand and backpropagate rates in a small and a large search space, and the cost of deep traversals.

    python -m benchmarks.search_space [--sizes 10000 100000] [--calls 500] [--depth 10000] [--url URL]

Without --url it starts a server in a temporary folder. It fails if a call in the large space takes more than 1.5
times as long as in the small one.
"""

import argparse
import itertools
import random
import statistics
import sys
from collections import defaultdict
from contextlib import ExitStack

from benchmarks.servers import own_database, server_url, timed
from memdb import Node
from memdb.connections.connection import Connection
from memdb.kinds.search_space.collection import Nodes
from memdb.kinds.search_space.graph import link_many

BRANCHING = 10
DIAMONDS = 60
LIMIT = 1.5


def grow_tree(space: Nodes, size: int) -> None:
    """A full tree with open leaves, built in bulk. Its inner nodes were open once, as in a real search."""
    chance = random.Random(size)
    inner = (size - 2) // BRANCHING + 1
    space.add(Node(key=str(i), content=f"state {i}", value=2.0 if i < inner else chance.random()) for i in range(size))

    def link(connection: Connection) -> None:
        catalog = space._ref.lock(connection, exclusive=True)
        assert catalog is not None
        link_many(connection, catalog.id, ((str((i - 1) // BRANCHING), str(i)) for i in range(1, size)))

    space._ref.provider.write(link)
    space.update(map(str, range(inner)), set={"status": "done"})


def measure_steps(spaces: dict[int, Nodes], calls: int) -> dict[str, dict[int, float]]:
    """Median seconds by call and size. The spaces take turns, so that noise falls on both alike."""
    seconds: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for step, (size, space) in itertools.product(range(calls), spaces.items()):
        took, [claim] = timed(space.claim)
        seconds["claim"][size].append(took)
        children = [Node(key=f"{step}.{i}", content=f"step {step} option {i}") for i in range(3)]
        seconds["expand"][size].append(timed(space.complete, claim, children=children)[0])
        seconds["backpropagate"][size].append(timed(space.backpropagate, claim.node.key, 0.5)[0])
    return {call: {size: statistics.median(all_) for size, all_ in sizes.items()} for call, sizes in seconds.items()}


def measure_traversals(space: Nodes, depth: int) -> None:
    space.add(Node(key=f"c{i}") for i in range(depth))
    links = [timed(space.link, f"c{i}", f"c{i + 1}")[0] for i in range(depth - 1)]
    tenth = max(1, depth // 10)
    growth = statistics.median(links[-tenth:]) / statistics.median(links[:tenth])
    print(f"\nA link at the end of a chain {depth:,} deep takes {growth:.2f} times as long as one at its start.")

    space.add([Node(key="d0")])
    for i in range(DIAMONDS):
        space.add([Node(key=f"l{i}"), Node(key=f"r{i}")], parent=f"d{i}")
        for side in "lr":
            space.add([Node(key=f"d{i + 1}")], parent=f"{side}{i}")

    print("\n| ms | descendants | ancestors | path | backpropagate |\n|---|---|---|---|---|")
    shapes = [(f"chain of {depth:,}", "c0", f"c{depth - 1}"), (f"{DIAMONDS} diamonds", "d0", f"d{DIAMONDS}")]
    for shape, top, bottom in shapes:
        seconds = [
            timed(space.descendants, top)[0],
            timed(space.ancestors, bottom)[0],
            timed(space.path, top, bottom)[0],
            timed(space.backpropagate, bottom, 1.0)[0],
        ]
        print(f"| {shape} | {' | '.join(f'{1000 * each:.1f}' for each in seconds)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a search space at two sizes.")
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000], metavar=("SMALL", "LARGE"))
    parser.add_argument("--calls", type=int, default=500, help="of each kind, at each size")
    parser.add_argument("--depth", type=int, default=10_000, help="of the chain")
    parser.add_argument("--url", help="a server on which this role may create databases")
    options = parser.parse_args()
    small, large = options.sizes
    if not (1 <= options.calls <= small // 2 and small < large and options.depth >= 2):
        parser.error("SMALL must be below LARGE and at least twice --calls, and --depth at least 2")

    with server_url(options.url) as url:
        with ExitStack() as stack:
            spaces = {size: stack.enter_context(own_database(url)).search_space() for size in options.sizes}
            for size, space in spaces.items():
                grow_tree(space, size)
            medians = measure_steps(spaces, options.calls)
        print(f"| calls a second | {small:,} nodes | {large:,} nodes | times slower |\n|---|---|---|---|")
        for call, took in medians.items():
            print(f"| {call} | {1 / took[small]:,.0f} | {1 / took[large]:,.0f} | {took[large] / took[small]:.2f} |")
        with own_database(url) as db:
            space = db.search_space()
            measure_traversals(space, options.depth)
    if slow := [call for call, took in medians.items() if took[large] > LIMIT * took[small]]:
        sys.exit(f"More than {LIMIT} times slower in the large space: {', '.join(slow)}.")


if __name__ == "__main__":
    main()
